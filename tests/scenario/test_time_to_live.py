"""Owners with a time to live, through failovers, restarts, power cuts and slow disks."""

import time

import pytest

from harness import program, wait_until

HOUR_MS = 3_600_000


def time_left_ms(cluster):
    (row,) = cluster.locks()
    return row["time_left_ms"]


def fail_over(cluster, primary):
    primary.kill()


def restart_everything(cluster, primary):
    for daemon in cluster.servers + cluster.replicators:
        daemon.stop()
    for daemon in cluster.servers + cluster.replicators:
        daemon.start()


def lose_both_copies(cluster, primary):
    for daemon in cluster.servers + cluster.replicators:
        daemon.freeze()
    for daemon in cluster.servers + cluster.replicators:
        daemon.kill()
    for daemon in cluster.servers + cluster.replicators:
        daemon.start()


@pytest.mark.parametrize("deployment, fault", [
    ("pair", fail_over), ("pair", restart_everything), ("pair", lose_both_copies),
    ("store", lose_both_copies)])
def test_an_outage_neither_shortens_a_time_to_live_nor_starts_it_again(cluster, deployment, fault):
    primary = cluster.start_pair()[0] if deployment == "pair" else cluster.start_store()
    began = time.monotonic()
    token = cluster.json("lock", "JOB", "night", "--ttl", "23h", "--owner", "job")["token"]
    wait_until(lambda: time_left_ms(cluster) < 23 * HOUR_MS - 1500, "the time to run")
    # Its reply waits until the clock of this moment is on disk too.
    cluster.ctl("lock", "OTHER", "1", "--owner", "other")
    cluster.ctl("release", "--owner", "other")
    before = time_left_ms(cluster)
    epoch = cluster.status()["epoch"]
    fault(cluster, primary)
    cluster.wait_serving(above_epoch=epoch if deployment == "pair" else 0)
    after = time_left_ms(cluster)
    assert 23 * HOUR_MS - (time.monotonic() - began) * 1000 <= after <= before + 1200
    assert after < 23 * HOUR_MS
    cluster.ctl("renew", "--owner", "job", "--token", token)


def test_a_renewal_is_answered_while_the_disk_is_stuck_and_outlasts_the_loss(cluster):
    delay = cluster.folder / "sync-delay-ms"
    cluster.use_hosts(1)
    cluster.server()
    cluster.replicator(wrapper=[
        "env", f"LD_PRELOAD={program('tests/scenario/libslow_sync.so')}",
        f"ENQ_SLOW_SYNC={delay}", "ASAN_OPTIONS=verify_asan_link_order=0"])
    primary = cluster.wait_serving()
    cluster.ctl("lock", "VBAK", "1", "--ttl", "15m", "--owner", "ann")
    cluster.ctl("renew", "--owner", "ann")
    delay.write_text("600000")
    # The backup file is three seconds ahead, which covers the first of these and not the second.
    began = time.monotonic()
    ttl_ms = time_left_ms(cluster) + 1000
    cluster.ctl("renew", "--owner", "ann", "--ttl", f"{ttl_ms}ms")
    cluster.ctl("--timeout", "1", "renew", "--owner", "ann", "--ttl", "1h", expect=3)

    delay.unlink()
    lose_both_copies(cluster, primary)
    cluster.wait_serving()
    assert time_left_ms(cluster) >= ttl_ms - (time.monotonic() - began) * 1000
