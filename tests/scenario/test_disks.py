"""Real daemons whose disks are full, read-only or slow, or whose settings differ."""

import shutil
import time

import pytest

from disks import SmallDisk
from harness import program, wait_until


def lock(cluster, argument, owner="a", **options):
    return cluster.json("lock", "VBAK", argument, "--owner", owner, **options)


def hold(cluster, argument):
    """Takes a lock in a session, which needs no disk."""
    holder = cluster.background(f"holder{argument}", cluster.ctl_command(
        "run", "VBAK", argument, "--", "sh", "-c", "echo granted; exec sleep 60"))
    holder.wait_for_log("granted")


def arguments(cluster):
    return sorted(row["argument"] for row in cluster.locks())


def wait_for_verdict(cluster, text):
    wait_until(lambda: text in cluster.status().get("failover_verdict", ""), repr(text))
    assert not cluster.status()["failover_safe"]


def warnings(cluster, check):
    checks = cluster.json("doctor", expect=1)["checks"]
    return [each["message"] for each in checks if each["check"] == check and each["state"] != "ok"]


@pytest.fixture
def disk(cluster):
    return SmallDisk(cluster)


@pytest.fixture
def pair(cluster, disk):
    """A pair that holds one lock, with the replicator's files on the small disk."""
    cluster.server(), cluster.server()
    replicator = cluster.replicator({"enq/state_dir": disk.path / "state"}, wrapper=disk.wrapper)
    primary = cluster.wait_serving(standbys=1)
    lock(cluster, "1")
    return primary, replicator


def test_a_full_disk_is_reported_and_a_failover_works_all_the_same(cluster, disk, pair):
    primary, replicator = pair
    disk.fill()
    wait_for_verdict(cluster, "No space left on device")
    assert "No space left on device" in warnings(cluster, "disk")[0]
    primary.kill()
    assert cluster.wait_serving(above_epoch=1) is not primary
    assert arguments(cluster) == ["1"]
    assert replicator.stop() == 1
    assert "cannot save the table" in replicator.log()


def test_a_replica_on_a_read_only_disk_keeps_the_only_copy(cluster, disk, pair):
    primary, replicator = pair
    disk.make_read_only("state")
    wait_for_verdict(cluster, "Read-only file system")
    hold(cluster, "2")
    primary.kill()
    wait_until(lambda: "keeps its copy" in cluster.status()["reason"], "the reason")
    disk.make_writable("state")
    cluster.wait_serving()
    assert arguments(cluster) == ["1", "2"]
    assert replicator.running


def test_a_full_disk_refuses_only_durable_locks(cluster, disk, pair):
    _, replicator = pair
    disk.fill()
    wait_for_verdict(cluster, str(disk.path))
    hand_over = ["hand-over", "--update-owner", "a"]
    wait_until(lambda: "No space left" in cluster.ctl(*hand_over, expect=None).stderr, "a refusal")
    assert lock(cluster, "2", owner="b", expect=4)["result"] == "limit_exceeded"
    hold(cluster, "2")
    disk.free()
    wait_until(lambda: cluster.status()["failover_safe"], "a sound disk")
    cluster.ctl(*hand_over)
    assert replicator.running


def test_a_store_waits_for_a_full_disk(cluster, disk):
    cluster.use_hosts(1)
    server = cluster.server({"enq/replication": "store", "enq/store": disk.path / "store"},
                            wrapper=disk.wrapper)
    cluster.wait_serving()
    disk.fill()
    wait_for_verdict(cluster, "No space left on device")
    acknowledged = fill_the_store(cluster)
    assert "No space left on device" in cluster.status()["reason"]
    disk.free()
    cluster.wait_serving()
    server.kill()
    server.start()
    cluster.wait_serving()
    assert set(arguments(cluster)) >= acknowledged


