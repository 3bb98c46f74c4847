"""A loss is never silent, and is not accepted while a copy may be left."""

import time

import pytest

from hosts import wait_until


def set_server(cluster, *arguments):
    cluster.admin("crm_resource", "--resource", "enq-server", *arguments)
    cluster.wait_idle()


def accept_loss_by_itself(cluster, value):
    set_server(cluster, "--set-parameter", "accept_loss", "--parameter-value", value)


def let_monitors_run():
    time.sleep(6)


def power_cut(cluster, loses_backup_files=False):
    for node in cluster.nodes:
        cluster.lab("crash", node)
    for node in cluster.nodes:
        cluster.lab("boot", node)
        if loses_backup_files:
            cluster.shell(node, "rm -f /var/lib/enq/*/backup")
    cluster.lab("start", *cluster.nodes)


def expect_a_new_table(cluster):
    cluster.wait_healthy()
    assert cluster.status()["table_id"] != cluster.table_id
    assert cluster.locks() == []
    wait_until(lambda: cluster.status()["quarantine_ms"] == 0, "the quarantine to end")
    cluster.take_locks()


@pytest.mark.nodes(3)
def test_the_recorded_replica_is_awaited(cluster):
    """The only copy is the saved one of the replica, whose node is away."""
    accept_loss_by_itself(cluster, "true")
    cluster.wait_healthy()
    server, replica = cluster.server_node(), cluster.replica_node()
    set_server(cluster, "--meta", "--set-parameter", "target-role", "--parameter-value", "Stopped")
    cluster.lab("stop", replica)
    cluster.shell(server, "rm -r /var/lib/enq/server00")
    set_server(cluster, "--meta", "--delete-parameter", "target-role")

    let_monitors_run()
    status = cluster.status()
    assert status["reachable"] and not status["serving"] and not status["loss"]
    cluster.ctl("recover", "--accept-loss", expect=1)
    assert cluster.failures() == []

    cluster.bring_back()
    cluster.assert_nothing_lost()
    accept_loss_by_itself(cluster, "false")


@pytest.mark.nodes(2)
def test_a_power_cut_needs_no_operator(cluster):
    cluster.wait_healthy()
    held = cluster.locks()
    power_cut(cluster)
    cluster.wait_healthy()
    assert cluster.status()["table_id"] != cluster.table_id
    assert cluster.locks() == held != []
    cluster.table_id = cluster.status()["table_id"]
    wait_until(lambda: cluster.status()["quarantine_ms"] == 0, "the quarantine to end")


@pytest.mark.nodes(2)
def test_without_the_backup_file_an_operator_accepts_the_loss(cluster):
    power_cut(cluster, loses_backup_files=True)
    wait_until(lambda: cluster.status().get("loss"), "the server to report the loss")
    let_monitors_run()
    assert not cluster.status()["serving"]
    cluster.ctl("recover", "--accept-loss")
    expect_a_new_table(cluster)


@pytest.mark.nodes(2)
def test_without_the_backup_file_the_agent_may_accept_the_loss(cluster):
    accept_loss_by_itself(cluster, "true")
    cluster.wait_healthy()
    power_cut(cluster, loses_backup_files=True)
    expect_a_new_table(cluster)
    accept_loss_by_itself(cluster, "false")
