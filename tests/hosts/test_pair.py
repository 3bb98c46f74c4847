"""A server, a standby and a replicator under random faults."""

import collections
import os
import random
import time

from load import Load
from network import HUB_ADDRESS

FAULTS = int(os.environ.get("ENQ_HOSTS_FAULTS", "5"))
SEED = int(os.environ.get("ENQ_HOSTS_SEED", "1"))
LONGEST_FAULT_S = 1.0  # Twice the failover timeout, so about half of the faults outlast it.


def kill(lab, host, _other):
    lab.residents[host][0].kill()


def crash(lab, host, _other):
    lab.crash(host)


def stop(lab, host, _other):
    assert lab.residents[host][0].stop() == 0


def freeze(lab, host, _other):
    lab.freeze(host)


def cut_off(lab, host, _other):
    lab.cut_off(host)


def part(lab, host, other):
    lab.network.block((host, other), (other, host))


def mute(lab, host, other):
    lab.network.block((host, other))


def deafen(lab, host, other):
    lab.network.block((other, host))


ENDING = [kill, crash, stop]
PASSING = [freeze, cut_off, part, mute, deafen]


def test_no_lock_is_lost_or_granted_twice(pair):
    dice = random.Random(SEED)
    pair.ctl("bench", "--fill", "2000")
    first = status = pair.settle()
    load = Load(pair)
    counts = collections.Counter()
    replicator_host = list(pair.residents)[-1]
    while counts.total() < FAULTS:
        # Two may overlap, but only one ends a process: enq survives the loss of one copy.
        faults = [dice.choice(ENDING + PASSING), dice.choice(PASSING)][:dice.randint(1, 2)]
        dice.shuffle(faults)
        killed = []
        for fault in faults:
            host = dice.choice([status["host"], replicator_host, *pair.residents])
            other = dice.choice([each for each in [*pair.residents, HUB_ADDRESS] if each != host])
            print(f"{time.strftime('%T')} {fault.__name__} {host} ({other})")
            fault(pair, host, other)
            killed += pair.residents[host] if fault in ENDING else []
            counts[fault.__name__] += 1
            time.sleep(dice.uniform(0, LONGEST_FAULT_S))
        pair.repair(*killed)
        status = pair.settle()
        assert status["table_id"] == first["table_id"]
    print(f"{dict(counts)}; {status['epoch'] - first['epoch']} epochs; {load.finish()}")