def fill_the_store(cluster):
    """Returns the arguments that were acknowledged."""
    acknowledged = set()
    while True:
        argument = str(len(acknowledged)).ljust(150, "x")
        if cluster.ctl("--timeout", "1", "lock", "VBAK", argument, "--owner", "a",
                       expect=(0, 3)).returncode:
            assert acknowledged
            return acknowledged
        acknowledged.add(argument)


def test_a_takeover_on_a_slow_disk_takes_one_epoch(cluster):
    delay = cluster.folder / "sync-delay-ms"
    slow = ["env", f"LD_PRELOAD={program('tests/scenario/libslow_sync.so')}",
            f"ENQ_SLOW_SYNC={delay}", "ASAN_OPTIONS=verify_asan_link_order=0"]
    cluster.server(wrapper=slow), cluster.server(wrapper=slow)
    cluster.replicator()
    primary = cluster.wait_serving(standbys=1)
    epoch = cluster.status()["epoch"]
    lock(cluster, "1")
    delay.write_text("400")
    began = time.monotonic()
    cluster.ctl("switchover")
    assert cluster.wait_serving(above_epoch=epoch) is not primary
    assert time.monotonic() - began > 0.8, "the disk was not slow"
    assert cluster.status()["epoch"] == epoch + 1
    assert arguments(cluster) == ["1"]
    delay.unlink()


def test_a_deleted_store_is_written_again(cluster):
    server = cluster.start_store()
    lock(cluster, "1")
    (server.state_dir / "store").unlink()
    lock(cluster, "2")
    server.kill()
    server.start()
    cluster.wait_serving()
    assert arguments(cluster) == ["1", "2"]


def test_a_replaced_store_stops_service_and_is_left_alone(cluster):
    server = cluster.start_store()
    store = server.state_dir / "store"
    lock(cluster, "1")
    other = shutil.copy(store, cluster.folder / "other")
    content = other.read_bytes()
    other.replace(store)
    wait_until(lambda: "replaced" in cluster.status()["reason"], "the reason")
    assert store.read_bytes() == content
    store.unlink()
    cluster.wait_serving()
    cluster.ctl("verify")


def test_a_replicator_outlives_its_state_directory(cluster):
    primary, _, replicator = cluster.start_pair()
    lock(cluster, "1")
    cluster.ctl("hand-over", "--update-owner", "a")
    replicator.state_dir.rename(cluster.folder / "gone")
    wait_for_verdict(cluster, "No such file or directory")
    hold(cluster, "2")
    replicator.state_dir.mkdir()
    wait_until(lambda: cluster.status()["failover_safe"], "the repair")
    assert {"backup", "replica"} <= {path.name for path in replicator.state_dir.iterdir()}
    primary.kill()
    cluster.wait_serving(above_epoch=1)
    assert arguments(cluster) == ["1", "2"]


def test_timeouts_that_differ_cause_no_failover_and_doctor_names_them(cluster):
    for _ in range(2):
        cluster.server({"enq/failover_timeout": "5s"})
    cluster.replicator({"enq/max_lease": "20s"})
    cluster.wait_serving(standbys=1)
    time.sleep(2.5)
    assert cluster.status()["epoch"] == 1
    named = [message.split()[0] for message in warnings(cluster, "settings")]
    assert named == ["enq/failover_timeout", "enq/max_lease"]


def test_a_quarantine_covers_a_lease_from_before_the_limit_was_lowered(cluster):
    primary, standby, replicator = cluster.start_pair()
    cluster.background("holder", cluster.ctl_command(
        "run", "--lease", "30", "VBAK", "1", "--", "sleep", "60"))
    wait_until(lambda: arguments(cluster), "the lock")
    for daemon in (replicator, standby, primary):
        daemon.settings["enq/max_lease"] = "2s"
        daemon.restart()
        cluster.wait_serving(standbys=1)
    for daemon in (replicator, standby, primary):
        daemon.freeze()
    for daemon in (replicator, standby, primary):
        daemon.kill()
        daemon.start()
    cluster.wait_serving()
    assert cluster.status()["quarantine_ms"] > 2000
