"""Locks with a time to live in Python, with the slips and interruptions that a web shop has."""

import asyncio
import datetime

import pytest

import binding
from harness import PATIENCE_S, wait_until

enq = binding.import_enq()
client = binding.client_fixture(enq)


def wait_for_no_rows(client):
    wait_until(lambda: list(client.rows()) == [], "the unlock")


def test_a_token_of_another_owner_resumes_nothing(client):
    client.lock("VBAK", "1", owner="ann", ttl=600)
    bobs = client.lock("VBAK", "2", owner="bob", ttl=600)
    client.lock("VBAK", "3", owner="ann", ttl=600)
    with pytest.raises(enq.LockLost):
        client.resume("VBAK", "2", owner="ann", token=bobs.token, ttl=3600)
    assert max(row.time_left for row in client.rows()) <= 600


def test_a_resumed_lock_unlocks_only_its_own_grant(client):
    shared = client.lock("VBAK", "1", "S", owner="ann", ttl=600)
    client.lock("VBAK", "1", "E", owner="ann", ttl=600)
    client.resume("VBAK", "1", owner="ann", token=shared.token).unlock()
    assert [row.mode for row in client.rows()] == ["E"]


def test_a_task_that_is_cancelled_while_it_unlocks_leaves_no_lock(cluster, client):
    async def edit(looped):
        async with looped.lock("VBAK", "1", ttl=600):
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)

    async def main():
        async with enq.AsyncClient(cluster.host_list) as looped:
            await asyncio.wait([task := asyncio.create_task(edit(looped))])
            assert task.cancelled()
            await asyncio.to_thread(wait_for_no_rows, client)

    asyncio.run(main())


def test_an_unlock_during_an_outage_goes_on_in_the_background(cluster, client):
    server, token = cluster.wait_serving(), client.lock("VBAK", "1", owner="ann", ttl=600).token

    def resumed():
        try:
            return impatient.resume("VBAK", "1", owner="ann", token=token)
        except (enq.Unreachable, enq.OutcomeUnknown):
            return None

    with enq.Client(cluster.host_list, timeout=0.2) as impatient:
        held = wait_until(resumed)
        server.freeze()
        with pytest.raises((enq.Unreachable, enq.OutcomeUnknown)):
            held.unlock()
        server.thaw()
        wait_for_no_rows(client)


def test_calls_that_are_under_way_when_the_session_ends_go_on_in_the_next(cluster, client):
    async def main(relay):
        async with enq.AsyncClient(relay.address, lease=1, timeout=PATIENCE_S) as looped:
            kept, done = [await looped.lock("VBAK", order, ttl=600) for order in "12"]
            relay.cut()
            calls = asyncio.gather(
                looped.resume("VBAK", "1", owner=kept.owner, token=kept.token), kept.is_held(),
                done.unlock(), return_exceptions=True)
            await asyncio.to_thread(wait_until, lambda: cluster.status()["sessions"] == 1)
            relay.reset_connections()
            relay.heal()
            resumed, is_held, unlocked = await calls
            assert isinstance(resumed, enq.AsyncHeld) and is_held is True
            assert unlocked is None or isinstance(unlocked, enq.OutcomeUnknown)
            await resumed.unlock()
            await asyncio.to_thread(wait_for_no_rows, client)

    client.ping()
    with binding.Relay(cluster, cluster.wait_serving()) as relay:
        asyncio.run(main(relay))


@pytest.mark.parametrize("ttl", [None, 600])
def test_a_promotion_keeps_the_locks_beside_it(client, ttl):
    with client.lock_all([enq.Entry("VBAK", "1", "O"), enq.Entry("VBAP", "1", "S")],
                         ttl=ttl) as held:
        held.promote()
        assert held.is_held()
    assert list(client.rows()) == []


def test_the_wrong_kind_of_with_is_named_and_leaves_no_lock(cluster, client):
    async def main():
        with pytest.raises(TypeError, match="use AsyncClient"):
            async with client.lock("VBAK", "1"):
                pass
        assert list(client.rows()) == []
        async with enq.AsyncClient(cluster.host_list) as looped:
            with pytest.raises(TypeError, match="async with"), await looped.lock("VBAK", "2"):
                pass
            assert [row async for row in looped.rows()] == []

    asyncio.run(main())


def test_an_empty_list_of_hosts_is_refused():
    for hosts in "", [], " ":
        with pytest.raises(enq.Invalid, match="the list is empty"):
            enq.Client(hosts)


def test_a_value_of_the_wrong_type_is_named_and_locks_nothing(client):
    for mistake, message in [
            (lambda: client.lock("A", "1", labels={"user": "ann"}), "enq.Labels, not dict"),
            (lambda: client.lock("A", "1", wait=None), "seconds, not None"),
            (lambda: client.lock("A", "1", ttl=datetime.timedelta(1)), "seconds, not datetime"),
            (lambda: client.lock_all([("A", "1")]), "enq.Entry"),
            (lambda: client.resume("A", "1", owner="ann", token="17"), "token is an int, not str")]:
        with pytest.raises(TypeError, match=message):
            mistake()
    for count in 1, 2:
        with pytest.raises(enq.Invalid, match="not a character"):
            client.lock_all([enq.Entry("A", "\udcff")] * count)
    assert list(client.rows()) == []
