"""Names and addresses as networks have them: late, several, moved, hanging, proxied, and IPv6."""

import contextlib
import itertools
import json
import os
import select
import socket
import socketserver
import sys
import threading
import urllib.request

import pytest

from harness import CLIENT_PORT, program, run, wait_until
from names import Names, thread_count


@pytest.fixture
def names(cluster):
    """What the clients know. They cannot resolve the names that the servers have for themselves."""
    return Names(cluster.folder / "client-names")


@pytest.fixture
def pair(cluster):
    """Returns the primary and the standby. Each has an address that refuses before its own."""
    own = Names(cluster.folder / "server-names", alpha=f"{cluster.address(7)} {cluster.hosts[0]}",
                beta=f"{cluster.address(8)} {cluster.hosts[1]}")
    cluster.settings["enq/serverhost"] = "alpha,beta"
    servers = [cluster.server(wrapper=own.wrapper), cluster.server(wrapper=own.wrapper)]
    cluster.replicator(wrapper=own.wrapper)
    primary = cluster.wait_serving(standbys=1)
    return primary, servers[servers[0] is primary]


def command(cluster, names, *arguments, host="enq"):
    return [*names.wrapper, *cluster.ctl_command(*arguments, host=host)]


def locks(cluster, names):
    """Not cluster.locks, which would ask this machine's name server for the hosts it learns."""
    listed = run(command(cluster, names, "--json", "list", host=cluster.host_list))
    return json.loads(listed.stdout)["locks"]


def hold_lock(cluster, names, host="enq"):
    """The process ends with 0 after let_go, unless it has lost its lock."""
    wait = f"until [ -e {cluster.folder}/let-go ]; do sleep 0.05; done"
    return cluster.background("holder", command(cluster, names, "run", "--lease", "5", "JOB", "1",
                                                "--", "sh", "-c", wait, host=host))


def let_go(cluster, names, holder):
    (cluster.folder / "let-go").touch()
    assert holder.wait() == 0
    assert locks(cluster, names) == []


def expect_to_find_the_primary(cluster, names, host):
    def ctl(*arguments):
        return json.loads(run(command(cluster, names, "--json", *arguments, host=host)).stdout)

    holder = hold_lock(cluster, names, host)
    wait_until(lambda: locks(cluster, names), "the lock")
    for _ in cluster.servers:
        cluster.wait_serving(standbys=1)
        assert ctl("status")["serving"]
        assert len(ctl("list")["locks"]) == 1
        ctl("switchover")
    let_go(cluster, names, holder)


def test_every_address_of_a_name_is_tried(cluster, names, pair):
    names.set(enq=f"{pair[1].address} {pair[0].address}")
    expect_to_find_the_primary(cluster, names, "enq")


