"""A server whose second copy is a store, on a real disk."""

import itertools
import threading

import pytest

from harness import run, wait_until

SHORT_QUARANTINE = {"enq/max_lease": "300ms"}


def lock(cluster, argument, owner="a", **options):
    return cluster.json("lock", "VBAK", argument, "--owner", owner, **options)


def arguments(cluster):
    return sorted(row["argument"] for row in cluster.locks())


def store_of(server):
    return server.state_dir / "store"


def wait_for_loss(cluster):
    return wait_until(lambda: (status := cluster.status()).get("loss") and status, "a loss")


def test_sigkill_under_load_loses_no_acknowledged_lock(cluster):
    server = cluster.start_store()
    table_id = cluster.status()["table_id"]
    tokens, done = {}, threading.Event()

    def take_locks():
        for number in itertools.count():
            tokens[str(number)] = lock(cluster, str(number)).get("token")
            if done.is_set():
                return

    noise = cluster.background("bench", cluster.ctl_command(
        "bench", "--connections", "2", "--depth", "8", "--seconds", "60", "--held", "0"))
    taker = threading.Thread(target=take_locks)
    taker.start()
    try:
        for _ in range(5):
            count = len(tokens)
            wait_until(lambda: len(tokens) > count + 3, "more locks")
            server.kill()
            server.start()
    finally:
        done.set()
        taker.join()
        noise.kill()

    rows = cluster.locks("--name", "VBAK")
    assert {row["argument"]: row["token"] for row in rows} == tokens
    assert {row["update_count"] for row in rows} == {1}
    assert list(tokens.values()) == sorted(set(tokens.values()))
    assert cluster.status()["table_id"] == table_id
    cluster.ctl("verify")


def test_a_torn_tail_is_dropped(cluster):
    server = cluster.start_store()
    lock(cluster, "1")
    server.kill()
    with store_of(server).open("ab") as store:
        store.write(b"half a write")
    server.start()
    cluster.wait_serving()
    assert arguments(cluster) == ["1"]
    server.wait_for_log("dropping 12 bytes")


def flip_a_bit(store, _earlier):
    content = bytearray(store.read_bytes())
    content[len(content) // 2] ^= 1
    store.write_bytes(content)


@pytest.mark.parametrize("harm, cause", [
    (flip_a_bit, "is damaged"),
    (lambda store, _: store.unlink(), "is missing"),
    (lambda store, earlier: store.write_bytes(earlier), "has gone back"),
], ids=["damaged", "missing", "restored"])
def test_a_lost_store_stops_service_until_the_loss_is_accepted(cluster, harm, cause):
    server = cluster.start_store(SHORT_QUARANTINE)
    store, table_id = store_of(server), cluster.status()["table_id"]
    lock(cluster, "plain")
    earlier = store.read_bytes()
    token = lock(cluster, "handed", owner="b")["token"]
    cluster.ctl("hand-over", "--update-owner", "b")
    assert server.stop() == 0
    harm(store, earlier)
    harmed = store.read_bytes() if store.exists() else None

    server.start()
    status = wait_for_loss(cluster)
    assert not status["serving"] and cause in status["reason"]
    assert (store.read_bytes() if store.exists() else None) == harmed

    cluster.ctl("recover", "--accept-loss")
    cluster.wait_serving()
    assert cluster.status()["table_id"] != table_id
    assert arguments(cluster) == ["handed", "plain"]
    assert wait_until(lambda: lock(cluster, "new", "c", expect=(0, 1)).get("token")) > token
    if harmed:
        assert store.with_suffix(".damaged").read_bytes() == harmed


def test_a_file_size_limit_stops_service_and_destroys_nothing(cluster):
    server = cluster.start_store()
    lock(cluster, "1")
    run(["prlimit", "--pid", server.pid, "--fsize=100"])
    cluster.ctl("--timeout", "1", "lock", "VBAK", "2", "--owner", "a", expect=3)
    assert "File too large" in cluster.status()["reason"]
    assert server.stop() == 1
    server.start()
    cluster.wait_serving()
    assert arguments(cluster) == ["1"]


def test_a_host_that_does_not_see_a_shared_store_starts_no_table(cluster):
    server = cluster.server({"enq/replication": "store"})
    assert "several hosts" in wait_for_loss(cluster)["reason"]
    assert not store_of(server).exists()


def test_a_shared_store_has_one_writer_and_moves_between_hosts(cluster):
    cluster.settings.update({"enq/replication": "store", "enq/store": cluster.folder / "store"})
    cluster.settings.update(SHORT_QUARANTINE)
    first = cluster.server()
    wait_for_loss(cluster)
    cluster.ctl("recover", "--accept-loss")
    wait_until(lambda: lock(cluster, "1", expect=(0, 1)).get("token"))
    second = cluster.server()
    assert second.wait() == 1
    assert "enq/store" in second.log()

    first.kill()
    second.start()
    assert cluster.wait_serving() is second
    lock(cluster, "2")
    second.kill()
    first.start()
    assert cluster.wait_serving() is first
    assert arguments(cluster) == ["1", "2"]


def test_a_server_of_a_pair_does_not_start_afresh_on_a_store(cluster):
    primary, standby, replicator = cluster.start_pair()
    lock(cluster, "1")
    standby.stop()
    primary.stop()
    primary.settings["enq/replication"] = "store"
    primary.start()
    assert "enq/replication = tcp" in wait_for_loss(cluster)["reason"]

    primary.settings["enq/replication"] = "tcp"
    primary.restart()
    cluster.wait_serving()
    assert arguments(cluster) == ["1"]


def test_the_files_are_private(cluster):
    server = cluster.start_store()
    lock(cluster, "1")
    cluster.ctl("hand-over", "--update-owner", "a")
    modes = {path.name: path.stat().st_mode & 0o777 for path in server.state_dir.iterdir()}
    assert {"store", "record"} < modes.keys()
    assert set(modes.values()) == {0o600}
