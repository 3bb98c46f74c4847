"""libenq against real servers: failovers, and the faults from the field that concern a client."""

import concurrent.futures
import os
import re
import time

import pytest

import binding
from binding import Relay, next_event, wait_for_waiters
from harness import PATIENCE_S, wait_until

enq = binding.import_enq()


@pytest.fixture
def connect(cluster):
    clients = []

    def make(hosts=None, **options):
        clients.append(enq.Client(hosts or cluster.host_list, **{"timeout": PATIENCE_S, **options}))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def later():
    """Runs a call on another thread, and returns its future."""
    pool = concurrent.futures.ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False)


def until_in_time(call):
    """For a client whose short timeout a loaded machine may miss before the test has begun."""
    def attempt():
        try:
            return [call()]
        except (enq.Unreachable, enq.OutcomeUnknown):
            return None
    return wait_until(attempt)[0]


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_calls_and_waiters_ride_through_a_failover(cluster, connect, later, fault):
    primary, _, _ = cluster.start_pair()
    holder, waiter = connect(), connect()
    held = holder.lock("VBAK", "1")
    waiting = later(waiter.lock, "VBAK", "1", wait=PATIENCE_S)
    wait_for_waiters(cluster, 1)

    getattr(primary, fault)()
    holder.lock("VBAK", "2")
    wait_for_waiters(cluster, 1)
    held.unlock()
    assert waiting.result().token > held.token
    assert [row.update_count for row in holder.rows()] == [1, 1]


def test_heartbeats_keep_the_locks_of_a_program_that_makes_no_calls(cluster, connect):
    cluster.start_store()
    held = connect(lease=1).lock("VBAK", "1")
    time.sleep(2.5)
    assert held.is_held()


def test_a_waiter_whose_session_ends_is_not_granted(cluster, connect, later):
    server = cluster.start_store()
    held = connect().lock("VBAK", "1", owner="a")
    with Relay(cluster, server) as relay:
        b = later(connect(relay.address, lease=1).lock, "VBAK", "1", wait=60, owner="b")
        wait_for_waiters(cluster, 1)
        relay.requests.clear()
        with pytest.raises(enq.SessionLost):
            b.result()
    c = later(connect().lock, "VBAK", "1", wait=60, owner="c")
    wait_for_waiters(cluster, 1)
    held.unlock()
    assert c.result().is_held()


@pytest.mark.parametrize("reconnect", [False, True], ids=["same connection", "new connection"])
@pytest.mark.parametrize("delayed", ["requests", "replies"])
def test_a_lock_call_that_times_out_is_undone(cluster, connect, delayed, reconnect):
    server = cluster.start_store()
    with Relay(cluster, server) as relay:
        client = connect(relay.address, timeout=0.2)
        until_in_time(client.ping)
        getattr(relay, delayed).clear()
        with pytest.raises(enq.OutcomeUnknown) as unknown:
            client.request("a", [enq.Entry("VBAK", "1")], detached=True)
        if reconnect:
            relay.reset_connections()
        relay.heal()
        assert not next_event(client, enq.LateAnswer, call=unknown.value.call).took_effect
        assert cluster.locks() == []


def test_the_caller_learns_of_a_promotion_that_could_not_be_undone(cluster, connect):
    server = cluster.start_store()
    with Relay(cluster, server) as relay:
        client = connect(relay.address, timeout=0.2)
        until_in_time(lambda: client.lock("VBAK", "1", "O", owner="a"))
        relay.replies.clear()
        with pytest.raises(enq.OutcomeUnknown) as unknown:
            client.lock("VBAK", "1", "R", owner="a")
        relay.heal()
        late = next_event(client, enq.LateAnswer, call=unknown.value.call)
        assert late.took_effect
        assert [(row["mode"], row["token"]) for row in cluster.locks()] == [("E", late.token)]


def test_an_unlock_that_times_out_still_happens(cluster, connect):
    server = cluster.start_store()
    with Relay(cluster, server) as relay:
        client = connect(relay.address, timeout=0.2)
        held = until_in_time(lambda: client.lock("VBAK", "1"))
        relay.cut()
        with pytest.raises(enq.OutcomeUnknown):
            held.unlock()
        relay.reset_connections()
        relay.heal()
        wait_until(lambda: cluster.locks() == [], "the unlock")


def test_a_call_that_was_never_sent_says_so_and_why(cluster, connect):
    cluster.server()
    wait_until(lambda: cluster.ctl("status", expect=None).returncode == 1, "the standby")

    def names_each_host():
        with pytest.raises(enq.Unreachable) as error:
            connect(timeout=0.2).lock("VBAK", "1")
        return re.search(r"\.1:3200: not serving.*\.2:3200: Connection refused", str(error.value))
    wait_until(names_each_host)


