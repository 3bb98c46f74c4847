"""A cluster under TLS, installed and kept up with the commands that the manual gives."""

import re
import shlex
import shutil
import ssl

import pytest

import harness
import raw_client as raw
from raw_client import RawClient

# Other machines are folders here. Every user is the same, and a unit is a script of its machine.
REMOTE_SHELL = r"""
set -e
scp() { local to=${*: -1}; cp "${@:1:$#-1}" "machines/${to%%:*}${to#*:}"; }
ssh() (machine=$PWD/machines/$1; shift; eval "${*//\/etc/$machine/etc}")
chown() { test -d "${*: -1}"; }
systemctl() { local verb=$1 unit; shift; for unit; do sh "$machine/$unit.$verb" || return; done; }
"""
APP_FOLDER = "etc/shop/enq"


def manual(page, title):
    """The shell blocks under a heading."""
    text = (harness.ROOT / "docs" / page).read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", text, re.S)


def assert_turned_away(connect):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        connect().call(raw.hello())


def upkeep(client):
    """The enq.Upkeep in the status of the server that a RawClient is connected to."""
    fields = raw.parse(client.status()[29])
    names = ["own_expiry_s", "own_expiry_of", "connected_expiry_s", "connected_expiry_of",
             "trust_digest", "revoked", "certificate_problem", "profile_problem", "needs_restart",
             "audit_problem", "audit_lines_lost"]
    values = {name: fields.get(number + 1) for number, name in enumerate(names)}
    return {name: value.decode() if isinstance(value, bytes) and name != "trust_digest" else value
            for name, value in values.items()}


class Site:
    """Two hosts with a server and a replicator each, and a machine for each client."""

    def __init__(self, cluster, clients=("app",), arguments=()):
        self.cluster, self.root = cluster, cluster.folder / "enq-cluster"
        self.clients = list(clients)
        self.setup(*cluster.hosts, "--client", ",".join(clients), *arguments)
        cluster.ctl_arguments = [f"pf={self.root}/operators/admin/enq.pfl"]

    def setup(self, *arguments, **options):
        return harness.run([harness.program("enqctl"), "setup", *arguments],
                           cwd=self.cluster.folder, **options)

    def folder(self, name):
        """Where a host or a client keeps its copy."""
        inner = "etc/enq" if name in self.cluster.hosts else APP_FOLDER
        return self.cluster.folder / "machines" / name / inner

    def start(self, settings=()):
        cluster = self.cluster
        for client in self.clients:
            shutil.copytree(self.root / "clients" / client, self.folder(client))
        for host in cluster.hosts:
            folder = shutil.copytree(self.root / "hosts" / host, self.folder(host))
            own = {"pf": folder / "enq.pfl", "enq/serverhost": None, "enq/replication": None,
                   **dict(settings)}
            for unit, daemon in [("enqserver", cluster.server(own)),
                                 ("enqreplicator", cluster.replicator(own))]:
                command = shlex.join(map(str, [*daemon.command(), "--reload"]))
                (folder.parents[1] / f"{unit}.reload").write_text(command)
        harness.wait_until(lambda: len(cluster.status().get("replicators", [])) == 2,
                           "both replicators")
        self.primary = cluster.wait_serving(standbys=1)
        return self

    def shell(self, script, **options):
        path = f"{harness.program('enqctl').parent}:{self.cluster.environment['PATH']}"
        return harness.run(["bash", "-c", REMOTE_SHELL + script], cwd=self.cluster.folder,
                           env={**self.cluster.environment, "PATH": path}, **options)

    def update(self, *names, **options):
        """The manual's step for these hosts and clients, or for all of them."""
        for_host, for_client = manual("certificates.md", "Update a folder")
        for name in names or self.clients + self.cluster.hosts:
            done = self.shell(for_host.replace("n1", name) if name in self.cluster.hosts else
                              for_client.replace("app1", "@").replace("/app/", f"/{name}/")
                              .replace("@", name), **options)
        return done

    def raw(self, name, server=None):
        """With the files that this client has now."""
        return RawClient((server or self.primary).address, tls=raw.tls_context(self.folder(name)))

    def upkeep(self, server=None):
        client = RawClient((server or self.primary).address,
                           tls=raw.tls_context(self.root / "operators/admin"))
        try:
            return upkeep(client.greet(observe=True))
        finally:
            client.close()
