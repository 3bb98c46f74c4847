"""Faults that nobody planned. Each runs under checked load, and none may need an operator."""

import pytest

from hosts import wait_until


def epoch(cluster):
    return cluster.status()["epoch"]


@pytest.mark.short
def test_kill_the_server(cluster, under_load):
    server, replica, before = cluster.server_node(), cluster.replica_node(), epoch(cluster)
    with under_load("Server killed"):
        cluster.signal(server, "enqserver", "KILL")
        cluster.wait_serving(before)
        cluster.wait_healthy()
    follows_replica = len(cluster.nodes) == 2
    assert cluster.server_node() == (replica if follows_replica else server)
    assert cluster.replica_node() != cluster.server_node()
    assert [failure["node"] for failure in cluster.failures()] == [server]


@pytest.mark.short
def test_kill_the_replica(cluster, under_load):
    server, replica = cluster.server_node(), cluster.replica_node()
    pid, killed = cluster.pid(server, "enqserver"), cluster.pid(replica, "enqreplicator")
    with under_load("Replica killed"):
        cluster.signal(replica, "enqreplicator", "KILL")
        # The epoch need not rise: restarted quickly, it is refilled before a spare is adopted.
        wait_until(lambda: cluster.pid(replica, "enqreplicator") not in (None, killed),
                   "a new replicator")
        cluster.wait_healthy()
    assert [failure["node"] for failure in cluster.failures()] == [replica]
    assert cluster.pid(server, "enqserver") == pid


@pytest.mark.parametrize("victim", ["server", "replica"])
def test_freeze(cluster, under_load, victim):
    node, program = ((cluster.server_node(), "enqserver") if victim == "server" else
                     (cluster.replica_node(), "enqreplicator"))
    frozen, before = cluster.pid(node, program), epoch(cluster)
    with under_load(f"{victim.capitalize()} frozen"):
        cluster.signal(node, program, "STOP")
        cluster.wait_serving(before)
        wait_until(lambda: cluster.pid(node, program) != frozen, "the frozen daemon to go")
        cluster.wait_healthy()
    assert [failure["node"] for failure in cluster.failures()] == [node]


@pytest.mark.parametrize("victim", ["server", "replica"])
def test_crash_a_node_and_bring_it_back(cluster, under_load, victim):
    node, before = getattr(cluster, f"{victim}_node")(), epoch(cluster)
    with under_load(f"{victim.capitalize()}'s node crashes"):
        cluster.lab("crash", node)
        cluster.wait_serving(before)
        cluster.wait_healthy(cluster.other_nodes(node))
    server = cluster.server_node()
    with under_load("That node comes back"):
        cluster.bring_back()
    assert cluster.server_node() == server


@pytest.mark.parametrize("victim", ["server", "replica"])
def test_partition(cluster, under_load, victim):
    """The clients stay with the side that is not cut off, but that side may lose the fencing."""
    node = getattr(cluster, f"{victim}_node")()
    with under_load(f"{victim.capitalize()}'s node cut off"):
        cluster.lab("cut", node)
        fenced = wait_until(lambda: [each for each in cluster.nodes if not cluster.is_on(each)],
                            "a node to be fenced")
        cluster.lab("heal", node)
        assert fenced == [node] or len(cluster.nodes) == 2
        cluster.wait_healthy(cluster.other_nodes(*fenced))


@pytest.mark.nodes(2)
def test_a_server_killed_on_the_last_node_restarts_there(cluster, under_load):
    last = cluster.server_node()
    cluster.standby(cluster.replica_node())
    cluster.wait_healthy([last])
    before = epoch(cluster)
    with under_load("Server killed on the last node"):
        cluster.signal(last, "enqserver", "KILL")
        cluster.wait_serving(before)
    assert [failure["node"] for failure in cluster.failures()] == [last]


@pytest.mark.nodes(3)
def test_five_quick_restarts_in_place(cluster, under_load):
    server = cluster.server_node()
    with under_load("Server killed five times"):
        for _ in range(5):
            before = epoch(cluster)
            cluster.signal(server, "enqserver", "KILL")
            cluster.wait_serving(before)
            cluster.wait_idle()
    assert cluster.server_node() == server


@pytest.mark.nodes(3)
def test_a_node_without_the_binary_is_passed_over(cluster, under_load):
    server, binary = cluster.server_node(), f"{cluster.prefix}/bin/enqserver"
    before = epoch(cluster)
    cluster.on(server, "mv", binary, f"{binary}.away")
    with under_load("Server killed, its binary missing"):
        cluster.signal(server, "enqserver", "KILL")
        cluster.wait_serving(before)
        cluster.wait_healthy()
    assert cluster.server_node() != server and cluster.is_on(server)
    assert (server, "5") in [(each["node"], each["exitcode"]) for each in cluster.failures()]
    cluster.on(server, "mv", f"{binary}.away", binary)
