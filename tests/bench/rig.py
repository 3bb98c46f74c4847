"""What the benchmarks share: a release build, clusters, Valkey, and interleaved medians."""

import contextlib
import json
import os
import pathlib
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILDS_ITSELF = "ENQ_BUILD" not in os.environ
os.environ.setdefault("ENQ_BUILD", str(ROOT / "build-release"))
sys.path.insert(0, str(ROOT / "tests/scenario"))

import bulk_client  # noqa: E402, F401
import harness  # noqa: E402
import raw_client  # noqa: E402, F401

TARGETS = ["deploy/enqctl/enqctl", "enqserver/daemon/enqserver", "replicator/daemon/enqreplicator",
           "proto/libenq/enq:shared_library", "tests/bench/enq-clients",
           "tests/bench/enq-yardstick"]
VALKEY_PORT = 6379
VALKEY_SYNCS = ["--appendonly", "yes", "--appendfsync", "always"]
RELAY_PORT = 7000
LONG_S = 600
MILLION = 1_000_000
MIB = 1 << 20
ROOMY = {"enque/table_size": 8192 * 1024, "enq/quota_percent": 100}
SEED = 1  # Of the keys and owners, for every system.

signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up then, too.


def build():
    """A release build, unless ENQ_BUILD names a finished one."""
    if not BUILDS_ITSELF:
        return
    if not (harness.BUILD / "build.ninja").exists():
        subprocess.run(["meson", "setup", harness.BUILD, ROOT], check=True, stdout=sys.stderr)
    subprocess.run(["meson", "compile", "-C", harness.BUILD, *TARGETS], check=True,
                   stdout=sys.stderr)


@contextlib.contextmanager
def cluster(parent=None):
    """A harness.Cluster with nothing started, whose files are in a new folder under `parent`."""
    with tempfile.TemporaryDirectory(prefix="enq-bench-", dir=parent) as folder:
        made = harness.Cluster(pathlib.Path(folder))
        try:
            yield made
        finally:
            for process in made.processes:  # A clean stop would only save the tables.
                if process.running:
                    process.kill()
            problems = made.close()
        assert not problems, problems


@contextlib.contextmanager
def pair(settings=()):
    """A cluster with a server, a standby and a replicator, on default settings."""
    with cluster() as made:
        made.start_pair(settings)
        yield made


@contextlib.contextmanager
def without_standby(settings=()):
    with cluster() as made:
        made.start_pair(settings)[1].stop()
        yield made


def use_tls(made):
    """Makes certificates for start() and enqctl. Returns the folder of one for other clients."""
    root = made.folder / "setup"
    harness.run([harness.program("enqctl"), "setup", "--dir", root, *made.hosts])
    made.ctl_arguments = [f"pf={root}/operators/admin/enq.pfl"]
    return root / "operators/admin"


def start(made):
    """Starts a pair, or the store if there is one host. It uses TLS after use_tls()."""
    def settings(host):
        folder = made.folder / "setup/hosts" / host
        return {"pf": folder / "enq.pfl"} if folder.exists() else {}

    if len(made.hosts) == 1:
        made.server({**settings(made.hosts[0]), "enq/replication": "store"})
    else:
        for host in made.hosts:
            made.server(settings(host))
        made.replicator(settings(made.hosts[0]))
    made.wait_serving(standbys=len(made.hosts) - 1)


def fill(made, count, *options, keys="scattered", per_owner=4, expect=0):
    """Leaves the locks that `enqctl bench` would hold. Filling once spares each run that time."""
    shape = [] if "--argument" in options else ["--keys", keys]
    return made.json("bench", "--fill", count, "--per-owner", per_owner, *shape, *options,
                     timeout=LONG_S, expect=expect)


def bench(made, shape, seconds, *options):
    """Measures with the table as it is."""
    connections, depth = shape.split("x")
    return made.json("bench", "--connections", connections, "--depth", depth, "--held", 0,
                     "--seconds", seconds, *options, timeout=LONG_S)


def memory_bytes(process, field="VmRSS"):
    status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def clients_command(made, kind, *numbers, tls=None):
    """The argv of an enq-clients. `tls` is a folder with a certificate."""
    return [harness.program("tests/bench/enq-clients"), made.host_list, tls or "-", kind, *numbers]


def finish(child):
    """Ends an enq-clients, and returns its report. None if it has failed or ended before."""
    if child.poll() is not None:
        return None
    child.send_signal(signal.SIGINT)
    return json.loads(child.communicate(timeout=LONG_S)[0] or "null")


