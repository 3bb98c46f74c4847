"""What TLS, threads, the store and enqctl cost."""

import subprocess
import time

import rig
from rows import (PIPELINED, count_text, cpu_seconds, median_seconds, options, rates, row,
                  seconds_of, share, to_nowhere)


@row
def tls():
    with rig.pair() as plain, rig.cluster() as secured:
        rig.use_tls(secured)
        rig.start(secured)
        yield from share("TLS on every link", [plain], [secured], 0.7, ["1x1", "64x1", PIPELINED])


@row
def idle():
    with rig.pair() as cluster:
        before = sum(map(cpu_seconds, cluster.processes))
        elapsed = seconds_of(lambda: time.sleep(5))
        used = (sum(map(cpu_seconds, cluster.processes)) - before) / elapsed
        yield "An idle server, standby and replicator", f"{used:.2%} of a core", "1%", used < 0.01


@row
def threads():
    for count in 0, 2:
        with rig.pair({"enque/server/threadcount": count}) as cluster:
            server = cluster.wait_serving()
            for shape in "64x1", PIPELINED:
                before = cpu_seconds(server, threads=server.pid)
                result = rig.bench(cluster, shape, 2 * options.seconds)
                used_us = (cpu_seconds(server, threads=server.pid) - before) * 1e6
                yield (f"The table thread's CPU time with {count} I/O threads, {shape}",
                       f"{used_us / result['operations']:.2f} µs an operation, at "
                       f"{result['ops_per_second']:,} a second", "", None)


@row
def handoff():
    with rig.pair() as cluster:
        result = cluster.json("bench", "--handoff", "--seconds", 2 * options.seconds)
        yield ("From a release to the waiter's grant",
               f"{result['p50_us']} µs; a round trip {result['round_trip_p50_us']} µs",
               "2 round trips", result["ratio"] <= 2)


@row
def store():
    for where, parent in ("disk", "/var/tmp"), ("tmpfs", "/dev/shm"):
        with rig.cluster(parent) as cluster:
            cluster.start_store()
            for shape in "1x1", "64x1", PIPELINED:
                yield (f"The store on {where} ({parent}), {shape}",
                       f"{rates([[cluster]], shape)[0]:,.0f} a second", "", None)


@row
def lock():
    with rig.pair() as cluster:
        command = cluster.ctl_command("lock", "BENCH", "1", "--owner", "a")
        seconds = median_seconds(
            lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), 200)
        yield "`enqctl lock`, from start to exit", f"{seconds * 1000:.1f} ms", "", None


@row
def listing():
    with rig.pair() as cluster:
        rig.fill(cluster, options.small)
        for command in "list", "list --json", "list --csv":
            seconds = median_seconds(lambda: to_nowhere(cluster, *command.split()), options.rounds)
            yield (f"`enqctl {command}` of {count_text(options.small)} rows", f"{seconds:.2f} s",
                   "", None)
