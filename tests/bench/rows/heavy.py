"""How a heavy request is measured: what it does to the cluster, and to another client."""

import contextlib
import itertools
import pathlib
import signal
import time

import rig
from rig import bulk_client, harness
from rows import count_text, cpu_seconds, name_of, options

LONGEST_WAIT_MS = 10
HEAVY_ROWS = {}


class Unfinished(Exception):
    """The request failed or took too long, so its cluster is of no more use."""


def heavy_row(key_length):
    """A function of a Scene, whose table has keys of this length, each with an owner of its own.

    With None, the table is empty. Rows share a Scene, so each leaves the table as it found it.
    """
    def register(function):
        HEAVY_ROWS[name_of(function)] = key_length, function
        return function
    return register


def give_up(*_):
    raise TimeoutError(f"not done after {options.patience:g} s")


@contextlib.contextmanager
def limited_time():
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, options.patience)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def wait_until_idle(server):
    """Work may go on after the reply. Returns for how many seconds it did."""
    step_s = 0.05
    for steps in itertools.count():
        before = cpu_seconds(server)
        time.sleep(step_s)
        if cpu_seconds(server) - before < step_s / 4:
            return steps * step_s


class Scene:
    """A pair, and the number of rows that its heavy requests meet."""

    def __init__(self, cluster, size):
        self.cluster, self.size = cluster, size
        self.server = cluster.wait_serving()

    def fill(self, key_length, count=None, **more):
        rig.fill(self.cluster, count or self.size, "--name", bulk_client.NAME,
                 "--argument", "?" * key_length, per_owner=1, **more)

    def ctl(self, *arguments, **more):
        return self.cluster.json("--timeout", rig.LONG_S, *arguments, timeout=rig.LONG_S, **more)

    def session(self):
        client = bulk_client.session(self.server)
        client.socket.settimeout(rig.LONG_S)
        return client

    def wait_for(self, **wanted):
        """Until the server serves, and its status has these values. It ignores the probe's lock."""
        def is_reached():
            status = self.cluster.status()
            return status["serving"] and all(
                0 <= status[key] - value <= (key == "locks") for key, value in wanted.items())

        harness.wait_until(is_reached, wanted, rig.LONG_S)

    def epoch(self):
        return max(self.cluster.status(host).get("epoch") or 0 for host in self.cluster.hosts)

    def measure(self, what, action):
        """Prints a row. If `action` returns a string, that is a remark for the row."""
        for process in self.cluster.processes:
            if process.running:
                wait_until_idle(process)
        epoch, resident = self.epoch(), rig.memory_bytes(self.server)
        pathlib.Path(f"/proc/{self.server.pid}/clear_refs").write_text("5")  # Resets the peak.
        problem = None
        with rig.clients(self.cluster, "probe") as probe:
            start = time.monotonic()
            try:
                with limited_time():
                    remark = action()
                    seconds = time.monotonic() - start + wait_until_idle(self.server)
            except (AssertionError, OSError) as error:
                seconds = time.monotonic() - start
                problem = remark = f"failed: {error}".splitlines()[0][-100:]
        failovers = self.epoch() - epoch
        wait_ms = probe.report["longest_us"] / 1000 if probe.report else float("inf")
        growth = "" if not self.server.running else (
            f"{max(rig.memory_bytes(self.server, 'VmHWM') - resident, 0) / rig.MIB:.0f} MiB")
        is_met = not problem and failovers == 0 and wait_ms < LONGEST_WAIT_MS
        print(rig.table_row([what + (f" ({remark})" if isinstance(remark, str) else ""),
                             count_text(self.size), f"{seconds:.2f} s", str(failovers), growth,
                             f"{wait_ms:.1f} ms", "met" if is_met else "missed"]), flush=True)
        if problem or failovers:
            raise Unfinished


def run_in_one_scene(functions, key_length, size):
    """Takes functions from the list, until it is empty or the cluster is spoilt."""
    with rig.pair(rig.ROOMY) as cluster, contextlib.suppress(Unfinished):
        scene = Scene(cluster, size)
        if key_length:
            scene.fill(key_length)
        while functions:
            functions.pop(0)(scene)


def print_heavy_rows(names):
    rig.print_table_head("Heavy request", "Rows", "Takes", "Failovers", "Server's peak grows by",
                         "Longest wait", f"No failover, under {LONGEST_WAIT_MS} ms")
    for size in dict.fromkeys([options.small, options.large]):
        by_key_length = {}
        for key_length, function in map(HEAVY_ROWS.get, names):
            by_key_length.setdefault(key_length, []).append(function)
        for key_length, functions in by_key_length.items():
            while functions:
                run_in_one_scene(functions, key_length, size)


@heavy_row(None)
def baseline(scene):
    scene.measure("Nothing: the machine's own noise", lambda: time.sleep(3))