class Balancing(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(self.server.pick()) as far:
            other = {self.request: far, far: self.request}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                other[end].sendall(data)


def test_the_primary_is_found_through_a_load_balancer(cluster, names, pair):
    turns = itertools.cycle([pair[1], pair[1], pair[0], pair[1], pair[0], pair[0]])
    with socketserver.ThreadingTCPServer((cluster.address(9), CLIENT_PORT), Balancing) as balancer:
        balancer.daemon_threads = True
        balancer.pick = lambda: (next(turns).address, CLIENT_PORT)
        threading.Thread(target=balancer.serve_forever, args=[0.05], daemon=True).start()
        expect_to_find_the_primary(cluster, names, cluster.address(9))
        balancer.shutdown()


def test_addresses_that_drop_every_packet_are_passed_over(cluster, names):
    server = cluster.start_store()
    holes = [cluster.address(number) for number in (2, 3, 4)]
    with contextlib.ExitStack() as sockets:
        for hole in holes:  # The kernel ignores connections while the backlog is full.
            sockets.enter_context(socket.create_server((hole, CLIENT_PORT), backlog=0))
            sockets.enter_context(socket.create_connection((hole, CLIENT_PORT)))
        names.set(enq=" ".join([*holes, server.address]))
        run(command(cluster, names, "--timeout", "6", "status"))


def test_a_name_that_moves_is_followed_with_no_lock_lost(cluster, names, pair):
    primary, standby = pair
    names.set(enq=primary.address)
    holder = hold_lock(cluster, names)
    wait_until(lambda: locks(cluster, names), "the lock")
    primary.freeze()
    wait_until(lambda: cluster.status(standby)["serving"], "the failover")
    names.set(enq=standby.address)
    connections = ["ss", "-Htn", "state", "established", "dst", f"{standby.address}:{CLIENT_PORT}"]
    wait_until(lambda: run(connections).stdout, "the client to follow")
    let_go(cluster, names, holder)


def test_everything_waits_for_a_name_that_is_not_known_yet(cluster, names):
    cluster.use_hosts(1)
    cluster.settings["enq/serverhost"] = "enq"
    server = cluster.server({"enq/listen": "enq"}, wrapper=names.wrapper)
    replicator = cluster.replicator(wrapper=names.wrapper)
    web = cluster.background("web", command(cluster, names, "web", "--listen", "enq:0"))
    client = cluster.background("client", command(cluster, names, "--timeout", "30", "lock", "VBAK",
                                                  "1", "--owner", "ann"))
    for process in server, replicator, web:
        process.wait_for_log("the name is not known")
    gave_up = run(command(cluster, names, "--timeout", "0.3", "run", "A", "1", "--", "true"),
                  expect=None)
    assert "enq:3200: the name is not known" in gave_up.stderr
    assert client.running
    names.set(enq=cluster.hosts[0])
    assert client.wait() == 0
    web.wait_for_log("serving http")


def test_a_resolver_that_hangs_costs_one_thread_a_name_and_holds_nothing_up(cluster, names):
    cluster.use_hosts(1)
    names.hang()
    hosts = f"a,b,c,d,e,{cluster.host_list}"
    cluster.server()
    replicator = cluster.replicator(wrapper=names.wrapper)
    cluster.wait_serving()
    replicator.settings["enq/serverhost"] = hosts
    replicator.restart().wait_for_log("no link to e port 3300: the name server has not answered")
    run(command(cluster, names, "lock", "VBAK", "1", "--owner", "ann", host=hosts))

    # Each of its answers comes from new clients.
    web = cluster.background("web", command(cluster, names, "--timeout", "0.01", "web", "--listen",
                                            f"{cluster.address(9)}:0", "--expose", "metrics"))
    url = web.wait_for_log(r"serving (\S+)")[1] + "metrics"
    for _ in range(20):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
    wait_until(lambda: thread_count(web) < 6, "few threads")
    assert web.stop() == replicator.stop() == 0


def test_a_cluster_from_setup_works_with_names_that_have_only_ipv6_addresses(cluster, names):
    names.set(alpha="fd00::1")
    network = cluster.background("network", [*names.wrapper, "unshare", "--net", "sh", "-ec", """
        ip link set lo up
        ip address add fd00::1/128 dev lo nodad
        echo 1 >/proc/sys/net/ipv6/bindv6only
        echo ready; exec sleep 300"""])
    network.wait_for_log("ready")
    enter = ["nsenter", "--target", network.pid, "--mount", "--net",
             *(["--user", "--preserve-credentials"] if os.geteuid() else [])]
    site = cluster.folder / "site"
    run([program("enqctl"), "setup", "--dir", site, "alpha", "enq/replication=tcp"])
    cluster.settings.update({"pf": site / "hosts/alpha/enq.pfl", "enq/serverhost": None})
    cluster.server({"enq/listen": None}, wrapper=enter)
    cluster.replicator(wrapper=enter)
    ctl = [*enter, program("enqctl"), f"pf={site}/operators/admin/enq.pfl"]
    run([*ctl, "lock", "VBAK", "1", "--owner", "ann"])
    run([*ctl, "-H", "127.0.0.1", "status"])  # As the agents ask.
    cluster.background("web", [*ctl, "web", "--listen", "[::]:8032", "--expose", "metrics"]) \
        .wait_for_log("serving")
    for host in "alpha", "127.0.0.1":
        run([*enter, sys.executable, "-c",
             f"import socket; socket.create_connection(('{host}', 8032))"])
