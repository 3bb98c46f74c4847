"""Real enq processes for tests, on loopback addresses that no other test uses.

    def test_locks_survive(cluster):
        primary, standby, replicator = cluster.start_pair()
        cluster.ctl("lock", "VBAK", "1", "--owner", "a")
        primary.kill()
        assert cluster.wait_serving() is standby
"""

import concurrent.futures
import json
import os
import pathlib
import random
import re
import signal
import socket
import subprocess
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("ENQ_BUILD", ROOT / "build")).resolve()
CLIENT_PORT = 3200
REPLICATOR_PORT = 3300
PATIENCE_S = 30
# KEY=VALUE words for every daemon, to run all scenarios in another configuration.
EXTRA_SETTINGS = os.environ.get("ENQ_TEST_SETTINGS", "").split()

PROGRAM_FOLDERS = ["enqserver", "enqserver/daemon", "replicator", "replicator/daemon",
                   "deploy/enqctl", "deploy/enqctl/inspect", "bin"]
CRASH_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|runtime error:|assertion failed: ")
CRASH_SIGNALS = {signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE,
                 signal.SIGPIPE}

# A child's death signal follows the thread that started it, so one lasting thread starts them all.
SPAWNER = concurrent.futures.ThreadPoolExecutor(max_workers=1)


# A shell's background job ignores SIGINT, and would pass that on to every program under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


def program(name):
    """The path of a built program, by its name or by its path in the build directory."""
    for folder in PROGRAM_FOLDERS + ["."]:
        if (BUILD / folder / name).is_file():
            return BUILD / folder / name
    raise FileNotFoundError(f"{name} is not built in {BUILD}; ENQ_BUILD names the build directory")


def is_sanitized():
    return bool(re.search(rb"__[at]san_init", program("enqserver").read_bytes()))


def wait_until(condition, what="the condition", timeout=PATIENCE_S):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def spawn(argv, **options):
    """subprocess.Popen, for a child that cannot outlive the test run."""
    argv = ["setpriv", "--pdeathsig", "KILL", "--", *map(str, argv)]
    options.setdefault("stdin", subprocess.DEVNULL)
    return SPAWNER.submit(subprocess.Popen, argv, **options).result()


def crashed(returncode, output):
    return (returncode is not None and -returncode in CRASH_SIGNALS) or CRASH_REPORT.search(output)


def run(argv, expect=0, input=None, timeout=2 * PATIENCE_S, **options):
    """Runs a program to its end. `expect` is its exit status, a tuple of them, or None for any."""
    with spawn(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
               encoding="utf-8", errors="surrogateescape", **options) as child:
        try:
            stdout, stderr = child.communicate(input, timeout)
        finally:
            child.kill()
    story = f"{' '.join(map(str, argv))} exited {child.returncode}\n{stdout[-4000:]}{stderr}"
    assert not crashed(child.returncode, stderr), story
    if expect is not None:
        assert child.returncode in (expect if isinstance(expect, tuple) else (expect,)), story
    return subprocess.CompletedProcess(argv, child.returncode, stdout, stderr)


class Process:
    """A program in the background. Its output, over all its lives, goes to one log file."""

    def __init__(self, name, argv, log_path, **options):
        self.name, self.argv, self.log_path, self.options = name, argv, log_path, options
        self.child = None
        self.exit_statuses = []

    def __repr__(self):
        return self.name

    @property
    def pid(self):
        return self.child.pid

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    def command(self):
        return self.argv

    def start(self):
        assert not self.running, f"{self} is already running"
        if self.child:
            self.exit_statuses.append(self.child.returncode)
        with open(self.log_path, "ab") as log:
            self.child = spawn(self.command(), stdout=log, stderr=log, **self.options)
        return self

    def wait(self, timeout=PATIENCE_S):
        """Waits for the exit, and returns its status."""
        return self.child.wait(timeout)

    def signal(self, number):
        self.child.send_signal(number)

    def stop(self):
        """SIGTERM; returns the exit status."""
        self.thaw()  # First: during an exit, SIGCONT would hang LeakSanitizer's check.
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()

    def freeze(self):
        """SIGSTOP; returns once the process stands still."""
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def restart(self):
        """A clean stop, if it runs, and a start."""
        if self.running:
            self.stop()
        return self.start()

    def log(self):
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def wait_for_log(self, pattern):
        return wait_until(lambda: re.search(pattern, self.log()), f"{pattern!r} from {self}")

    def has_crashed(self):
        statuses = self.exit_statuses + [self.child.poll() if self.child else None]
        log = self.log()
        return any(crashed(status, log) for status in statuses)


class Daemon(Process):
    """A server or a replicator. Changes to `settings` count from its next start."""

    def __init__(self, name, argv, folder, settings, state_dir, **options):
        super().__init__(name, argv, folder / f"{name}.log", **options)
        self.state_dir = state_dir
        self.settings = {"enq/state_dir": self.state_dir, **settings}

    @property
    def address(self):
        return self.settings["enq/listen"]

    def command(self):
        pairs = [f"{key}={value}" for key, value in self.settings.items() if value is not None]
        return self.argv + EXTRA_SETTINGS + pairs


