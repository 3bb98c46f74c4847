"""Owners with a time to live: their rates, their memory, and the end of very many at once."""

import json
import time

import rig
from rig import harness
from rows import PIPELINED, count_text, options, row, seconds_of
from rows.heavy import LONGEST_WAIT_MS, Scene

FEW = 10
LEAST_SHARE = 0.8  # Of the rate with few owners.
RENEWAL_PERIOD_S = 5
STEPS = {"cycle": "Lock or release with a time to live", "renew": "Renewal"}


def work(cluster, step, owners, shape=PIPELINED, seconds=0):
    command = rig.clients_command(cluster, "owners", step, owners, *shape.split("x"), seconds)
    return json.loads(harness.run(command, timeout=rig.LONG_S).stdout)


def fill(cluster, count):
    daemons = {"server": cluster.wait_serving(), "replicator": cluster.replicators[0]}
    before = {name: rig.memory_bytes(daemon) for name, daemon in daemons.items()}
    assert work(cluster, "lock", count)["durable_share"] == 1
    assert cluster.status()["locks"] == count
    sizes = [f"{(rig.memory_bytes(daemon) - before[name]) / count:.0f} bytes in the {name}"
             for name, daemon in daemons.items()]
    return "An owner with a time to live, and its lock", "; ".join(sizes), "", None


def steady_renewals(cluster, count):
    """The server learns an owner's pace from its first two renewals."""
    shares = []
    for _ in range(4):
        start = time.monotonic()
        shares.append(work(cluster, "renew", count)["durable_share"])
        time.sleep(max(start + RENEWAL_PERIOD_S - time.monotonic(), 0))
    later = (shares[2] + shares[3]) / 2
    return (f"Renewals that wait for the disk, if {count_text(count)} owners each renew every "
            f"{RENEWAL_PERIOD_S} s", f"The first {shares[0]:.0%}, the second {shares[1]:.0%}, "
            f"later ones {later:.1%}", "1% of later ones", later <= 0.01)


def rates(clusters, step, shape):
    def run(count):
        if step == "renew":  # Or the run would see only the renewals after a long pause.
            work(clusters[count], step, count)
        return work(clusters[count], step, count, shape, options.seconds)

    few, many = rig.interleave({count: lambda count=count: run(count) for count in clusters},
                               options.rounds).values()
    rate, base = many["per_second"], few["per_second"]
    return (f"{STEPS[step]}, {count_text(options.small)} such owners held, {shape}",
            f"{rate:,.0f} a second, {rate / base:.0%} of {base:,.0f} with {FEW} held; "
            f"{many['durable_share']:.0%} wait for the disk",
            f"{LEAST_SHARE:.0%}", rate >= LEAST_SHARE * base)


def expiry(cluster, count):
    delay_s = 3 + 3 * seconds_of(lambda: work(cluster, "end", count, seconds=rig.LONG_S))
    end = time.monotonic() + delay_s
    work(cluster, "end", count, seconds=delay_s)
    time.sleep(max(end - 0.2 - time.monotonic(), 0))
    assert cluster.status()["locks"] == count
    wait_ms = rig.longest_wait_ms(cluster, lambda: Scene(cluster, count).wait_for(locks=0))
    return (f"{count_text(count)} owners end at the same moment",
            f"All are gone after {time.monotonic() - end:.1f} s; another client's longest wait "
            f"is {wait_ms:.1f} ms", f"{LONGEST_WAIT_MS} ms", wait_ms < LONGEST_WAIT_MS)


@row
def time_to_live():
    with rig.pair(rig.ROOMY) as few, rig.pair(rig.ROOMY) as many:
        work(few, "lock", FEW)
        yield fill(many, options.small)
        yield steady_renewals(many, options.small)
        for step in STEPS:
            for shape in "64x1", PIPELINED:
                yield rates({FEW: few, options.small: many}, step, shape)
        yield expiry(many, options.small)
