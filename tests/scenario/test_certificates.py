"""Renewal, revocation and a change of authority, while everything runs."""

import json
import shutil
import signal
import time

import grpc
import pytest

import binding
import harness
import raw_client as raw
from grpc_client import Caller
from harness import wait_until
from secured import Site, assert_turned_away, manual

enq = binding.import_enq()
DAY_S = 86400


def application(site, name, timeout=harness.PATIENCE_S):
    folder = site.folder(name)
    return enq.Client(site.cluster.host_list, timeout=timeout, tls=enq.Tls(
        folder / "ca.pem", folder / "cert.pem", folder / "key.pem"))


def days_until(expiry_s):
    return round((expiry_s - time.time()) / DAY_S)


def openssl(*arguments, **options):
    return harness.run(["openssl", *arguments], **options)


def raw_session(site, name):
    """A server opens none in the moment in which its link to the replica is made anew."""
    def attempt():
        client = site.raw(name)
        return client.call(raw.hello()) == raw.OK and client

    return wait_until(attempt, "a session")


def has_room_for_thousands(site):
    client = raw_session(site, "app")
    results = {client.call(raw.lock(b"big", *(b"%0100d" % (first + n) for n in range(1000))))
               for first in range(0, 6000, 1000)}
    assert client.call(raw.GOODBYE) == raw.OK
    return results == {raw.OK}


def test_a_cluster_under_load_is_renewed_moved_revoked_and_resized_and_loses_no_lock(cluster):
    site = Site(cluster, ["app", "billing"], ["enque/table_size=1MB"]).start()
    drill = cluster.background("drill", [
        harness.program("enqctl"), f"pf={site.folder('app')}/enq.pfl", "--json", "drill",
        "--load-only", "--clients", "2", "--rate", "200"])
    wait_until(lambda: cluster.status()["sessions"] >= 2, "the load")
    pids = [process.pid for process in cluster.processes]
    with application(site, "app") as client:
        held = client.lock("ORDER", "4711")
        for title in "Renew", "Change the authority":
            for step in manual("certificates.md", title):
                site.shell(step)
                site.update()
                assert held.is_held()

        billing = raw_session(site, "billing")
        site.shell(manual("certificates.md", "Revoke")[0])
        site.clients.remove("billing")
        site.update()
        billing.wait_closed()
        assert_turned_away(lambda: site.raw("billing"))

        assert not has_room_for_thousands(site)
        site.shell(manual("configuration.md", "Reloading")[0])
        site.update()
        assert has_room_for_thousands(site)

        assert pids == [process.pid for process in cluster.processes if process.running]
        cluster.wait_serving(standbys=1).kill()
        assert held.is_held()
        drill.signal(signal.SIGINT)
        assert drill.wait() == 0, drill.log()
        assert json.loads(drill.log().splitlines()[-1])["result"] == "passed"
    assert cluster.json("verify")["equal"]


def test_a_running_client_moves_to_its_renewed_files_and_keeps_its_locks(cluster):
    site = Site(cluster)
    site.setup("--renew", "--client", "app", "--days", "10")
    site.start({"enque/server/threadcount": 2})
    with application(site, "app") as client:
        held = client.lock("ORDER", "4711")

        def first_expiry_is_in(days):
            assert held.is_held()
            upkeep = site.upkeep()
            return days_until(upkeep["connected_expiry_s"]) == days and upkeep

        soon = wait_until(lambda: first_expiry_is_in(10), "the client's expiry")
        assert soon["connected_expiry_of"].startswith("app at 127.")
        site.setup("--revoke", "app", "--renew", "--days", "20")
        site.update("app")
        wait_until(lambda: first_expiry_is_in(20), "the renewed certificate")
        site.update()
        site.primary.kill()
        assert held.is_held()


def test_a_client_renewed_before_the_hosts_know_its_authority_keeps_its_locks(cluster):
    site = Site(cluster).start()
    with application(site, "app") as client:
        held = client.lock("ORDER", "4711")
        site.setup("--authority", "add")
        site.setup("--authority", "switch")
        site.update("app")
        wait_until(lambda: held.is_held() and "issuer" in site.primary.log(), "the refusal")
        assert held.is_held()


