"""One round with etcd: a host fails, service resumes without it, and it comes back."""

import dataclasses
import time

from harness import wait_until
from lab import replica_host
from load import now_ms

FAULTS = ["crash", "freeze", "cut_off"]
ROLES = ["server", "replica", "spare"]


@dataclasses.dataclass
class Round:
    fault: str
    role: str
    hits_leader: bool
    start_ms: float
    repaired_ms: float


def play(lab, fault, role, hit_leader, down_s=0):
    status = lab.settle()
    host = {"server": status["host"], "replica": replica_host(status)}
    host["spare"], = set(lab.hosts) - set(host.values())
    victim = host[role]
    if (lab.etcd.wait_healthy() == victim) != hit_leader:
        lab.etcd.move_leader(victim if hit_leader else min(set(lab.hosts) - {victim}))
    print(f"{time.strftime('%T')} {fault} {victim}: the {role}{', the leader' * hit_leader}")

    start_ms = now_ms()
    getattr(lab, fault)(victim)
    time.sleep(down_s)
    wait_until(lambda: lab.grants(timeout_s=5), f"service without {victim}")
    played = Round(fault, role, hit_leader, start_ms, now_ms())
    lab.repair(*(lab.residents[victim] if fault == "crash" else []))
    assert lab.settle()["table_id"] == status["table_id"]
    return played
