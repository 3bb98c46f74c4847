"""Hosts n1, n2 and n3 on loopback, on which the commands of the manual run as they are written."""

import re
import shlex
import shutil

import harness

NAMES = ["n1", "n2", "n3"]


def commands_of(page, title):
    text = (harness.ROOT / "docs" / page).read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    return "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines()


class Site:
    """Each host has its own /etc/enq. enqctl runs with n1's, as under the runbook's alias."""

    def __init__(self, cluster, count):
        cluster.use_hosts(len(NAMES))
        self.cluster, self.addresses = cluster, dict(zip(NAMES, cluster.hosts))
        self.directory = cluster.folder / "operator"
        self.directory.mkdir()
        self.daemons = {}
        for address in cluster.hosts:
            settings = {"pf": self.etc(address) / "enq.pfl", "enq/hostname": address,
                        "enq/serverhost": None, "enq/replication": None}
            self.daemons[address] = {"enqserver": cluster.server(settings, start=False),
                                     "enqreplicator": cluster.replicator(settings, start=False)}
        self.ctl("setup", *cluster.hosts[:count])
        cluster.ctl_arguments = [f"enq/tls/dir={self.etc(cluster.hosts[0])}"]
        for name in NAMES[:count]:
            self.run(f"scp -r enq-cluster/hosts/{name} {name}:/etc/enq")
            self.run(f"ssh {name} systemctl start enqserver" + " enqreplicator" * (count > 1))
        self.settle(count)

    def etc(self, address):
        return self.cluster.folder / f"etc-{address}"

    def server(self, name):
        return self.daemons[self.addresses[name]]["enqserver"]

    def ctl(self, *arguments, **options):
        profile = self.etc(self.addresses["n1"]) / "enq.pfl"
        alias = [f"pf={profile}"] if profile.exists() else []
        return harness.run([harness.program("enqctl"), *alias, *arguments], cwd=self.directory,
                           **options).stdout

    def client_options(self, *names):
        folder = self.etc(self.addresses["n1"])
        return {"hosts": ",".join(self.addresses[name] for name in names),
                "timeout": harness.PATIENCE_S,
                "tls": [folder / name for name in ("ca.pem", "cert.pem", "key.pem")]}

    def settle(self, count):
        """Waits until that many hosts play their parts, with the two copies apart."""
        def settled():
            status = self.cluster.status()
            replicators = status.get("replicators", [])
            in_sync = [each for each in replicators if each["phase"] == "in_sync"]
            return status["serving"] and (count == 1 or (
                status["standbys"] == count - 1 and len(in_sync) == count and any(
                    each["role"] == "replica" and each["host"] != status["host"]
                    for each in replicators)))

        harness.wait_until(settled, f"{count} hosts to settle")

    def serve_on(self, name, count):
        """Only the primary and that host may run a server meanwhile, so that it is the heir."""
        self.settle(count)
        primary = self.cluster.wait_serving()
        if primary is not self.server(name):
            others = [server for server in self.cluster.servers
                      if server.running and server not in (primary, self.server(name))]
            for server in *others, primary:
                server.stop()
            assert self.cluster.wait_serving() is self.server(name)
            for server in *others, primary:
                server.start()
            self.settle(count)

    def run(self, line, *more, **options):
        """Returns what the command prints."""
        line = re.sub(r"\bn[123]\b", lambda name: self.addresses[name[0]], line)
        line, _, target = line.partition(" > ")
        program, *words = shlex.split(line, comments=True)
        if program == "enqctl":
            output = self.ctl(*words, *more, **options)
            if target:
                (self.directory / target).write_text(output)
            return output
        if program == "scp":
            copy = shutil.copytree if words[0] == "-r" else shutil.copy
            address, path = words[-1].split(":")
            assert path.rstrip("/") == "/etc/enq"
            copy(self.directory / words[-2], self.etc(address))
        elif program == "ssh" and words[1] == "systemctl":
            self._systemctl(self.daemons[words[0]], *words[2:])
        elif program == "ssh":
            assert words[1:] == ["chown", "-R", "enq:", "/etc/enq"]
        else:
            harness.run([program, *words], cwd=self.directory)
        return ""

    @staticmethod
    def _systemctl(daemons, verb, *units):
        if verb in ("enable", "disable"):
            assert units[0] == "--now"
            verb, units = {"enable": "start", "disable": "stop"}[verb], units[1:]
        for unit in units:
            if verb in ("stop", "restart"):
                assert daemons[unit].stop() == 0
            if verb in ("start", "restart"):
                starts = daemons[unit].log().count(" starts as process ")
                daemons[unit].start()
                harness.wait_until(
                    lambda: daemons[unit].log().count(" starts as process ") > starts, unit)
