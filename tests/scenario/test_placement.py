"""A pair moves its replica by itself, and warns while both copies are on one host."""

import time

import pytest

from harness import program, run, wait_until
from test_runbook import Entry
from test_web import Web

WARNING = "both copies are on one host"


def shows_the_warning(cluster, web):
    """Each of the places where an operator may look."""
    metrics = web.metrics()
    ensmon = run([program("ensmon"), "-H", cluster.host_list, "2"], expect=(0, 1))
    status = cluster.ctl("status").stdout
    return [WARNING in status, "Failover  safe" not in status,
            cluster.status()["shared_host"] is not None,
            WARNING in cluster.ctl("doctor", expect=(0, 1)).stdout,
            WARNING in ensmon.stdout, ensmon.returncode == 1,
            metrics["enq_replica_shares_host"] == 1,
            metrics["sap_enqueue_server_replication_state"] == 3]


def test_copies_on_one_host_are_a_warning_until_they_have_parted(cluster):
    for name in "ab":
        cluster.server({"enq/hostname": name})
    cluster.replicator({"enq/hostname": "a"})
    cluster.wait_serving(standbys=1)
    if cluster.status()["host"] != "a":
        cluster.ctl("switchover")
        cluster.wait_serving(standbys=1)
    web = Web(cluster)
    assert all(shows_the_warning(cluster, web))
    with Entry(cluster, "Both copies on one host") as entry:
        entry.shows("PARTLY SAFE", WARNING)
        entry.starts(cluster.replicator({"enq/hostname": "b"}, start=False))
        wait_until(lambda: (status := cluster.status())["failover_safe"]
                   and not status["shared_host"], "the copies to part")
        entry.shows("Failover  safe")
    assert not any(shows_the_warning(cluster, web))


def test_a_demo_on_one_machine_gets_no_warning(cluster):
    cluster.start_pair()
    assert WARNING not in cluster.ctl("status").stdout


@pytest.mark.parametrize("command", ["verify", "switchover"])
def test_a_command_waits_for_the_replica_to_move(cluster, command):
    primary, _, replica = cluster.start_pair({"enq/failover_timeout": "20s"})
    spare = cluster.replicator()
    spare.wait_for_log("the copy is whole")
    replica.freeze()
    cluster.background("adopt", cluster.ctl_command("replica", "adopt"))
    spare.wait_for_log("ready to become the replica")
    waiting = cluster.background(command, cluster.ctl_command(command))
    time.sleep(0.5)
    assert waiting.running, waiting.log()
    replica.thaw()
    assert waiting.wait() == 0, waiting.log()
    assert (cluster.wait_serving() is primary) == (command == "verify")
