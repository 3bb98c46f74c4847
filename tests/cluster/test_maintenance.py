"""What operators do on purpose. Nothing is lost, and Pacemaker records no failure."""

import json
import re

import pytest

from hosts import wait_until
from site_under_test import PROFILE


@pytest.fixture(autouse=True)
def no_failure_is_recorded(cluster):
    """By the log too, because a failure expires from the status."""
    before = cluster.pacemaker_log().count("Updating failcount")
    yield
    assert cluster.failures() == []
    assert cluster.pacemaker_log().count("Updating failcount") == before


@pytest.mark.short
def test_move_the_server(cluster, under_load):
    with under_load("Server moved"):
        cluster.move_server(cluster.replica_node())
        cluster.wait_healthy()


def test_ten_planned_switchovers(cluster, under_load):
    with under_load("Server moved ten times"):
        for _ in range(10):
            cluster.move_server(cluster.other_nodes(cluster.server_node())[0])
        cluster.wait_healthy()


def test_a_spare_takes_over_before_the_replica_stops(cluster, under_load):
    old = cluster.replica_node()
    seen = len(cluster.log(old, "enq/dev_enrepsrv"))
    with under_load("Replica moved"):
        cluster.admin("crm_resource", "--ban", "--resource", "enq-replicator-clone", "--node", old)
        cluster.wait_healthy(cluster.other_nodes(old))
    assert re.search(r"(?s)now a spare.*stopping", cluster.log(old, "enq/dev_enrepsrv")[seen:])
    cluster.admin("crm_resource", "--clear", "--resource", "enq-replicator-clone")


def test_each_node_in_standby(cluster, under_load):
    with under_load("Each node in standby"):
        for node in cluster.nodes:
            cluster.standby(node)
            cluster.wait_healthy(cluster.other_nodes(node))
            cluster.standby(node, on=False)
        cluster.wait_healthy()


def test_the_last_node_runs_both_and_hands_both_on(cluster, under_load):
    *others, last = cluster.nodes
    with under_load("Down to one node, then to another"):
        for node in others:
            cluster.standby(node)
        cluster.wait_healthy([last])
        cluster.standby(others[0], on=False)
        cluster.standby(last)
        cluster.wait_healthy([others[0]])


def test_stop_and_start_the_whole_cluster(cluster, under_load):
    with under_load("Cluster stopped and started"):
        cluster.lab("stop", *cluster.nodes)
        for node in cluster.nodes:
            assert not cluster.pid(node, "enqserver") and not cluster.pid(node, "enqreplicator")
            cluster.lab("crash", node)
            cluster.lab("boot", node)
        cluster.lab("start", *cluster.nodes)
        cluster.wait_healthy()


def test_stop_node_by_node_and_start_the_stalest_first(cluster, under_load):
    order = [cluster.server_node()]
    order += cluster.other_nodes(*order)
    with under_load("Cluster stopped node by node, and started"):
        for node in order:
            cluster.lab("stop", node)
        for node in order:
            cluster.lab("start", node)
        cluster.wait_healthy()


def table_bytes(cluster):
    return json.loads(cluster.ctl("stats").stdout)["bytes"]["max"]


def test_rolling_upgrade_with_a_new_table_size(cluster, under_load):
    """As in docs/upgrade.md. The new programs are copies, which the processes must be running."""
    programs = [f"{cluster.prefix}/bin/{name}" for name in ("enqserver", "enqreplicator", "enqctl")]
    size_kb = table_bytes(cluster) // 1024 * 2
    with under_load("Rolling upgrade"):
        for node in cluster.nodes:
            cluster.standby(node)
            for program in programs:
                cluster.shell(node, f"cp -p {program} {program}.new; mv {program}.new {program}")
            cluster.configure(node, "enque/table_size", size_kb)
            cluster.standby(node, on=False)
            cluster.wait_healthy()
    assert table_bytes(cluster) == size_kb * 1024
    for node in cluster.nodes:
        assert "deleted" not in cluster.shell(
            node, "for pid in $(pidof enqserver enqreplicator); do readlink /proc/$pid/exe; done"
        ).stdout


@pytest.mark.nodes(2)
def test_a_table_size_below_what_is_used_drops_no_lock(cluster):
    def resize(size_kb):
        for node in cluster.nodes:
            cluster.configure(node, "enque/table_size", size_kb)
        cluster.move_server(cluster.replica_node())
        cluster.wait_healthy()

    for batch in range(10):
        keys = [word for number in range(1000) for word in ("FILL", f"{batch}-{number:0100}")]
        cluster.ctl("lock", *keys, "--owner", "filler")
    resize(1024)
    assert cluster.status()["locks"] == 10100
    cluster.ctl("lock", "ONE", "more", "--owner", "late", expect=4)
    cluster.ctl("release", "--owner", "filler")
    cluster.ctl("run", "ONE", "more", "--", "true")
    resize(262144)
    cluster.assert_nothing_lost()


@pytest.mark.nodes(2)
def test_a_slip_in_the_profile_stops_nothing_that_runs(cluster):
    server = cluster.server_node()
    pid = cluster.pid(server, "enqserver")
    cluster.configure(server, "enq/lease", "soon")
    cluster.on(server, "crm_resource", "--force-check", "--resource", "enq-server")
    cluster.on(server, "sed", "-i", "/soon/d", PROFILE)
    assert cluster.pid(server, "enqserver") == pid


@pytest.mark.nodes(2)
def test_a_server_that_waits_for_a_replica_has_not_failed(cluster, under_load):
    def replicators(role):
        cluster.admin("crm_resource", "--resource", "enq-replicator-clone", "--meta",
                      "--set-parameter", "target-role", "--parameter-value", role)
        cluster.wait_idle()

    server = cluster.server_node()
    with under_load("Every replicator stopped and started"):
        replicators("Stopped")
        wait_until(lambda: not cluster.status()["serving"], "the server to wait")
        cluster.on(server, "crm_resource", "--force-check=10", "--resource", "enq-server")
        replicators("Started")
        cluster.wait_healthy()
