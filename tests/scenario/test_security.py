"""TLS, roles and enqctl setup."""

import shutil
import ssl

import pytest

import harness
import raw_client as raw
from raw_client import RawClient
from secured import assert_turned_away


class Secured:
    """A cluster whose programs all run from the folders that enqctl setup wrote."""

    def __init__(self, cluster):
        self.cluster, self.root = cluster, cluster.folder / "setup"
        self.setup(*cluster.hosts, "--client", "one,two")
        cluster.ctl_arguments = [f"pf={self.root}/operators/admin/enq.pfl"]

    def setup(self, *arguments, root=None, **options):
        return harness.run([harness.program("enqctl"), "setup", "--dir", root or self.root,
                            *arguments], **options)

    def settings(self, folder):
        """Leaves everything but the state directory to the profile."""
        return {"pf": self.root / folder / "enq.pfl", "enq/serverhost": None,
                "enq/replication": None}

    def start(self, more=()):
        for host in self.cluster.hosts:
            self.cluster.server({**self.settings(f"hosts/{host}"), **dict(more)})
        self.replicator = self.cluster.replicator(self.settings(f"hosts/{self.cluster.hosts[0]}"))
        self.primary = self.cluster.wait_serving(standbys=1)
        return self

    def ctl(self, client, *arguments, **options):
        return self.cluster.ctl(f"pf={self.root}/clients/{client}/enq.pfl", *arguments, **options)

    def raw(self, folder, port=harness.CLIENT_PORT):
        return RawClient(self.primary.address, port, raw.tls_context(self.root / folder))


@pytest.fixture
def secured(cluster):
    return Secured(cluster)


def test_beyond_loopback_a_daemon_needs_certificates(cluster):
    alone = ["unshare", "--user", "--map-root-user", "--net"]  # Nothing there can be reached.
    if harness.run([*alone, "true"], expect=None).returncode != 0:
        pytest.skip("network namespaces are not permitted here")
    server = cluster.server({"enq/listen": "0.0.0.0"}, wrapper=alone)
    replicator = cluster.replicator({"enq/serverhost": "192.0.2.1"}, wrapper=alone)
    for daemon in server, replicator:
        assert daemon.wait() == 2
        assert "enqctl setup" in daemon.log() and "enq/security = none" in daemon.log()
        assert not daemon.state_dir.exists()
    server.settings["enq/security"] = "none"
    server.start().wait_for_log("nothing is encrypted")


@pytest.mark.parametrize("threads", [0, 2])
def test_a_cluster_from_setup_fails_over_under_tls(secured, cluster, threads):
    secured.start({"enque/server/threadcount": threads})
    secured.ctl("one", "lock", "T", "1", "--owner", "a")
    client = secured.raw("clients/one").greet()
    assert client.socket.version() == "TLSv1.3"
    for request in range(5):  # Each spans many TLS records.
        arguments = [b"%0140d" % (request * 1000 + number) for number in range(1000)]
        assert client.call(raw.lock(b"big", *arguments)) == raw.OK
    secured.primary.kill()
    cluster.wait_serving()
    assert len(cluster.locks()) == 5001
    assert cluster.json("verify")["equal"]


def test_strangers_are_turned_away_from_both_ports(secured, cluster, tmp_path):
    address, own = secured.start().primary.address, secured.root / "clients/one"
    secured.setup(address, root=tmp_path / "other")
    foreign = raw.tls_context(tmp_path / "other/hosts" / address, ca_folder=own)
    outdated = raw.tls_context(secured.root / "hosts" / address)
    outdated.maximum_version = ssl.TLSVersion.TLSv1_2
    for port in harness.CLIENT_PORT, harness.REPLICATOR_PORT:
        for tls in None, raw.tls_context(None, ca_folder=own), foreign, outdated:
            assert_turned_away(lambda: RawClient(address, port, tls))
    for folder in "clients/one", "operators/admin":
        assert_turned_away(lambda: secured.raw(folder, harness.REPLICATOR_PORT))
    secured.primary.wait_for_log("lacks the access level peer")
    assert cluster.status()["failover_safe"]


def test_a_client_is_no_operator(secured):
    secured.start().ctl("one", "lock", "T", "1", "--owner", "a")
    assert "not_permitted" in secured.ctl("one", "--json", "switchover", expect=1).stdout
    client = secured.raw("clients/one").greet()
    verify_to_disown = [raw.field(11, raw.field(number, b"")) for number in range(2, 7)]
    delete_and_trace = [raw.field(12, raw.field(number, b"")) for number in (3, 6)]
    for command in verify_to_disown + delete_and_trace:
        assert client.call(command) == raw.NOT_PERMITTED
    secured.ctl("one", "status")
    secured.cluster.ctl("switchover")


