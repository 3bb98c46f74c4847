"""Moving the replica, without an arbiter."""

from harness import wait_until


def arguments(cluster):
    return sorted(row["argument"] for row in cluster.locks())


def start_with_spare(cluster):
    primary, standby, replica = cluster.start_pair()
    cluster.ctl("lock", "VBAK", "1", "--owner", "task")
    cluster.ctl("hand-over", "--update-owner", "task")
    spare = cluster.replicator()
    spare.wait_for_log("the copy is whole")
    return primary, standby, replica, spare


def test_a_spare_is_never_waited_for_and_never_grants(cluster):
    primary, standby, replica, spare = start_with_spare(cluster)
    spare.freeze()
    cluster.ctl("lock", "VBAK", "2", "--owner", "a")
    spare.thaw()
    replica.freeze()
    primary.kill()
    cluster.ctl("--timeout", "1.5", "list", expect=3)
    replica.thaw()
    assert cluster.wait_serving() is standby
    assert arguments(cluster) == ["1", "2"]


def test_the_adopted_spare_carries_the_next_failover(cluster):
    primary, standby, replica, _ = start_with_spare(cluster)
    cluster.ctl("replica", "adopt")
    replica.kill()
    cluster.ctl("lock", "VBAK", "2", "--owner", "a")
    primary.kill()
    assert cluster.wait_serving() is standby
    assert arguments(cluster) == ["1", "2"]


def test_the_adopted_spare_has_the_backup_file(cluster):
    primary, _, replica, spare = start_with_spare(cluster)
    cluster.ctl("replica", "adopt")
    for daemon in replica, spare, primary:
        daemon.kill()
    spare.start()
    primary.start()
    cluster.wait_serving()
    assert arguments(cluster) == ["1"]


def test_a_dead_replica_is_replaced_only_on_the_operators_word(cluster):
    primary, standby, replica, spare = start_with_spare(cluster)
    assert spare.stop() == 0  # Or the replica would hand over.
    assert replica.stop() == 0
    spare.start()
    wait_until(lambda: not cluster.status()["serving"])
    assert "--old-is-dead" in cluster.ctl("replica", "adopt", expect=1).stderr

    cluster.ctl("replica", "adopt", "--old-is-dead")
    cluster.ctl("lock", "VBAK", "2", "--owner", "a")
    # It comes back with a saved copy that lacks the second lock.
    replica.start().wait_for_log("now a spare")
    cluster.wait_serving(standbys=1)
    primary.kill()
    assert cluster.wait_serving() is standby
    assert arguments(cluster) == ["1", "2"]


def test_a_saved_table_outlives_the_replicas_host(cluster):
    cluster.use_hosts(1)
    server, replica = cluster.server(), cluster.replicator()
    cluster.ctl("lock", "VBAK", "1", "--owner", "a")
    replica.kill()
    server.restart()
    cluster.replicator().wait_for_log("the copy is whole")
    cluster.ctl("recover", "--accept-loss", expect=1)
    cluster.ctl("replica", "adopt", "--old-is-dead")
    assert arguments(cluster) == ["1"]
