"""A standby follows the replica, so that a takeover loads nothing."""

from harness import wait_until

LOCKS = 20_000


def wait_until_warm(cluster, standby):
    def is_warm():
        return [(each["address"], each["warmth"])
                for each in cluster.status().get("standby_list", [])] == [(standby.address, "warm")]

    wait_until(is_warm, "a warm standby")


def snapshots_sent(replicator):
    return replicator.log().count("sending a snapshot")


def test_takeovers_in_both_directions_use_the_warm_copy(cluster):
    primary, standby, replicator = cluster.start_pair()
    wait_until_warm(cluster, standby)
    snapshots = snapshots_sent(replicator)
    cluster.ctl("bench", "--fill", LOCKS)
    assert "warm" in cluster.ctl("status").stdout.partition("STANDBY")[2]
    cluster.ctl("lock", "VBAK", "last", "--owner", "holder")
    primary.kill()
    assert cluster.wait_serving(above_epoch=1) is standby
    standby.wait_for_log("with the warm copy")
    assert snapshots_sent(replicator) == snapshots

    primary.start()
    wait_until_warm(cluster, primary)
    cluster.ctl("switchover")
    primary.wait_for_log("with the warm copy")
    wait_until_warm(cluster, standby)
    assert cluster.status()["locks"] == LOCKS + 1
    cluster.ctl("lock", "VBAK", "last", "--owner", "rival", expect=1)
    cluster.ctl("verify")


def test_a_frozen_standby_is_left_behind_and_loses_nothing(cluster):
    primary, standby, replicator = cluster.start_pair({"enq/failover_timeout": 60_000})
    wait_until_warm(cluster, standby)
    standby.freeze()
    # Long arguments fill the sockets, and then what the replica keeps for a standby.
    for _ in range(10):
        cluster.ctl("bench", "--fill", LOCKS, "--argument", "x" * 140 + "#" * 8, "--owner",
                    "filler", host=primary)
        cluster.ctl("release", "--owner", "filler", host=primary)
    replicator.wait_for_log("too far behind")
    cluster.ctl("lock", "VBAK", "last", "--owner", "holder", host=primary)
    checks = cluster.json("doctor", host=primary, expect=1)["checks"]
    assert [each["state"] for each in checks if each["check"] == "standby"] == ["warning"]
    standby.thaw()
    primary.kill()
    assert cluster.wait_serving(above_epoch=1) is standby
    assert [row["argument"] for row in cluster.locks()] == ["last"]
    cluster.ctl("verify")