def test_an_update_takes_the_new_certificate_and_keeps_the_operators_profile(cluster):
    site = Site(cluster, arguments=["--days", "10"]).start()
    site.primary.wait_for_log("the certificate of .* expires in (9|10) days")
    profile = site.folder(site.primary.address) / "enq.pfl"
    profile.write_text(own := profile.read_text() + "enq/lease = 7s\n")
    site.setup("--renew", "--days", "100")
    site.update(site.primary.address)
    assert profile.read_text() == own
    assert days_until(site.upkeep()["own_expiry_s"]) == 100
    assert site.upkeep()["connected_expiry_of"].startswith(("the standby on", "the replicator on"))
    assert days_until(site.upkeep()["connected_expiry_s"]) == 10


def test_files_that_are_half_copied_change_nothing_and_say_why(cluster):
    site = Site(cluster, ["app", "billing"])
    first_list = (site.root / "authority/crl.pem").read_bytes()
    site.start()
    host, folder = site.primary.address, site.folder(site.primary.address)
    site.setup("--revoke", "billing")
    site.update(host)
    site.setup("--renew", host, "--days", "100")
    renewed = (site.root / "hosts" / host / "cert.pem").read_bytes()
    client_certificate = (site.folder("app") / "cert.pem").read_bytes()
    for name, content, cause in [
            ("cert.pem", renewed, "not the certificate's key"),
            ("cert.pem", renewed[:300], "cut short"), ("cert.pem", client_certificate, "key"),
            ("key.pem", b"", "it is empty"), ("ca.pem", b"text\n", "none in PEM"),
            ("crl.pem", first_list, "older than the one in use"), ("crl.pem", None, "missing")]:
        good = (folder / name).read_bytes()
        (folder / name).unlink() if content is None else (folder / name).write_bytes(content)
        done = site.shell(f"ssh {host} systemctl reload enqserver", expect=2)
        upkeep = site.upkeep()
        assert cause in done.stderr and cause in upkeep["certificate_problem"]
        assert (upkeep["revoked"], days_until(upkeep["own_expiry_s"])) == (1, 1825)
        assert_turned_away(lambda: site.raw("billing"))
        (folder / name).write_bytes(good)

    for name in "cert.pem", "key.pem":  # As Windows saves them, and with no signal.
        text = (site.root / "hosts" / host / name).read_text()
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    wait_until(lambda: days_until(site.upkeep()["own_expiry_s"]) == 100, "the new certificate")
    assert site.upkeep()["certificate_problem"] is None


def test_a_revoked_identity_is_out_with_every_certificate_that_it_ever_had(cluster):
    site = Site(cluster, ["app", "billing"]).start({"enque/server/threadcount": 2})
    standby = next(server for server in cluster.servers if server is not site.primary)
    oldest = site.raw("billing").greet()
    site.setup("--renew", "--client", "billing")
    site.setup("--authority", "add")
    site.setup("--authority", "switch")
    site.update(*cluster.hosts, "billing")
    newest, bystander = site.raw("billing").greet(), site.raw("billing", standby)
    assert "Revoked 3 certificates" in site.setup("--revoke", "billing").stdout
    site.update(site.primary.address)
    oldest.wait_closed()
    newest.wait_closed()
    site.primary.wait_for_log("its certificate is revoked")

    bystander.greet(observe=True)
    assert site.upkeep()["trust_digest"] != site.upkeep(standby)["trust_digest"]
    site.update(standby.address)
    bystander.wait_closed()
    assert site.upkeep()["trust_digest"] == site.upkeep(standby)["trust_digest"]
    site.setup("--renew")
    assert not (site.root / "clients/billing").exists()


def test_a_revoked_grpc_client_loses_its_channel_and_the_cleaning_up_is_audited(cluster):
    site = Site(cluster, ["app", "billing"]).start()
    billing, operator = (Caller(site.primary.address, certificate=folder)
                         for folder in (site.folder("billing"), site.root / "operators/admin"))
    grant = billing.acquire("a", "1")
    site.setup("--revoke", "billing")
    site.update(*cluster.hosts)
    site.primary.wait_for_log("closed .*: its certificate is revoked")
    with pytest.raises(grpc.RpcError):
        billing.renew(grant)
    assert operator.release(grant) == 1
    audit = site.primary.state_dir / "enqserver-audit.log"
    wait_until(lambda: '"release","result":"ok","who":"admin"' in audit.read_text(), "the line")


