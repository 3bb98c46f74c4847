"""Memory and descriptors stay flat while clients come and go.

    ENQ_SOAK_MINUTES=20 pytest-3 -s tests/scenario/test_soak.py

Two clusters run side by side: a plain one, and one with TLS and I/O threads.
"""

import contextlib
import itertools
import os
import random
import statistics
import time

import pytest

import harness
import raw_client as raw
from raw_client import RawClient
from test_limits import resident_kib

MINUTES = float(os.environ.get("ENQ_SOAK_MINUTES", 0))
VISITS_PER_SECOND = 100
STAYING_CLIENTS = 100
GROWTH_KIB_MAX = 1024
LEASE_S = 5


class Visitors:
    def __init__(self, cluster, secure):
        self.cluster, self.tls = cluster, None
        cluster.use_hosts(1)
        cluster.settings = {"enq/lease": LEASE_S, "enq/failover_timeout": "10s",
                            "enque/server/threadcount": 2 * secure}
        if secure:
            cluster.ctl("setup", "--dir", cluster.folder / "setup")
            folder = cluster.folder / "setup/hosts" / cluster.hosts[0]
            cluster.settings["enq/tls/dir"] = folder
            cluster.ctl_arguments = [f"enq/tls/dir={folder}"]
            self.tls = raw.tls_context(cluster.folder / "setup/clients/app")
        self.daemons = [cluster.server(), cluster.replicator()]
        cluster.wait_serving()
        self.staying, self.random = [], random.Random(1)

    def visit(self, number):
        """Locks under names never used before, and leaves in one of the ways that clients do."""
        client = RawClient(self.cluster.hosts[0], tls=self.tls).greet()
        owner = b"owner-%d" % number
        arguments = [b"%d-%d" % (number, each) for each in range(self.random.randint(1, 30))]
        assert client.call(raw.lock(owner, *arguments), self.random.randrange(64)) == raw.OK
        way = self.random.randrange(6)
        if way == 0:
            assert client.call(raw.GOODBYE) == raw.OK
        elif way == 1:
            client.send(raw.lock(owner, b"wanted", wait_ms=1000))
        elif way == 2:
            client.socket.sendall(b"\x01\xff")
        elif way == 3:
            client.socket.sendall(raw.varint(100000) + bytes(50000))
        elif way == 4:
            client.send(raw.LIST)
        self.staying.append(client)
        if len(self.staying) > STAYING_CLIENTS:
            self.staying.pop(self.random.randrange(STAYING_CLIENTS)).close()


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.pid}/fd"))


def soak(crowds):
    """Returns each daemon's resident memory, second by second."""
    samples = {daemon: [] for crowd in crowds for daemon in crowd.daemons}
    numbers, end = itertools.count(), time.monotonic() + MINUTES * 60
    while (began := time.monotonic()) < end:
        for _, crowd in itertools.product(range(VISITS_PER_SECOND), crowds):
            crowd.visit(next(numbers))
        for daemon, series in samples.items():
            series.append(resident_kib(daemon))
        time.sleep(max(0, began + 1 - time.monotonic()))
    print(f"\n{next(numbers)} clients in {MINUTES} minutes")
    return samples


@pytest.mark.opt_in("ENQ_SOAK_MINUTES")
def test_memory_stays_flat(cluster, tmp_path_factory):
    with contextlib.closing(harness.Cluster(tmp_path_factory.mktemp("secure"))) as secure:
        crowds = [Visitors(cluster, secure=False), Visitors(secure, secure=True)]
        idle = {daemon: descriptors(daemon) for crowd in crowds for daemon in crowd.daemons}
        growths = []
        for daemon, series in soak(crowds).items():
            size = len(series) // 4
            quarters = [statistics.median(series[at * size:][:size]) for at in range(4)]
            print(daemon.log_path.parent.name, daemon, "resident KiB by quarter:", quarters)
            growths.append(quarters[3] - quarters[1])
        assert max(growths) <= GROWTH_KIB_MAX
        for crowd in crowds:
            for client in crowd.staying:
                client.close()
            harness.wait_until(lambda: crowd.cluster.status()["locks"] == 0, "the leases to end")
            assert crowd.cluster.json("verify")["equal"]
        harness.wait_until(lambda: all(descriptors(each) <= idle[each] for each in idle),
                           "the descriptors to be closed")
