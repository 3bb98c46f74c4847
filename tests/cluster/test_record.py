"""The record in the CIB."""

import pytest

from hosts import wait_until
from site_under_test import BUILD

PROBE = BUILD / "tests/cluster/cib_probe"
AS_SERVER = ["setpriv", "--reuid", "enq", "--regid", "enq", "--groups", "haclient"]
CRM_EX_INSUFFICIENT_PRIV = 4


def record(epoch, replica):
    return f"table={1:016x} epoch={epoch} replica={replica:016x}"


def property_value(cluster, name):
    return cluster.admin("crm_attribute", "--quiet", "--name", name, expect=None).stdout.strip()


@pytest.fixture
def no_record(cluster):
    cluster.admin("cibadmin", "--delete", "--xpath", "//*[@id='enq-99']", expect=None)


@pytest.mark.short
@pytest.mark.nodes(2)
def test_placement_goes_by_the_nodes_names_where_the_hosts_have_others(cluster):
    def flagged(flag):
        return [node for node in cluster.nodes if "1" == cluster.admin(
            "crm_attribute", "--quiet", "--node", node, "--name", f"enq-00-{flag}").stdout.strip()]

    assert cluster.on("n1", "hostname").stdout.strip() != "n1"
    assert flagged("server") == [node for node in cluster.nodes if cluster.pid(node, "enqserver")]
    assert flagged("replica") == cluster.other_nodes(*flagged("server"))


@pytest.mark.short
@pytest.mark.nodes(2)
def test_each_node_is_asked_for_its_own_copy(cluster):
    """Fails if cibadmin ever ignores --node, on which the safety of a partition rests."""
    cluster.signal("n2", "pacemaker-based", "STOP")
    asked = cluster.on("n1", PROBE, expect=None)
    cluster.signal("n2", "pacemaker-based", "CONT")
    assert "node n2 does not answer" in asked.stdout


@pytest.mark.nodes(3)
def test_of_racing_swaps_exactly_one_wins(cluster, no_record):
    current = "none"
    for epoch in range(1, 21):
        wanted = [record(epoch, number) for number in (1, 2, 3)]
        swaps = [cluster.background(node, PROBE, current, each, node)
                 for node, each in zip(cluster.nodes, wanted)]
        answers = [swap.communicate()[0].strip() for swap in swaps]
        current = wait_until(lambda: cluster.admin(PROBE, expect=None).stdout.strip(), "a read")
        assert current in wanted
        assert {answer for answer in answers if answer.startswith("table=")} <= {current}


@pytest.mark.nodes(2)
def test_neither_side_of_a_partition_counts_until_the_other_is_fenced(cluster, no_record):
    server, other = cluster.server_node(), cluster.replica_node()
    cluster.on(server, PROBE, "none", record(1, 1), server)
    cluster.admin("crm_resource", "--resource", "fence", "--meta", "--set-parameter", "target-role",
                  "--parameter-value", "Stopped")
    cluster.wait_idle()
    cluster.lab("cut", other)
    # The CIB of the side that keeps its controller shows the loss otherwise than the other's.
    for node, peer in (server, other), (other, server):
        swap = [PROBE, record(1, 1), record(2, 2), node]
        assert f"node {peer}" in cluster.on(node, *swap, expect=1).stdout
        wait_until(lambda: f"{peer} is away" in cluster.on(node, *swap, expect=1).stdout,
                   "each side to form a cluster of its own")
    assert not cluster.status()["serving"]

    cluster.lab("crash", other)
    cluster.on(server, "stonith_admin", "--confirm", other)
    cluster.wait_serving()
    assert cluster.on(server, PROBE).stdout.strip() == record(1, 1)
    cluster.admin("crm_resource", "--resource", "fence", "--meta", "--delete-parameter",
                  "target-role")
    cluster.assert_nothing_lost()


@pytest.mark.nodes(2)
def test_a_damaged_record_is_a_problem_and_not_a_first_start(cluster, no_record):
    cluster.admin(PROBE, "none", record(1, 1), "n2.example.org")
    flags = [cluster.admin("crm_attribute", "--quiet", "--node", node, "--name", "enq-99-replica")
             for node in cluster.nodes]
    assert [flag.stdout.strip() for flag in flags] == ["0", "1"]
    cluster.admin("crm_attribute", "--name", "enq-99-record", "--update", "rubbish")
    assert "is not a record" in cluster.admin(PROBE, "none", record(1, 1), "n1", expect=1).stdout


@pytest.mark.nodes(2)
def test_the_server_restores_a_record_that_an_old_configuration_took_back(cluster):
    cluster.shell("n1", "cibadmin --query --scope configuration >old.xml")
    cluster.move_server(cluster.replica_node())
    cluster.wait_healthy()
    epoch = cluster.status()["epoch"]
    cluster.admin("cibadmin", "--replace", "--scope", "configuration", "--xml-file", "old.xml")
    wait_until(lambda: f" epoch={epoch} " in property_value(cluster, "enq-00-record"),
               "the record to be restored")
    cluster.move_server(cluster.replica_node())
    cluster.assert_nothing_lost()


@pytest.mark.nodes(2)
def test_the_server_goes_on_answering_while_it_may_only_read_the_cib(cluster, under_load):
    def grant(kind):
        cluster.admin("cibadmin", "--replace", "--scope", "acls", "--xml-text",
                      acls.replace('kind="write"', f'kind="{kind}"'))

    acls = cluster.admin("cibadmin", "--query", "--scope", "acls").stdout
    with under_load("CIB read-only"):
        grant("read")
        assert "ermission denied" in cluster.ctl("replica", "adopt", expect=1).stdout
        status = cluster.status()
        assert status["serving"] and not status["failover_safe"]
        grant("write")
        wait_until(lambda: cluster.status()["failover_safe"], "the server to notice")


@pytest.mark.nodes(2)
@pytest.mark.parametrize("change", [
    ["crm_attribute", "--name", "enable-acl", "--update", "false"],
    ["crm_attribute", "--node", "n1", "--name", "standby", "--update", "on"],
    ["crm_resource", "--resource", "enq-server", "--set-parameter", "user", "-v", "root"],
    ["cibadmin", "--create", "--scope", "resources", "--xml-text",
     "<primitive id='dummy' class='ocf' provider='pacemaker' type='Dummy'/>"],
], ids=["property", "node", "parameter", "resource"])
def test_the_servers_user_may_change_nothing_else(cluster, change):
    cluster.admin(*AS_SERVER, *change, expect=CRM_EX_INSUFFICIENT_PRIV)
