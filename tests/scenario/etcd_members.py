"""Real etcd members, which demand TLS and a client certificate."""

import json

from harness import run, wait_until

RECORD_KEY = "/enq/00/record"


def make_certificates(folder, addresses):
    """Writes ca, member, client and named (it has a common name), each as .pem and .key."""
    folder.mkdir()

    def issue(name, *options):
        run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-days", "2", "-subj", f"/O=etcd test {name}", "-keyout", f"{name}.key",
             "-out", f"{name}.pem", *options], cwd=folder)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:false"]
    issue("ca", "-addext", "keyUsage=keyCertSign")
    issue("client", *signed)
    issue("named", *signed, "-subj", "/CN=enq")
    names = ",".join(f"IP:{address}" for address in addresses)
    issue("member", *signed, "-addext", f"subjectAltName={names},DNS:etcd")
    return folder


class Etcd:
    """One member at each address. `enter` gives the command that runs a program at an address."""

    def __init__(self, cluster, addresses, enter=lambda address: [], name="etcd", tls=None,
                 options=()):
        self.enter = enter
        self.tls = tls or make_certificates(cluster.folder / f"{name}-tls", cluster.hosts)
        self.urls = {address: f"https://{address}:2379" for address in addresses}
        peers = ",".join(f"{address}=http://{address}:2380" for address in addresses)
        self.members = {address: cluster.background(f"{name}-{address}", [
            *enter(address), "etcd", "--name", address, "--logger", "zap", "--log-level", "warn",
            "--data-dir", cluster.data_folder / f"{name}-{address}", "--pre-vote",
            "--listen-client-urls", url, "--advertise-client-urls", url,
            "--listen-peer-urls", f"http://{address}:2380", "--initial-cluster", peers,
            "--initial-advertise-peer-urls", f"http://{address}:2380",
            "--cert-file", self.tls / "member.pem", "--key-file", self.tls / "member.key",
            "--client-cert-auth", "--trusted-ca-file", self.tls / "ca.pem", *options,
        ]) for address, url in self.urls.items()}

    @property
    def settings(self):
        return {"enq/arbiter": "etcd", "enq/etcd/endpoints": ",".join(self.urls.values()),
                "enq/etcd/ca": self.tls / "ca.pem", "enq/etcd/cert": self.tls / "client.pem",
                "enq/etcd/cert_key": self.tls / "client.key"}

    def ctl(self, *arguments, **options):
        return run([*self.enter(None), "etcdctl", "--endpoints", ",".join(self.urls.values()),
                    "--cacert", self.tls / "ca.pem", "--cert", self.tls / "client.pem",
                    "--key", self.tls / "client.key", *arguments], **options)

    def _statuses(self):
        """By address; empty unless every member answers."""
        done = self.ctl("endpoint", "status", "--write-out", "json", expect=None)
        addresses = {url: address for address, url in self.urls.items()}
        return {} if done.returncode else {
            addresses[member["Endpoint"]]: member["Status"] for member in json.loads(done.stdout)}

    def wait_healthy(self):
        """Returns the leader's address, once every member follows it."""
        def leader():
            statuses = self._statuses()
            leaders = {status.get("leader") for status in statuses.values()}
            return next((address for address, status in statuses.items()
                         if leaders == {status["header"]["member_id"]}), None)

        return wait_until(leader, "etcd to agree on a leader")

    def move_leader(self, address):
        member_id = wait_until(self._statuses, "every member")[address]["header"]["member_id"]

        def moved():
            self.ctl("move-leader", f"{member_id:x}", expect=None)
            return self.wait_healthy() == address

        wait_until(moved, f"{address} to lead etcd")

    def record(self, key=RECORD_KEY):
        return self.ctl("get", key, "--print-value-only").stdout.strip()

    def set_record(self, text, key=RECORD_KEY):
        self.ctl(*(("put", key, text) if text else ("del", key)))

    def kill(self):
        for member in self.members.values():
            if member.running:
                member.kill()
