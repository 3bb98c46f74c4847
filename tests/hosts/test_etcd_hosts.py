"""Three hosts, each with a server, a replicator and an etcd member."""

import collections
import contextlib
import os
import random

import rounds
from harness import program, run, wait_until
from lab import replica_host
from load import Load
from network import Network

ROUNDS = int(os.environ.get("ENQ_HOSTS_ROUNDS", "0"))
SEED = int(os.environ.get("ENQ_HOSTS_SEED", "1"))


def plan():
    """The arguments of each round."""
    if not ROUNDS:
        return [("crash", "server", False), ("cut_off", "replica", False),
                ("freeze", "server", True)]
    dice = random.Random(SEED)
    return [(dice.choice(rounds.FAULTS), dice.choices(rounds.ROLES, [2, 2, 1])[0],
             dice.random() < 1 / 3, dice.uniform(0, 2)) for _ in range(ROUNDS)]


def test_the_loss_of_any_one_host_needs_no_operator(trio):
    trio.ctl("bench", "--fill", "2000")
    load = Load(trio)
    played = [rounds.play(trio, *arguments) for arguments in plan()]
    counts = collections.Counter(f"{each.fault} {each.role}" for each in played)
    print(f"{dict(counts)}; {sum(each.hits_leader for each in played)} with etcd's leader; "
          f"{load.finish()}")


def server_on(lab, address):
    return lab.servers[lab.hosts.index(address)]


def take_etcd_down(lab):
    lab.etcd.kill()
    return lambda: [member.start() for member in lab.etcd.members.values()]


def delete_the_record(lab):
    record = lab.etcd.record()
    lab.etcd.set_record(None)
    return lambda: lab.etcd.set_record(record)


def restore_an_old_record(lab):
    old = lab.etcd.record()
    lab.ctl("switchover")
    lab.settle()
    record = lab.etcd.record()
    lab.etcd.set_record(old)
    return lambda: lab.etcd.set_record(record)


def check_takeovers_wait(lab, harm, words):
    mend = harm(lab)
    status = wait_until(
        lambda: words in (status := lab.status())["failover_verdict"] and status, repr(words))
    assert status["serving"] and not status["failover_safe"]
    assert lab.grants(timeout_s=10)

    server = server_on(lab, status["host"])
    server.kill()
    assert not lab.grants(timeout_s=1)
    wait_until(lambda: any(words in each["reason"] for each in lab.status()["servers"]), "a reason")
    mend()
    wait_until(lambda: lab.grants(timeout_s=5), "a takeover")
    server.start()
    assert lab.settle()["table_id"] == status["table_id"]


def test_without_a_sound_record_service_goes_on_but_nobody_takes_over(trio):
    load = Load(trio)
    check_takeovers_wait(trio, delete_the_record, "vanished")
    check_takeovers_wait(trio, restore_an_old_record, "gone backwards")
    check_takeovers_wait(trio, take_etcd_down, "unavailable")
    load.finish()


def test_the_replica_shares_the_servers_host_only_while_it_must(trio):
    load = Load(trio)
    home = trio.settle()["host"]
    others = [replicator for address, replicator in zip(trio.hosts, trio.replicators)
              if address != home]
    for replicator in others:
        replicator.kill()
    wait_until(lambda: trio.grants(timeout_s=5), "service")
    assert replica_host(trio.status()) == home
    trio.repair(*others)
    status = trio.settle()
    assert replica_host(status) != status["host"]
    load.finish()


def test_plain_http_beyond_loopback_is_refused(namespaces, tmp_path):
    with contextlib.closing(Network(1)) as network:
        address, = network.hosts
        refusal = run([*network.hub.enter, program("enqserver"), f"enq/state_dir={tmp_path}/state",
                       "enq/arbiter=etcd", f"enq/etcd/endpoints=http://{address}"], expect=2)
    assert "beyond loopback use https" in refusal.stderr