@contextlib.contextmanager
def clients(made, kind, *numbers):
    """An enq-clients that is ready, and ends with the block. Then `report` has what it printed."""
    with harness.spawn(clients_command(made, kind, *numbers), stdout=subprocess.PIPE,
                       text=True) as child:
        try:
            assert child.stdout.readline() == "ready\n", f"enq-clients {kind} failed"
            yield child
            child.report = finish(child)
        finally:
            child.kill()


def longest_wait_ms(made, action):
    """The slowest reply that one other client gets while `action` runs."""
    with clients(made, "probe") as probe:
        action()
    return probe.report["longest_us"] / 1000


def failover_gap_ms(made, fault):
    """Does `fault(primary)` to a settled pair, and leaves it with a standby again."""
    primary = made.wait_serving(standbys=1)
    time.sleep(1 + made.status()["locks"] / MILLION)  # For the standby to catch up.
    epoch = made.status()["epoch"]
    # The probe ends only after an answer, so nothing else needs to run during the gap.
    gap_ms = longest_wait_ms(made, lambda: (fault(primary), time.sleep(0.1)))
    if primary.running:
        primary.thaw()
    else:
        primary.start()
    made.wait_serving(above_epoch=epoch, standbys=1)
    return gap_ms


def interleave(runs, rounds):
    """Runs each in turn, `rounds` times and in rotating order. Returns the medians by name."""
    names = list(runs)
    results = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(runs[name]())
    return {name: {key: statistics.median(result[key] for result in results[name])
                   for key in results[name][0]} for name in names}


def verdict(target, is_met):
    return f"{target}: {'met' if is_met else 'missed'}" if target else ""


def find_valkey():
    """valkey-server from PATH, or else conda-forge's, installed into the build directory."""
    prefix = harness.BUILD / "valkey"
    found = shutil.which("valkey-server") or shutil.which("valkey-server", path=prefix / "bin")
    if found:
        return found
    if not shutil.which("micromamba"):
        sys.exit("This needs valkey-server 9 on PATH, or micromamba to install it.")
    print(f"Installing conda-forge's valkey-server in {prefix}", file=sys.stderr)
    subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                    "--override-channels", "--channel", "conda-forge", "valkey-server>=9"],
                   check=True, stdout=sys.stderr)
    return prefix / "bin/valkey-server"


class Valkey:
    """One valkey-server without persistence, on an address of the cluster."""

    def __init__(self, made, number, *options):
        self.address = made.address(number)
        folder = made.folder / f"valkey{number}"
        folder.mkdir()
        self.process = made.background(folder.name, [
            find_valkey(), "--bind", self.address, "--port", VALKEY_PORT, "--dir", folder,
            "--protected-mode", "no", "--save", "", "--repl-diskless-sync-delay", "0", *options])
        self.process.wait_for_log("Ready to accept connections")

    def ask(self, command):
        with socket.create_connection((self.address, VALKEY_PORT)) as link:
            link.sendall(f"{command}\r\nQUIT\r\n".encode())
            answer = link.makefile().read()
        assert not answer.startswith("-"), answer
        return answer

    def info(self, field):
        return self.ask("INFO everything").partition(f"\n{field}:")[2].partition("\n")[0]

    def follow(self, primary):
        self.ask(f"REPLICAOF {primary.address} {VALKEY_PORT}")


def valkey_pair(made, *options):
    """A Valkey with one replica that is in sync. Returns the primary."""
    primary = Valkey(made, 10, *options)
    Valkey(made, 11, *options).follow(primary)
    harness.wait_until(lambda: "state=online" in primary.info("slave0"), "Valkey's replica")
    return primary


def yardstick(command, address, port, keys, *numbers):
    return harness.run([harness.program("tests/bench/enq-yardstick"), command, address, port, keys,
                        SEED, *numbers], timeout=LONG_S).stdout


def machine():
    cpuinfo = pathlib.Path("/proc/cpuinfo").read_text()
    model = cpuinfo.partition("model name")[2].partition("\n")[0].strip(":\t ")
    return f"{len(os.sched_getaffinity(0))} cores, {model or os.uname().machine}"


def table_row(cells):
    return "| " + " | ".join(cells) + " |"


def print_table_head(*cells):
    print(table_row(cells) + "\n" + "|---" * len(cells) + "|", flush=True)
