"""The rows of tests/bench/workloads, one module a topic, and what they share."""

import argparse
import pathlib
import statistics
import subprocess
import time

import rig
from rig import harness

PIPELINED = "16x64"
ROWS = {}
options = argparse.Namespace()  # The command line.


def name_of(function):
    return function.__name__.replace("_", "-")


def row(function):
    """A row yields (what, measured, target or "", whether the target is met or None)."""
    ROWS[name_of(function)] = function
    return function


def count_text(count):
    return f"{count // rig.MILLION} million" if count % rig.MILLION == 0 else f"{count:,}"


def cpu_seconds(process, threads="*"):
    files = pathlib.Path(f"/proc/{process.pid}/task").glob(f"{threads}/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def seconds_of(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def median_seconds(action, times):
    return statistics.median(seconds_of(action) for _ in range(times))


def to_nowhere(cluster, *arguments):
    assert harness.spawn(cluster.ctl_command(*arguments), stdout=subprocess.DEVNULL).wait() == 0


def rates(runs, shape):
    """Interleaves benchmarks, each given as (cluster, option, ...). Returns their rates."""
    medians = rig.interleave({
        index: lambda run=run: rig.bench(run[0], shape, options.seconds, *run[1:])
        for index, run in enumerate(runs)}, options.rounds)
    return [result["ops_per_second"] for result in medians.values()]


def share(what, plain, other, least, shapes=("64x1", PIPELINED)):
    for shape in shapes:
        base, rate = rates([plain, other], shape)
        yield (f"{what}, {shape}", f"{rate:,.0f} a second, {rate / base:.0%} of {base:,.0f}",
               f"{least:.0%}", rate >= least * base)