def reserve_network():
    """Returns a prefix 127.x.y, and the socket whose name keeps other tests away from it."""
    claim = socket.socket(socket.AF_UNIX)
    while True:
        prefix = f"127.{random.SystemRandom().randint(1, 199)}.{os.urandom(1)[0]}"
        try:
            claim.bind(f"\0enq-test-{prefix}")
            return prefix, claim
        except OSError:
            continue


class Cluster:
    """Everything that one test starts.

    `hosts` is enq/serverhost: two addresses, unless the test calls use_hosts first. `settings`
    goes to every daemon made afterwards, `ctl_arguments` to every enqctl. A setting of None is
    left out.
    """

    def __init__(self, folder):
        self.folder = self.data_folder = folder  # The second is for the daemons' own files.
        self.prefix, self._claim = reserve_network()
        self.environment = {**os.environ, "XDG_STATE_HOME": str(folder / "xdg")}
        self.settings = {}
        self.ctl_arguments = []
        self.processes, self.servers, self.replicators = [], [], []
        self.use_hosts(2)

    def address(self, number):
        """One of the test's own addresses, 1 to 254. The hosts take the first ones."""
        return f"{self.prefix}.{number}"

    def use_hosts(self, count):
        self.hosts = [self.address(number + 1) for number in range(count)]

    @property
    def host_list(self):
        return ",".join(self.hosts)

    def _daemon(self, name, program_name, settings, start, wrapper):
        settings = {"enq/serverhost": self.host_list, "enq/replication": "tcp", **settings}
        daemon = Daemon(name, [*wrapper, program(program_name)], self.folder, settings,
                        self.data_folder / name, env=self.environment)
        self.processes.append(daemon)
        return daemon.start() if start else daemon

    def server(self, settings=(), start=True, wrapper=()):
        """A server on the next of the hosts. `wrapper` is a command to run it under."""
        number = len(self.servers)
        settings = {"enq/listen": self.hosts[number], **self.settings, **dict(settings)}
        self.servers.append(self._daemon(f"server{number}", "enqserver", settings, start, wrapper))
        return self.servers[-1]

    def replicator(self, settings=(), start=True, wrapper=()):
        name = f"replicator{len(self.replicators)}"
        settings = {**self.settings, **dict(settings)}
        self.replicators.append(self._daemon(name, "enqreplicator", settings, start, wrapper))
        return self.replicators[-1]

    def start_pair(self, settings=()):
        """Returns (primary, standby, replicator), once a failover would work."""
        self.settings.update(settings)
        servers = [self.server(), self.server()]
        replicator = self.replicator()
        primary = self.wait_serving(standbys=1)
        servers.remove(primary)
        return primary, servers[0], replicator

    def start_store(self, settings=()):
        """Returns a lone server that serves from a store."""
        self.use_hosts(1)
        self.server({"enq/replication": "store", **dict(settings)})
        return self.wait_serving()

    def background(self, name, argv, **options):
        """Starts any other program, to be ended and checked with the daemons."""
        options.setdefault("env", self.environment)
        self.processes.append(Process(name, argv, self.folder / f"{name}.log", **options))
        return self.processes[-1].start()

    def ctl_command(self, *arguments, host=None):
        """The argv of an enqctl for the whole cluster, or for one server or address."""
        hosts = getattr(host, "address", host) or self.host_list
        return [program("enqctl"), "-H", hosts, *self.ctl_arguments, *arguments]

    def ctl(self, *arguments, host=None, **options):
        """Runs enqctl; the options are those of run()."""
        options.setdefault("env", self.environment)
        return run(self.ctl_command(*arguments, host=host), **options)

    def json(self, *arguments, **options):
        """Runs enqctl --json, and returns the document."""
        return json.loads(self.ctl("--json", *arguments, **options).stdout)

    def status(self, host=None):
        return self.json("--timeout", "2", "status", host=host, expect=(0, 1, 3))

    def locks(self, *filters):
        """The rows, with their age set to 0 so that two listings can be compared."""
        return [{**row, "age_s": 0} for row in self.json("list", *filters)["locks"]]

    def wait_serving(self, above_epoch=0, standbys=0):
        """Returns the server that serves, once one does."""
        def serving():
            status = self.status()
            ready = status["serving"] and status["epoch"] > above_epoch
            return ready and status["standbys"] >= standbys and status["address"]

        address = wait_until(serving, "a serving server").split(":")[0]
        return next(server for server in self.servers if server.address == address)

    def close(self):
        """Stops everything, and returns what went wrong."""
        problems = []
        for process in reversed(self.processes):
            try:
                if process.running:
                    process.stop()
            except subprocess.TimeoutExpired:
                process.kill()
                problems.append(f"{process} did not stop on SIGTERM")
            if process.has_crashed():
                problems.append(f"{process} crashed:\n{process.log()[-8000:]}")
        self._claim.close()
        return problems