def test_a_holder_that_expired_while_cut_off_is_told_and_harms_nobody(cluster, connect):
    server = cluster.start_store()
    with Relay(cluster, server) as relay:
        holder = connect(relay.address, lease=1)
        held = holder.lock("VBAK", "1", owner="a")
        relay.cut()
        successor = connect().lock("VBAK", "1", wait=PATIENCE_S, owner="b")
        assert holder.state is enq.State.IN_DOUBT
        relay.reset_connections()
        relay.heal()
        with pytest.raises(enq.SessionLost):
            held.unlock()
    assert holder.state is enq.State.LOST
    assert successor.is_held() and successor.token > held.token


def test_100_holders_sit_through_a_takeover_longer_than_their_lease(cluster, connect):
    primary, _, replicator = cluster.start_pair()
    holders = [connect(lease=2).lock("VBAK", str(number)) for number in range(100)]
    replicator.freeze()
    primary.kill()
    time.sleep(2.5)
    assert {held.client.state for held in holders} == {enq.State.IN_DOUBT}
    replicator.thaw()
    wait_until(lambda: all(held.client.state is enq.State.SAFE for held in holders))
    assert all(held.is_held() for held in holders)


def test_overlapping_readers_do_not_starve_a_writer(cluster, connect, later):
    cluster.start_store()
    client = connect()
    earlier = [client.lock("VBAK", "1", "S") for _ in range(2)]
    writer = later(client.lock, "VBAK", "1", wait=PATIENCE_S)
    wait_for_waiters(cluster, 1)
    with pytest.raises(enq.Refused) as refusal:
        client.lock("VBAK", "1", "S")
    assert refusal.value.result == "queued_ahead"
    reader = later(client.lock, "VBAK", "1", "S", wait=PATIENCE_S)
    earlier[0].unlock()
    wait_for_waiters(cluster, 2)
    earlier[1].unlock()
    with writer.result() as written:
        assert not reader.done()
    assert reader.result().token > written.token


def test_a_holder_is_told_when_its_lock_is_taken(cluster, connect):
    cluster.start_store()
    client = connect()
    client.lock("VBAK", "promoted", "O")
    client.lock("VBAK", "released", owner="a")
    other = connect()
    other.lock("VBAK", "promoted", "O", owner="b")
    other.lock("VBAK", "promoted", "R", owner="b")
    other.release(update_owner="a")
    for cause in (enq.Cause.PROMOTED, enq.Cause.RELEASED):
        assert next_event(client, enq.Notice, cause=cause).row.argument == cause.name.lower()


def test_a_lease_above_the_servers_maximum_is_refused(cluster, connect):
    cluster.start_store()
    with pytest.raises(enq.Invalid, match="lease"):
        connect(lease=4_000_000).ping()


def test_its_descriptors_close_on_exec(cluster, connect):
    cluster.start_store()

    def descriptors():
        listed = os.listdir("/proc/self/fd")
        return {int(fd) for fd in listed if os.path.exists(f"/proc/self/fd/{fd}")}
    before = descriptors()
    connect().ping()
    opened = descriptors() - before
    assert opened and not any(map(os.get_inheritable, opened))


def test_a_forked_child_cannot_use_or_end_the_session(cluster, connect):
    cluster.start_store()
    client = connect()
    held = client.lock("VBAK", "1")
    if (child := os.fork()) == 0:
        status = 1
        try:
            with pytest.raises(enq.SessionLost, match="parent"):
                held.unlock()
            client.close()
            with enq.Client(cluster.host_list) as own:
                own.ping()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert held.is_held()


def test_tls_carries_large_frames_and_a_foreign_certificate_fails_at_once(cluster, connect):
    cluster.use_hosts(1)
    ours, foreign = cluster.folder / "ours", cluster.folder / "foreign"
    for folder in (ours, foreign):
        cluster.ctl("setup", "--dir", folder, cluster.host_list)
    cluster.ctl_arguments = [f"enq/tls/dir={ours}/operators/admin"]
    cluster.start_store({"enq/tls/dir": ours / "hosts" / cluster.host_list})

    tls = enq.Tls.from_directory(ours / "clients/app")
    client = connect(tls=tls)
    client.lock_all(enq.Entry("VBAK", f"{number:0150}") for number in range(1000))
    assert len(list(client.rows())) == 1000

    stranger = enq.Tls.from_directory(foreign / "clients/app")
    for files in (stranger, stranger._replace(ca=tls.ca)):
        with pytest.raises((enq.Unreachable, enq.Invalid), match="certificate"):
            connect(tls=files, timeout=3600).ping()
