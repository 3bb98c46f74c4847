"""No call of the Python binding reports success without the lock, or frees one under its user."""

import concurrent.futures
import gc
import queue
import signal
import threading

import pytest

import binding
from binding import Relay, run_script, start_script, wait_for_waiters
from harness import PATIENCE_S, wait_until

enq = binding.import_enq()
client = binding.client_fixture(enq)


def delete(cluster, argument):
    cluster.ctl("delete", "VBAK", argument, "--yes", "--force")


@pytest.mark.parametrize("commit", ["commit", "commit_update"])
def test_a_transaction_that_lost_a_lock_cannot_commit_until_it_rolls_back(cluster, client, commit):
    with enq.Transaction(client) as winner, enq.Transaction(client) as loser:
        for transaction in winner, loser:
            transaction.lock("VBAK", "1", "O")
        winner.lock("VBAK", "1", "R")
        for _ in range(2):
            with pytest.raises(enq.LockLost, match="promotion"):
                getattr(loser, commit)()
        loser.rollback()
        loser.lock("VBAK", "2")
        loser.commit()

        delete(cluster, "1")
        with pytest.raises(enq.LockLost, match="operator"):
            getattr(winner, commit)()
        with pytest.raises(enq.LockLost):
            winner.lock("VBAK", "3")
    assert cluster.locks() == []


def test_a_transactions_block_does_not_end_well_without_its_locks(cluster, client):
    with pytest.raises(enq.LockLost), enq.Transaction(client) as transaction:
        transaction.lock("VBAK", "1")
        transaction.collect_lock("VBAK", "2")
        with pytest.raises(enq.Invalid, match="container"):
            transaction.commit()
        delete(cluster, "1")


def test_an_owner_is_named_and_released_by_the_id_that_locked(client):
    stale = client.lock("VBAK", "1", owner="ann")
    with pytest.raises(enq.Refused) as refusal:
        client.lock("VBAK", "1")
    assert refusal.value.holder.owner == "ann"
    assert client.release("ann", dialog_only=True) == 0
    assert client.release("ann") == 1
    with client.lock("VBAK", "1", owner="ann"), pytest.raises(enq.LockLost):
        stale.unlock()


def test_a_promotion_inside_a_block_is_no_loss(client):
    with client.lock("VBAK", "1", "O") as held:
        first = held.token
        assert held.promote() > first
        assert [row.mode for row in client.rows()] == ["E"] and held.is_held()
    with client.lock("VBAK", "1", "O") as held, client.lock("VBAK", "1", "R", owner=held.owner):
        pass
    with client.lock("VBAK", "1", "O") as held:
        client.lock("VBAK", "1", "R", owner=held.owner)
    with client.lock("VBAK", "1", "O") as held:
        client.request(held.owner, [enq.Entry("VBAK", "1", "R")])
    assert list(client.rows()) == []


def test_the_loser_of_a_promotion_is_told_and_may_start_again(client):
    with pytest.raises(enq.LockLost), client.lock("VBAK", "1", "O", owner="ann") as held:
        with client.lock("VBAK", "1", "O") as winner:
            winner.promote()
        held.promote()
    client.lock("VBAK", "1", "O", owner="ann").unlock()


def test_a_block_needs_a_lock_of_its_own(client):
    with client.lock("VBAK", "1") as held, pytest.raises(enq.Invalid), held:
        pass
    for no_lock in held, client.lock("VBAK", "1", "V"):
        assert not no_lock.is_held()
        with pytest.raises(enq.Invalid), no_lock:
            pass


def test_a_fields_text_is_never_a_wildcard():
    with pytest.raises(enq.Invalid, match="wildcard"):
        enq.argument((enq.WILDCARD * 10, 10))


def test_threads_that_nest_in_opposite_order_get_a_deadlock_at_once(client):
    both_hold = threading.Barrier(2)

    def nest(outer, inner):
        with client.lock("VBAK", outer):
            both_hold.wait()
            client.lock("VBAK", inner, wait=3600).unlock()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        jobs = [pool.submit(nest, *order) for order in ("ab", "ba")]
        assert {type(job.exception(PATIENCE_S)) for job in jobs} == {enq.Deadlock, type(None)}
    with client.lock("VBAK", "a"), pytest.raises(enq.Deadlock):
        client.lock("VBAK", "a", wait=3600)


