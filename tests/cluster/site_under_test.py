"""Hosts with enq installed, and a Pacemaker cluster on them."""

import contextlib
import json
import os
import pathlib
import xml.etree.ElementTree as ElementTree

from hosts import ROOT, Hosts, run, wait_until

BUILD = pathlib.Path(os.environ.get("ENQ_BUILD", ROOT / "build")).resolve()
PROFILE = "/etc/enq/enq.pfl"
FLOATING_ADDRESS = "10.77.0.100"


class Site(Hosts):
    """The build is installed and set up with TLS on every host. Nothing runs yet."""

    def install(self):
        options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
        self.prefix = next(option["value"] for option in options if option["name"] == "prefix")
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", self.folder / "stage")
        self.on("hub", self.folder / f"stage{self.prefix}/bin/enqctl", "setup", "--dir", "site",
                "--address", FLOATING_ADDRESS, *self.nodes, "enq/arbiter=cib",
                "enq/log_dir=/var/log/enq", "enq/max_lease=30s")
        for node in self.nodes + ["hub"]:
            identity = "operators/admin" if node == "hub" else f"hosts/{node}"
            self.shell(node, f"""
                cp -a stage/usr /
                [ -e /usr/lib/ocf/resource.d/enq ] ||
                    ln -s {self.prefix}/lib/ocf/resource.d/enq /usr/lib/ocf/resource.d/
                systemd-sysusers enq.conf
                systemd-tmpfiles --create enq.conf
                cp -r site/{identity} /etc/enq
                chown -R enq: /etc/enq""")

    def configure(self, node, key, value):
        self.shell(node, f"sed -i '\\|^{key} *=|d' {PROFILE}; echo '{key} = {value}' >>{PROFILE}")

    def ctl(self, *arguments, **options):
        """enqctl as a client of the floating address."""
        return self.on("hub", *self.ctl_command(*arguments), **options)

    def ctl_command(self, *arguments):
        return ["enqctl", f"pf={PROFILE}", "-H", FLOATING_ADDRESS, "--json", *arguments]

    def status(self):
        return json.loads(self.ctl("--timeout", "2", "status", expect=None).stdout)

    def locks(self):
        rows = json.loads(self.ctl("list", "--name", "KEPT").stdout)["locks"]
        return sorted((row["argument"], row["owner"], row["token"]) for row in rows)

    def logs(self):
        for node in self.nodes:
            for path in "enq/dev_enqsrv", "enq/dev_enrepsrv":
                yield f"{node}: {path}", self.log(node, path)


class Cluster(Site):
    """Pacemaker runs enq from a ready configuration."""

    def form(self, tool):
        self.standing_by = set()
        self.install()
        self.lab("start", *self.nodes)
        wait_until(self.all_online, "the nodes to join")
        ready = f"{self.prefix}/share/enq/pacemaker/{['two', 'three'][len(self.nodes) - 2]}-nodes"
        if tool == "pcs":
            self.admin(f"{ready}.pcs", FLOATING_ADDRESS)
        else:
            self.shell("n1", f"sed s/192.0.2.10/{FLOATING_ADDRESS}/ {ready}.crm >enq.crm;"
                             "crm configure load update enq.crm")
        self.wait_healthy()
        self.take_locks()

    def take_locks(self):
        keys = [word for number in range(100) for word in ("KEPT", str(number))]
        self.ctl("lock", *keys, "--owner", "keeper")
        self.kept, self.table_id = self.locks(), self.status()["table_id"]
        assert len(self.kept) == 100

    def admin(self, *argv, **options):
        """Runs a command on some node of the cluster."""
        node = next(node for node in self.nodes if self.pid(node, "pacemakerd"))
        return self.on(node, *argv, **options)

    def state(self):
        text = self.admin("crm_mon", "--output-as=xml", "--inactive", expect=None).stdout
        return ElementTree.fromstring(text)

    def all_online(self):
        state = self.state()
        online = state.findall("nodes/node[@online='true'][@pending='false']")
        return len(online) == len(self.nodes) and state.findall("summary/*[@with_quorum='true']")

    def failures(self):
        return [failure.attrib for failure in self.state().findall("failures/failure")]

    def pacemaker_log(self):
        return "".join(self.log(node, "pacemaker/pacemaker.log") for node in self.nodes)

    def wait_idle(self):
        self.admin("crm_resource", "--wait", "--timeout", "120s")

    def server_node(self):
        return self.status()["host"]

    def replica_node(self):
        return next(each["host"] for each in self.status()["replicators"]
                    if each["role"] == "replica")

    def other_nodes(self, *nodes):
        return [node for node in self.nodes if node not in nodes]

    def wait_serving(self, above_epoch=0):
        def serves():
            status = self.status()
            return status["serving"] and status["epoch"] > above_epoch
        wait_until(serves, "a serving server")

    def wait_healthy(self, nodes=None):
        """Until each of the nodes has a full replicator, and the replica is apart if it can be."""
        nodes = nodes or self.nodes

        def is_healthy():
            status = self.status()
            full = [each for each in status.get("replicators", []) if each["phase"] == "in_sync"]
            return (status["serving"] and sorted(each["host"] for each in full) == sorted(nodes) and
                    any(each["role"] == "replica" and each["shares_host"] == (len(nodes) == 1)
                        for each in full))
        wait_until(is_healthy, f"a healthy service on {nodes}")
        self.wait_idle()
        wait_until(is_healthy, f"a healthy service on {nodes}")

    def standby(self, node, on=True):
        self.admin("crm_standby", "--node", node, "--update", "on" if on else "off")
        (self.standing_by.add if on else self.standing_by.discard)(node)
        self.wait_idle()

    def move_server(self, node):
        self.admin("crm_resource", "--move", "--resource", "enq-group", "--node", node)
        self.wait_idle()
        self.admin("crm_resource", "--clear", "--resource", "enq-group")
        self.wait_serving()
        assert self.server_node() == node

    def bring_back(self):
        """Undoes whatever a test did to the nodes."""
        for node in self.nodes:
            if not self.is_on(node):
                self.lab("boot", node)
            if not self.pid(node, "pacemakerd"):
                self.lab("start", node)
        wait_until(self.all_online, "the nodes to join")
        for node in list(self.standing_by):
            self.standby(node, on=False)
        if self.failures():
            self.admin("crm_resource", "--cleanup")
        self.wait_healthy()

    def assert_nothing_lost(self):
        assert self.status()["table_id"] == self.table_id
        assert self.locks() == self.kept
        self.ctl("verify")

    @contextlib.contextmanager
    def checked_load(self):
        """Runs `enqctl drill` around the block. The dictionary gets its verdict."""
        began, ended = self.folder / "fault-began", self.folder / "fault-ended"
        began.unlink(missing_ok=True)
        ended.unlink(missing_ok=True)
        fault = f"touch {began}; until [ -e {ended} ]; do sleep 0.1; done"
        drill = self.background("hub", *self.ctl_command(
            "drill", "--fault", fault, "--strict", "--clients", "4", "--rate", "1000",
            "--settle", "0.3"))
        verdict = {}
        try:
            wait_until(lambda: began.exists() or drill.poll() is not None, "the load to begin")
            assert began.exists(), drill.communicate()
            yield verdict
        finally:
            ended.touch()
            output, errors = drill.communicate()
        assert drill.returncode == 0, output[-4000:] + errors[-4000:]
        verdict.update(json.loads(output))
        assert verdict["acknowledged"] > 0
        assert verdict["lost"] == verdict["granted_twice"] == verdict["sessions_lost"] == 0
