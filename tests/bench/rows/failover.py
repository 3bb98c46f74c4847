"""What replication and failover cost."""

import json
import statistics
import time

import rig
from rig import harness
from rows import count_text, options, row, seconds_of, share

FAILOVER_TIMEOUT_MS = 500  # The default.


@row
def sync():
    with rig.pair() as cluster:
        rig.fill(cluster, options.small)
        primary = rig.Valkey(cluster, 10, "--enable-debug-command", "yes")
        primary.ask(f"DEBUG POPULATE {options.small} {'k' * 13} 24")
        numbers = iter(range(11, 250))

        def refill_enq():
            cluster.replicators[0].kill()
            return {"s": seconds_of(lambda: (cluster.replicators[0].start(),
                                             cluster.ctl("release", "--owner", "nobody")))}

        def refill_valkey():
            replica = rig.Valkey(cluster, next(numbers))
            start = time.monotonic()
            replica.follow(primary)
            while "Finished with success" not in replica.process.log():
                time.sleep(0.005)
            seconds = time.monotonic() - start
            replica.process.kill()
            return {"s": seconds}

        medians = rig.interleave({"enq": refill_enq, "valkey": refill_valkey}, options.rounds)
        enq, valkey = medians["enq"]["s"], medians["valkey"]["s"]
        yield (f"Full sync of {count_text(options.small)} locks",
               f"{enq:.2f} s; Valkey {valkey:.2f} s",
               "half of Valkey's", enq <= valkey / 2)


@row
def gaps():
    def drill():
        verdict = harness.run([harness.program("enqctl"), "--json", "drill", "--local",
                               "--locks", 100_000, "--settle", 0.3])
        return {fault["name"]: fault["gap_ms"] for fault in json.loads(verdict.stdout)["faults"]}

    targets_ms = {"Kill the server": 100, "Freeze the server": 650, "Move the replica": 50}
    for name, gap_ms in rig.interleave({"drill": drill}, options.rounds)["drill"].items():
        target_ms = targets_ms.get(" ".join(name.split()[:3]))
        yield (f"Gap at 100,000 locks: {name}", f"{gap_ms:.0f} ms",
               f"{target_ms} ms" if target_ms else "", target_ms and gap_ms <= target_ms)


def gap(what, count, fault, target_ms):
    with rig.pair(rig.ROOMY) as cluster:
        rig.fill(cluster, count)
        gap_ms = statistics.median(rig.failover_gap_ms(cluster, lambda each: fault(cluster, each))
                                   for _ in range(options.rounds))
        assert cluster.status()["locks"] == count
        yield (f"Gap at {count_text(count)} locks: {what}", f"{gap_ms:.0f} ms", f"{target_ms} ms",
               gap_ms <= target_ms)


@row
def gap_kill():
    return gap("Kill the server (SIGKILL)", options.small, lambda _, primary: primary.kill(), 30)


@row
def gap_freeze():
    return gap("Freeze the server (SIGSTOP)", options.small, lambda _, primary: primary.freeze(),
               FAILOVER_TIMEOUT_MS + 30)


@row
def gap_switchover():
    return gap("Switch over", options.large,
               lambda cluster, _: cluster.ctl("--timeout", 50, "switchover"), 10)


@row
def standby():
    with rig.without_standby() as alone, rig.pair() as paired:
        for cluster in alone, paired:
            rig.fill(cluster, options.small)
        yield from share("With a standby running", [alone], [paired], 0.75)