def test_what_is_dropped_keeps_its_locks_and_says_so(cluster, client):
    with pytest.warns(RuntimeWarning, match="'VBAK' '1' was dropped"):
        client.lock("VBAK", "1")
    log = run_script(cluster, """
enq.Client(hosts).lock("VBAK", "2", owner="ann")
print(len(list(enq.Client(hosts).rows())), "rows")""")
    assert "client was dropped" in log and "2 rows" in log
    gc.collect()
    assert [row.argument for row in client.rows()] == ["1"]


def test_locks_last_through_pythons_exit_handlers_and_end_with_the_process(cluster, client):
    log = run_script(cluster, """
import asyncio, atexit
atexit.register(lambda: print(len(list(client.rows())), "rows"))
client, looped = enq.Client(hosts, lease=60), enq.AsyncClient(hosts, lease=60)
held = client.lock("VBAK", "1"), asyncio.run(looped.lock("VBAK", "2"))""")
    assert log == "2 rows\n"
    assert cluster.locks() == []


def test_a_worker_that_was_paused_past_its_lease_goes_on(cluster, client):
    worker = start_script(cluster, """
import os, pytest, signal
client = enq.Client(hosts, lease=1)
held, named = client.lock("VBAK", "1"), client.lock("VBAK", "2", owner="ann")
print("holding")
os.kill(os.getpid(), signal.SIGSTOP)
with client.lock("VBAK", "new") as new:
    assert (new.state, held.state, client.state) == (enq.State.SAFE, *[enq.State.LOST] * 2)
pytest.raises(enq.SessionLost, held.unlock)
for _ in range(2):
    pytest.raises(enq.SessionLost, client.lock, "VBAK", "3", owner="ann")
client.release("ann")
client.lock("VBAK", "3", owner="other").unlock()
assert client.state is enq.State.SAFE""")
    worker.wait_for_log("holding")
    wait_until(lambda: list(client.rows()) == [], "the expiry")
    with client.lock("VBAK", "2", owner="ann"):
        worker.signal(signal.SIGCONT)
        assert worker.wait() == 0, worker.log()


def test_a_forked_child_goes_on_with_the_client_and_leaves_the_parents_locks(cluster, client):
    run_script(cluster, """
import os, pytest, threading
client = enq.Client(hosts)

def keep_busy():
    while True:
        client.lock("BUSY", "", "S").unlock()

threading.Thread(target=keep_busy, daemon=True).start()
with client.lock("VBAK", "1") as held, enq.Transaction(client) as transaction:
    transaction.lock("VBAK", "2")
    for _ in range(10):
        if os.fork() == 0:
            assert not held.is_held()
            client.ping()
            with client.lock("VBAK", "child"):
                row, = client.rows(argument="child")
            assert row.labels.process.endswith(f"[{os.getpid()}]")
            refusal = pytest.raises(enq.Refused, client.lock, "VBAK", "1", wait=0.001)
            assert refusal.value.result == "foreign_lock"
            pytest.raises(enq.SessionLost, held.unlock)
            pytest.raises(enq.SessionLost, transaction.commit)
            transaction.close()
            client.ping()
            client.close()
            os._exit(0)
        assert os.wait()[1] == 0
    transaction.commit()""")


def test_a_holder_is_called_back_when_its_lock_is_taken_or_in_doubt(cluster, client):
    warned = queue.Queue()
    with Relay(cluster, cluster.servers[0]) as relay:
        with enq.Client(relay.address, lease=2) as holder:
            deleted, unlocked, cut_off = (holder.lock("VBAK", str(at)) for at in range(3))
            for held in deleted, unlocked, cut_off:
                held.on_doubt(lambda held: warned.put((held, held.state)))
            unlocked.unlock()
            delete(cluster, "0")
            assert warned.get(timeout=PATIENCE_S) == (deleted, enq.State.LOST)
            relay.cut()
            assert warned.get(timeout=PATIENCE_S) == (cut_off, enq.State.IN_DOUBT)
            relay.heal()
    assert warned.empty()


