"""What the Python binding adds to libenq."""

import ctypes
import shutil
import signal
import sys
import threading

import pytest

import binding
import harness
from binding import wait_for_waiters

enq = binding.import_enq()
client = binding.client_fixture(enq)


def test_with_holds_a_lock(client):
    with client.lock("VBAK", "Ü1", labels=enq.Labels(user="alice", transaction="VA02")) as held:
        with pytest.raises(enq.Refused, match="alice") as refusal:
            client.lock("VBAK", enq.argument((None, 1), ("1", 3)))
        assert refusal.value.result == "foreign_lock"
        assert [refusal.value.holder] == list(client.rows(user="alice", argument="Ü1  "))
        assert refusal.value.holder.token == held.token
        assert refusal.value.holder.labels.transaction == "VA02"
        assert list(client.rows(name="other")) == []
    assert not held.is_held()


def test_leaving_the_block_tells_of_a_lost_lock_but_hides_no_exception(client):
    with pytest.raises(enq.LockLost), client.lock("VBAK", "1") as held:
        client.release(update_owner=held.owner)
    with pytest.raises(KeyError), client.lock("VBAK", "1") as held:
        client.release(update_owner=held.owner)
        raise KeyError()


def test_a_deadlock_names_its_cycle(cluster, client):
    client.lock("VBAK", "1", owner="a")
    second = client.lock("VBAK", "2", owner="b")
    waiter = threading.Thread(target=lambda: client.lock("VBAK", "2", owner="a", wait=60))
    waiter.start()
    wait_for_waiters(cluster, 1)
    with pytest.raises(enq.Deadlock) as deadlock:
        client.lock("VBAK", "1", owner="b", wait=60)
    assert set(deadlock.value.cycle) == {"a", "b"}
    second.unlock()
    waiter.join()


def test_a_transaction(client):
    with enq.Transaction(client) as transaction:
        transaction.lock("VBAK", "dialog", scope=enq.Scope.DIALOG)
        transaction.lock("VBAK", "rolled back")
        transaction.rollback()
        transaction.collect_lock("VBAK", "updated")
        transaction.collect_unlock("VBAK", "rolled back")
        assert transaction.flush().not_held == (0,)
        transaction.commit()
        update_owner = transaction.commit_update()
        assert sorted(row.argument for row in client.rows()) == ["dialog", "updated"]
    assert [(row.argument, row.backup) for row in client.rows()] == [("updated", True)]
    assert client.release(update_owner=update_owner) == 1


def test_rows_come_from_every_page(client):
    for start in range(0, 3000, 1000):
        client.lock_all(enq.Entry("VBAK", str(start + at)) for at in range(1000))
    assert sorted(int(row.argument) for row in client.rows()) == list(range(3000))


def test_input_that_c_would_cut_short_is_refused(client):
    for arguments, options in [(["1\0x"], {}), (["1", "EX"], {}), (["1"], {"wait": -1}),
                               (["1"], {"wait": 2**32}), (["1"], {"wait": float("nan")}),
                               (["1" * 151], {}), (["\ud800"], {})]:
        with pytest.raises(ValueError):
            client.lock("VBAK", *arguments, **options)
    assert list(client.rows()) == []


def test_closing_ends_another_threads_wait_and_releases_the_locks(cluster, client):
    client.lock("VBAK", "1")
    closer = threading.Thread(target=lambda: (wait_for_waiters(cluster, 1), client.close()))
    closer.start()
    with pytest.raises(enq.Invalid, match="closed"):
        client.lock("VBAK", "1", wait=60)
    closer.join()
    assert cluster.locks() == []


def test_a_call_from_a_finalizer_leaves_the_reply_being_read_alone(client, monkeypatch):
    read = enq._native.last_reply

    def read_after_another_call():
        monkeypatch.undo()
        client.lock("VBAK", "2")
        return read()
    monkeypatch.setattr(enq._native, "last_reply", read_after_another_call)
    assert client.lock("VBAK", "1").is_held()


def test_an_interrupt_just_as_the_grant_arrives_leaves_no_lock(client, monkeypatch):
    def interrupt():
        monkeypatch.undo()
        raise KeyboardInterrupt()
    monkeypatch.setattr(enq._native, "last_reply", interrupt)
    with pytest.raises(KeyboardInterrupt):
        client.lock("VBAK", "1")
    assert list(client.rows()) == []


WAIT_UNTIL_INTERRUPTED = """
import enq, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
client = enq.Client(sys.argv[1])
try:
    client.lock("VBAK", "1", wait=3600)
except KeyboardInterrupt:
    print("interrupted", flush=True)
    signal.pause()
"""


def test_ctrl_c_interrupts_a_wait_and_leaves_the_queue(cluster, client):
    client.lock("VBAK", "1")
    program = [sys.executable, "-c", WAIT_UNTIL_INTERRUPTED, cluster.host_list]
    waiter = cluster.background("waiter", program, env=binding.ENVIRONMENT)
    wait_for_waiters(cluster, 1)
    waiter.signal(signal.SIGINT)
    waiter.wait_for_log("interrupted")
    wait_for_waiters(cluster, 0)
    assert waiter.running


def test_the_structures_match_the_header():
    checks = ["#include <enq.h>"]
    for name in ("Labels", "Options", "Row", "Reply", "Entry", "Request", "Filter", "Field"):
        structure, c_name = getattr(enq._native, name), f"enq_{name.lower()}"
        checks.append(f'_Static_assert(sizeof({c_name}) == {ctypes.sizeof(structure)}, "");')
        checks += [f'_Static_assert(offsetof({c_name}, {field}) == '
                   f'{getattr(structure, field).offset}, "");' for field, _ in structure._fields_]
    harness.run(["cc", "-fsyntax-only", "-I", harness.ROOT / "proto/libenq", "-xc", "-"],
                input="\n".join(checks))


def test_it_installs_offline_with_its_types_and_its_fixtures(tmp_path):
    source = shutil.copytree(binding.PACKAGE_FOLDER, tmp_path / "source")
    harness.run([sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation",
                 "--no-compile", "--target", tmp_path / "site", source])
    assert (tmp_path / "site/enq/py.typed").exists()
    harness.run([sys.executable, "-c", "import enq; assert enq.argument(('A', 2)) == 'A '"],
                env={**binding.ENVIRONMENT, "PYTHONPATH": str(tmp_path / "site")})
    (tmp_path / "test_of_a_user.py").write_text(TEST_OF_A_USER)
    harness.run([sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "test_of_a_user.py",
                 "--basetemp", tmp_path / "temp"], cwd=tmp_path,
                env={**binding.ENVIRONMENT, "PYTHONPATH": str(tmp_path / "site"),
                     "ENQ_SERVER": str(harness.program("enqserver"))})


TEST_OF_A_USER = """
import pytest

@pytest.mark.parametrize("owner", ["ann", "bob"])
def test_each_has_its_own_table(enq_server, enq_client, owner):
    held = enq_client.lock("VBAK", "1", owner=owner, ttl=60)
    enq_server.stop()
    enq_server.start()
    assert held.is_held()
"""
