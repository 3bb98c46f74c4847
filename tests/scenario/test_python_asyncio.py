"""enq.AsyncClient."""

import asyncio
import functools
import threading

import pytest

import binding
from binding import Relay, run_script, wait_for_waiters
from harness import PATIENCE_S, wait_until

enq = binding.import_enq()
client = binding.client_fixture(enq)


def on_a_loop(test):
    """Also fails if one of the loop's callbacks raises."""
    @functools.wraps(test)
    def run(**fixtures):
        problems = []
        with asyncio.Runner() as runner:
            runner.get_loop().set_exception_handler(lambda _, problem: problems.append(problem))
            runner.run(asyncio.wait_for(test(**fixtures), 2 * PATIENCE_S))
        assert problems == []
    return run


async def rows_of(looped):
    return [row async for row in looped.rows()]


@on_a_loop
async def test_tasks_exclude_each_other_with_no_thread(cluster, client):
    total, threads = 0, threading.active_count()

    async def add():
        nonlocal total
        async with looped.lock("VBAK", "1", wait=PATIENCE_S):
            before = total
            await asyncio.sleep(0)
            total = before + 1
            assert threading.active_count() == threads

    async with enq.AsyncClient(cluster.host_list) as looped:
        await asyncio.gather(*[add() for _ in range(200)])
        await looped.lock("VBAK", "left", owner="ann")
    assert total == 200 and list(client.rows()) == []


@on_a_loop
async def test_a_cancellation_at_any_moment_leaves_nothing(cluster, client):
    async def work():
        async with looped.lock("VBAK", "1", wait=PATIENCE_S):
            await asyncio.sleep(0)

    async with enq.AsyncClient(cluster.host_list) as looped:
        # The blocking ping gives an answer the time to arrive, so each step is met.
        for turns in range(30):
            held = await looped.lock("VBAK", "1")
            task, unlocking = asyncio.create_task(work()), asyncio.create_task(held.unlock())
            for _ in range(turns):
                await asyncio.sleep(0)
                client.ping()
            task.cancel()
            await asyncio.wait([task, unlocking])
            assert await rows_of(looped) == []
        assert task.result() is None


@on_a_loop
async def test_a_task_that_is_cancelled_in_to_thread_leaves_no_lock(cluster, client):
    with client.lock("VBAK", "1"):
        task = asyncio.create_task(asyncio.to_thread(client.lock, "VBAK", "1", wait=PATIENCE_S))
        await asyncio.to_thread(wait_for_waiters, cluster, 1)
        task.cancel()
    await asyncio.to_thread(wait_until, lambda: list(client.rows()) == [], "the unlock")
    await asyncio.to_thread(client.lock, "VBAK", "1", wait=1, owner="not cancelled")
    await asyncio.sleep(0.02)
    assert len(list(client.rows())) == 1


@on_a_loop
async def test_a_tasks_nested_locks_are_one_party_but_its_children_are_not(cluster, client):
    async with enq.AsyncClient(cluster.host_list) as looped:
        async with looped.lock("VBAK", "1"):
            with pytest.raises(enq.Deadlock):
                await looped.lock("VBAK", "1", wait=3600)
            child = asyncio.create_task(looped.lock("VBAK", "1", wait=3600))
            await asyncio.to_thread(wait_for_waiters, cluster, 1)
        await (await child).unlock()


@on_a_loop
async def test_a_block_is_cancelled_when_its_lock_comes_into_doubt(cluster, client):
    with Relay(cluster, cluster.servers[0]) as relay:
        async with enq.AsyncClient(relay.address, lease=1) as looped:
            with pytest.raises(enq.LockLost, match="doubt"):
                async with looped.lock("VBAK", "1") as held:
                    held.cancel_on_doubt()
                    relay.cut()
                    await asyncio.sleep(3600)
            assert asyncio.current_task().cancelling() == 0
            await asyncio.to_thread(wait_until, lambda: list(client.rows()) == [], "the expiry")
            relay.heal()
            async with looped.lock("VBAK", "1"):
                assert looped.state is enq.State.SAFE


@on_a_loop
async def test_waiters_and_events_ride_through_a_failover(cluster):
    primary, _, _ = cluster.start_pair()
    async with enq.AsyncClient(cluster.host_list) as looped:
        async with enq.AsyncTransaction(looped) as transaction:
            await transaction.lock("VBAK", "1")
            waiter = asyncio.create_task(looped.lock("VBAK", "1", wait=PATIENCE_S, ttl=60))
            await asyncio.to_thread(wait_for_waiters, cluster, 1)
            primary.kill()
            await transaction.commit()
        held = await waiter
        async with looped.resume("VBAK", "1", owner=held.owner, token=held.token):
            assert await looped.next_event() == enq.StateChange(enq.State.SAFE)
            assert await looped.next_event(0.01) is None
        assert await rows_of(looped) == []


@on_a_loop
async def test_closing_ends_the_waits_of_other_tasks(cluster, client):
    with client.lock("VBAK", "1"):
        async with enq.AsyncClient(cluster.host_list) as looped:
            waiter = asyncio.create_task(looped.lock("VBAK", "1", wait=3600))
            await asyncio.to_thread(wait_for_waiters, cluster, 1)
        with pytest.raises(enq.Invalid, match="closed"):
            await waiter
    assert list(client.rows()) == []


def test_a_client_moves_to_the_next_loop_and_into_a_forked_child(cluster, client):
    log = run_script(cluster, """
import asyncio, os
client = enq.AsyncClient(hosts)

async def use():
    async with client.lock("VBAK", "2"):
        pass

loop = asyncio.new_event_loop()
asyncio.run(use())
held = loop.run_until_complete(client.lock("VBAK", "1"))
if os.fork() == 0:
    asyncio.run(use())
    os._exit(held.state is not enq.State.LOST)
assert os.wait()[1] == 0
loop.run_until_complete(held.unlock())
loop.close()""")
    assert log == ""