def test_waiters_keep_their_order_across_a_reconnect(cluster, client):
    granted = []

    def wait(waiter, name):
        with waiter.lock("VBAK", "1", wait=PATIENCE_S):
            granted.append(name)

    with Relay(cluster, cluster.servers[0]) as relay, enq.Client(relay.address) as first:
        with concurrent.futures.ThreadPoolExecutor() as pool, client.lock("VBAK", "1"):
            for count, (waiter, name) in enumerate([(first, "first"), (client, "second")], 1):
                pool.submit(wait, waiter, name)
                wait_for_waiters(cluster, count)
            relay.cut()
            relay.reset_connections()
            wait_for_waiters(cluster, 1)
            relay.heal()
            wait_for_waiters(cluster, 2)
    assert granted == ["first", "second"]


def test_greenlets_share_a_lock_and_are_parties_of_their_own(cluster, client):
    for patching in "", "import gevent.monkey; gevent.monkey.patch_all()":
        run_script(cluster, patching + """
import gevent, gevent.event
client, inside = enq.Client(hosts), []

def work():
    with client.lock("VBAK", "1", wait=20):
        inside.append(1)
        gevent.sleep(0.02)
        return len(inside), inside.pop()

assert [job.get() for job in [gevent.spawn(work) for _ in range(3)]] == [(1, 1)] * 3

with client.lock("VBAK", "1") as held:
    killed = gevent.spawn(work)
    gevent.sleep(0.02)
    killed.kill()
assert list(client.rows()) == []

held, warned = client.lock("VBAK", "1"), gevent.event.Event()
held.on_doubt(lambda _: warned.set())
enq.Client(hosts).release(held.owner)
assert warned.wait(20)""")


def test_an_edit_lock_goes_from_process_to_process_with_its_owner_and_token(cluster, client):
    token = int(run_script(cluster, """
print(enq.Client(hosts).lock("VBAK", "1", "O", owner="ann", ttl=600).token)"""))
    assert client.lock("VBAK", "1", "O", owner="ann", ttl=600).token == token
    with pytest.raises(enq.Refused, match="'ann'.* for another") as refusal:
        client.lock("VBAK", "1")
    assert 500 < refusal.value.holder.time_left < 1000
    assert client.renew("ann", 3600, token=token) >= 3599
    with pytest.raises(enq.LockLost):
        client.resume("VBAK", "2", owner="ann", token=token)
    with client.resume("VBAK", "1", owner="ann", token=token) as held:
        assert held.promote() > token and held.renew() > 0
        assert [row.mode for row in client.rows()] == ["E"]
    assert list(client.rows()) == []


def test_an_edit_lock_that_has_ended_is_not_mistaken_for_its_owners_next(client):
    old = client.lock("VBAK", "1", "O", owner="ann", ttl=1)
    wait_until(lambda: not old.is_held(), "the end of the time to live")
    new = client.lock("VBAK", "1", "O", owner="ann", ttl=600)
    for call in (old.renew, old.promote, old.unlock,
                 lambda: client.resume("VBAK", "1", owner="ann", token=old.token)):
        with pytest.raises(enq.LockLost):
            call()
    for call in (lambda: client.lock("VBAK", "2", ttl=0), lambda: client.renew("ann", token=0)):
        with pytest.raises(enq.Invalid):
            call()
    reloaded = client.lock("VBAK", "1", "O", owner="ann", ttl=600)
    with pytest.raises(enq.Refused):
        client.release("ann", serial=new.serial)
    client.release("ann", after=100, serial=reloaded.serial)
    assert new.is_held() and next(client.rows()).time_left < 200
    assert client.release("ann") == 1


def test_a_client_can_be_pinned_to_one_cluster(cluster, client):
    table_id = cluster.status()["table_id"]
    with enq.Client(cluster.host_list, cluster=table_id) as pinned:
        pinned.ping()
    other = f"{int(table_id[:8], 16) ^ 1:08x}"

    def is_told():
        with enq.Client(cluster.host_list, cluster=other, timeout=0.2) as pinned:
            return "another cluster" in str(pytest.raises(enq.Unreachable, pinned.ping).value)
    wait_until(is_told)
