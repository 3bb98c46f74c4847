"""The hosts of tests/cluster/lab, from Python."""

import functools
import os
import pathlib
import shutil
import subprocess
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
PATIENCE_S = 120


def wait_until(condition, what, timeout=PATIENCE_S):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what}"
        time.sleep(0.2)
    return value


def run(*argv, expect=0, timeout=3 * PATIENCE_S, **options):
    """`expect` is the exit status, or None for any."""
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True,
                          timeout=timeout, **options)
    said = done.stdout[-4000:] + done.stderr[-4000:]
    assert expect in (None, done.returncode), f"{done.args} exited {done.returncode}\n{said}"
    return done


@functools.cache
def why_no_lab():
    """Why this machine cannot run the lab, or None."""
    if os.geteuid() != 0:
        return "the cluster lab needs root"
    for tool in "corosync pacemakerd crm pcs ocf-tester ip jq".split():
        if not shutil.which(tool):
            return f"the cluster lab needs {tool}"
    trial = run("unshare", "--net", "--mount", "--pid", "--fork", "sh", "-ec",
                "ip link add br0 type bridge; ip link add v0 type veth peer name v1;"
                "mount -t overlay overlay -o lowerdir=/etc:/var /srv", expect=None)
    return f"the cluster lab needs namespaces: {trial.stderr}" if trial.returncode else None


class Hosts:
    """Powered-on nodes, and a hub for clients. `folder` is seen by all of them."""

    def __init__(self, count, **settings):
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="enq-lab-"))
        self.folder.chmod(0o755)
        self.nodes = [f"n{number + 1}" for number in range(count)]
        self.environment = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                            "LAB_DIR": str(self.folder / "lab"), "HOME": "/var/tmp",
                            "LANG": "C.UTF-8", **settings}
        self.lab("up", count)

    def close(self):
        self.lab("down")
        if not os.environ.get("ENQ_KEEP_LAB"):
            shutil.rmtree(self.folder)

    def lab(self, *arguments, **options):
        return run(ROOT / "tests/cluster/lab", *arguments, env=self.environment, cwd=self.folder,
                   **options)

    def on(self, node, *argv, **options):
        return self.lab("on", node, *argv, **options)

    def shell(self, node, script, **options):
        return self.on(node, "bash", "-ec", script, **options)

    def background(self, node, *argv):
        return subprocess.Popen([ROOT / "tests/cluster/lab", "on", node, *argv], text=True,
                                env=self.environment, cwd=self.folder, stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def is_on(self, node):
        return self.on(node, "true", expect=None).returncode == 0

    def pid(self, node, program):
        """None unless it runs."""
        return self.on(node, "pidof", "-s", program, expect=None).stdout.strip() or None

    def signal(self, node, program, name):
        self.on(node, "kill", f"-{name}", self.pid(node, program))

    def log(self, node, path):
        """A file under the node's /var/log, also while the node is off."""
        file = self.folder / "lab" / node / "own/var/log" / path
        return file.read_text(errors="replace") if file.exists() else ""
