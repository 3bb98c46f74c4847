"""A planned reboot of one host, by the runbook's entry."""

import dataclasses
import signal
import time

from harness import wait_until
from lab import replica_host
from load import now_ms
from test_runbook import Entry

# The units give the first. Other service managers may give any.
ORDERS = ["server first", "replicator first", "together"]


@dataclasses.dataclass
class Reboot:
    role: str
    order: str
    start_ms: float
    end_ms: float


def each_host_twice(lab):
    """In turn, a pair's hosts would each be the primary's. One that has just come back is not."""
    return [address for address in lab.hosts for _ in range(2)]


def shut_down(lab, address, order):
    *others, server, replicator = lab.residents[address]
    daemons = [replicator, server] if order == "replicator first" else [server, replicator]
    for daemon in daemons:
        daemon.signal(signal.SIGTERM)
        if order != "together":
            daemon.wait()
    assert [daemon.wait() for daemon in daemons] == [0, 0]
    for process in others:
        process.stop()
    lab.network.isolate(address)


def is_whole(lab):
    status = lab.status()
    warmths = [each["warmth"] for each in status.get("standby_list", [])]
    return lab.is_ready_for_a_fault(status) and set(warmths) == {"warm"} and status


def play(lab, address, order, down_s):
    before = wait_until(lambda: is_whole(lab), "warm standbys, and copies that are apart")
    role = {before["host"]: "primary", replica_host(before): "replica"}.get(address, "spare")
    with Entry(lab, "Reboot a host") as entry:
        entry.shows("Failover  safe", "spare +in_sync", " warm ")
        assert entry.commands.pop(0) == ["systemctl", "reboot"]
        start_ms = now_ms()
        shut_down(lab, address, order)
        assert lab.grants(timeout_s=10), "no service while the host is away"
        time.sleep(down_s)
        if len(lab.hosts) == 2:
            entry.shows("NOT SAFE: no standby is waiting", "both copies are on one host")
        else:
            entry.shows("Service   serving", "unreachable")
        lab.repair(*lab.residents[address])
        after = wait_until(lambda: is_whole(lab), "the host to be back, and the copies to part")
        end_ms = now_ms()
        entry.shows("Failover  safe")
        entry.shows("are equal")
    assert after["table_id"] == before["table_id"]
    return Reboot(role, order, start_ms, end_ms)