def test_a_revoked_host_loses_its_links(cluster):
    site = Site(cluster).start()
    kept = site.primary.address
    gone = next(host for host in cluster.hosts if host != kept)
    assert "--renew, or --remove" in site.setup("--revoke", gone, expect=2).stderr
    site.setup("--revoke", gone, "--remove", gone)
    site.update(kept)
    site.primary.wait_for_log("replicators' port: its certificate is revoked")
    cluster.replicators[cluster.hosts.index(kept)].wait_for_log(f"{gone} .* is revoked")
    assert len(cluster.status(kept)["replicators"]) == 1


def test_a_client_leaves_a_server_that_its_own_list_names(cluster):
    site = Site(cluster).start()
    with application(site, "app", timeout=2) as client:
        held = client.lock("ORDER", "4711")
        site.setup("--revoke", site.primary.address, "--renew")
        site.update("app")

        def refusal():
            try:
                held.is_held()
            except enq.Error as error:
                return "its certificate is revoked" in str(error)

        wait_until(refusal, "the client to refuse the server")
        site.update(*cluster.hosts)
        wait_until(lambda: refusal() is None, "the renewed server")
        assert held.is_held()


def test_an_authority_without_the_right_to_sign_lists_gets_it(cluster):
    """Version 0.1.0 made such authorities, and kept neither a list nor what it had issued."""
    site = Site(cluster, ["app", "billing"])
    authority = site.root / "authority"
    (cluster.folder / "usage").write_text("basicConstraints=critical,CA:TRUE,pathlen:0\n"
                                          "keyUsage=critical,keyCertSign\n")
    old = openssl("x509", "-in", authority / "ca.pem", "-key", authority / "key.pem", "-clrext",
                  "-days", "9000", "-extfile", cluster.folder / "usage").stdout
    for path in list(site.root.rglob("ca.pem")):
        path.write_text(old)
        path.with_name("crl.pem").unlink()
    shutil.rmtree(authority / "issued")
    site.start()
    app, billing = site.raw("app").greet(), site.raw("billing").greet()
    site.setup("--revoke", "billing")
    site.update(*cluster.hosts)
    billing.wait_closed()
    assert app.call(raw.HEARTBEAT) == raw.OK
    site.raw("app").greet()
    check = ["verify", "-crl_check", "-x509_strict", "-CAfile", authority / "ca.pem", "-CRLfile",
             authority / "crl.pem"]
    openssl(*check, site.folder("app") / "cert.pem")
    assert "revoked" in openssl(*check, site.folder("billing") / "cert.pem", expect=2).stderr


def test_an_expired_list_still_counts_and_shuts_nobody_else_out(cluster):
    site = Site(cluster, ["app", "billing"])
    (cluster.folder / "index").touch()
    (cluster.folder / "ca.cnf").write_text(
        "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n")
    own = ["ca", "-config", "ca.cnf", "-cert", site.root / "authority/ca.pem", "-keyfile",
           site.root / "authority/key.pem"]
    openssl(*own, "-revoke", site.root / "clients/billing/cert.pem", cwd=cluster.folder)
    for host in cluster.hosts:
        openssl(*own, "-gencrl", "-crl_lastupdate", "20200101000000Z", "-crl_nextupdate",
                "20200201000000Z", "-out", site.root / "hosts" / host / "crl.pem",
                cwd=cluster.folder)
    site.start().raw("app").greet()
    assert_turned_away(lambda: site.raw("billing"))
    assert site.upkeep()["own_expiry_of"] == "the revocation list"
    site.primary.wait_for_log("the revocation list has expired")


@pytest.mark.parametrize("arguments, cause", [
    (["--revoke", "nobody"], "no certificate was issued"),
    (["--revoke", "app,admin"], "clients/admin or operators/admin"),
    (["--revoke", "absent.pem"], "No such file"),
    (["--authority", "switch"], "add is due"),
    (["--authority", "drop"], "add is due"),
])
def test_setup_refuses_what_is_unclear_or_out_of_order(cluster, arguments, cause):
    def snapshot():
        return {path: path.read_bytes() for path in site.root.rglob("*") if path.is_file()}

    site = Site(cluster, ["app", "admin"])
    before = snapshot()
    assert cause in site.setup(*arguments, expect=2).stderr
    assert snapshot() == before