def test_a_client_cannot_touch_anothers_owners_or_session(secured, cluster):
    secured.start()
    secured.ctl("one", "lock", "T", "1", "--owner", "a")
    secured.ctl("one", "lock", "T", "2", "--owner", "update")
    secured.ctl("one", "hand-over", "--update-owner", "update")
    secured.ctl("two", "unlock", "T", "1", "--owner", "a", expect=1)
    secured.ctl("two", "release", "--owner", "a", expect=1)
    secured.ctl("two", "hand-over", "--update-owner", "a", expect=1)
    secured.ctl("two", "release", "--update-owner", "update")
    assert [lock["argument"] for lock in cluster.locks()] == ["1"]

    key = secured.raw("clients/one").greet().session_key
    assert secured.raw("clients/two").call(raw.hello(session_key=key)) == raw.NOT_PERMITTED
    secured.setup("--renew", "--client", "one")
    secured.raw("clients/one").greet(session_key=key)
    secured.ctl("one", "release", "--owner", "a")
    assert cluster.locks() == []


def test_a_server_must_be_the_host_that_was_dialled(secured, cluster):
    first, second = cluster.hosts
    cluster.server({**secured.settings(f"hosts/{second}"), "enq/listen": first})
    replicator = cluster.replicator(secured.settings(f"hosts/{first}"))
    replicator.wait_for_log("does not name the host")
    done = cluster.ctl("--timeout", "2", "status", host=first, expect=(1, 2, 3))
    assert "does not name the host" in done.stdout + done.stderr


def test_a_daemon_says_what_is_wrong_with_its_certificate(secured, cluster):
    host, other = (secured.root / "hosts" / name for name in cluster.hosts)
    secured.setup(cluster.hosts[0], root=cluster.folder / "other")
    readable = shutil.copy(host / "key.pem", cluster.folder / "readable.pem")
    readable.chmod(0o644)
    for setting, cause in [(f"enq/tls/dir={secured.root}/clients/one", "needs peer"),
                           (f"enq/tls/key={other}/key.pem", "mismatch"),
                           (f"enq/tls/key={readable}", "every user"),
                           (f"enq/tls/cert={host}/absent", "No such file"),
                           (f"enq/tls/ca={cluster.folder}/other/authority/ca.pem", "issuer")]:
        done = harness.run([harness.program("enqserver"), f"pf={host}/enq.pfl", setting], expect=2,
                           env=cluster.environment)
        assert cause in done.stderr


def test_setup_issues_more_later_and_keeps_what_exists(secured, cluster):
    def snapshot():
        return {path: path.read_bytes() for path in secured.root.rglob("*")
                if path.is_file() and path.name != "DEFAULT.PFL"}

    with open(secured.root / "clients/one/enq.pfl", "a") as profile:
        profile.write("enq/lease = 7s\n")
    before = snapshot()
    secured.setup(cluster.address(3), "--operator", "night", "enq/max_lease=20s")
    assert before.items() < snapshot().items()
    assert [path for path in secured.root.rglob("*") if path.stat().st_mode & 0o077] == []
    values = harness.run([harness.program("enqctl"), f"pf={secured.root}/clients/one/enq.pfl",
                          "config", "enq/serverhost", "enq/max_lease", "enq/lease"]).stdout
    assert values.split() == [f"{cluster.host_list},{cluster.address(3)}", "20s", "7s"]

    before = snapshot()
    for bad in ["--client", "../escape"], ["a/b"], ["host:1"], ["enq/lease=30s"]:
        secured.setup(*bad, expect=2)
    assert snapshot() == before
    secured.setup("--renew")
    changed = {path.name for path, content in snapshot().items()
               if before.get(path, content) != content}
    assert changed == {"cert.pem", "key.pem"}
    secured.setup(root=cluster.folder / "empty", expect=2)


def test_a_full_server_keeps_seats_for_operators_only(secured, cluster):
    secured.start({"enq/max_connections": 2})
    seated = []

    def is_full():
        seated.append(secured.raw("clients/one"))
        return seated[-1].call(raw.hello(observe=True)) == raw.LIMIT_EXCEEDED

    harness.wait_until(is_full, "a refusal")
    cluster.ctl("lock", "T", "1", "--owner", "operator")
