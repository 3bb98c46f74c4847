"""status, doctor, the page, the metrics and the alerts agree, and never call a trouble fine."""

import ast
import json
import pathlib
import re
import shutil
import signal

import pytest

import harness
import raw_client as raw
from disks import SmallDisk
from etcd_members import Etcd
from harness import wait_until
from monitored import Calendar, Monitor, preload
from secured import Site
from test_web import ALERTS, promtool

PATIENT = {"enq/failover_timeout": "60s"}
DAY_S = 86400


def start_hosts(cluster, servers, replicators):
    """Each letter is a host. Returns the primary."""
    cluster.use_hosts(len(servers))
    cluster.settings.update(PATIENT)
    for name in servers:
        cluster.server({"enq/hostname": name})
    for name in replicators:
        cluster.replicator({"enq/hostname": name})
    return cluster.wait_serving(standbys=len(servers) - 1)


def messages(status, check):
    return " ".join(each["message"] for each in status["findings"] if each["check"] == check)


def test_every_alert_has_a_test_in_which_it_fires():
    calls = [node for node in ast.walk(ast.parse(pathlib.Path(__file__).read_text()))
             if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "fires"]
    tested = {name.value for call in calls for name in call.args}
    assert tested == set(re.findall(r"alert: (\w+)", ALERTS.read_text()))


def test_a_pair_survives_a_process_but_not_each_host(cluster):
    primary = start_hosts(cluster, "ab", "c")
    standby, = set(cluster.servers) - {primary}
    monitor = Monitor(cluster)
    status = monitor.finds()
    assert status["failover_safe"] and status["host_loss"] == "stops_service"
    assert "without c, which has the replica" in cluster.ctl("status").stdout
    assert monitor.fires()["enq_host_loss"] == 1
    cluster.ctl("doctor")

    standby.kill()
    status = monitor.finds(server="warning", failover="warning", host_loss="warning")
    assert f"{standby.address}:3200 does not answer" in messages(status, "server")
    wait_until(lambda: status["findings"] == json.loads(
        monitor.web.get("/api/state").text)["status"]["findings"], "the page to agree")
    monitor.fires("EnqHostDown", "EnqFailoverNotSafe", "EnqHostLossStopsService")
    assert "only 1 of 2 servers" in cluster.ctl("status", host=primary).stdout

    standby.settings.update({"enq/hostname": "c", "enq/lease": "7s"})
    standby.start()
    cluster.wait_serving(standbys=1)
    cluster.ctl("switchover")
    status = monitor.finds(placement="warning", settings="warning")
    assert status["failover_safe"] and status["host_loss"] == "loses_locks"
    assert "enq/lease differs" in messages(status, "settings")
    monitor.fires("EnqCopiesShareHost", "EnqSettingsDiffer", "EnqFailedOver")


def test_a_standby_on_the_primarys_host_survives_only_the_process(cluster):
    start_hosts(cluster, "aa", "b")
    assert Monitor(cluster).finds(host_loss="warning")["failover_safe"]
    assert "PARTLY SAFE" in cluster.ctl("status").stdout


def test_a_replica_that_acknowledges_nothing_is_not_service(cluster):
    primary, standby, replicator = cluster.start_pair({**PATIENT, "enq/lease": "60s"})
    monitor = Monitor(cluster)
    client = raw.RawClient(primary.address).greet()
    replicator.freeze()
    # The server has yet to notice, so only the round trip tells.
    assert "NOT SERVING: replies are held" in cluster.ctl("status", expect=1).stdout
    for slot in range(500):
        client.send(raw.lock(b"ann", *(b"%0140d" % (slot * 250 + n) for n in range(250))), slot)
    wait_until(lambda: cluster.status()["replicators"][0]["lag_bytes"] > 16 << 20, "the lag")
    status = monitor.finds(service="failed")
    assert status["stalled"] and "the replica acknowledges nothing" in status["reason"]
    assert status["locks"] is None and not any(each["serving"] for each in status["servers"])
    harness.run([harness.program("ensmon"), "-H", cluster.host_list, "1"], expect=1)
    monitor.fires("EnqNotServing", "EnqReplicaLagging")

    standby.freeze()
    replicator.thaw()
    wait_until(lambda: (status := cluster.status(primary))["serving"]
               and status["standby_list"][0]["warmth"] != "warm", "the standby to fall behind")
    assert "does not answer clients" in cluster.status()["failover_verdict"]
    monitor.fires("EnqStandbyNotWarm", "EnqHostDown", "EnqFailoverNotSafe")
    standby.kill()


def test_a_store_whose_disk_is_slow_and_then_hangs(cluster):
    delay = cluster.folder / "sync-delay-ms"
    preload(cluster, "slow_sync", ENQ_SLOW_SYNC=str(delay))
    cluster.start_store()
    monitor = Monitor(cluster)
    assert monitor.finds()["host_loss"] == "stops_service"
    monitor.fires()
    delay.write_text("60")
    cluster.ctl("lock", "T", "1", "--owner", "ann")
    monitor.fires("EnqSlow")
    delay.write_text("3000")
    cluster.background("locker", cluster.ctl_command("lock", "T", "2", "--owner", "ann"))
    wait_until(lambda: cluster.status()["stalled"], "the stall")
    delay.write_text("0")
    monitor.finds()


def test_a_quarantine_is_a_failure(cluster):
    daemons = cluster.start_pair({"enq/lease": "60s"})
    raw.RawClient(daemons[0].address).greet()
    for step in harness.Process.freeze, harness.Process.kill, harness.Process.start:
        for daemon in daemons:
            step(daemon)
    cluster.wait_serving(standbys=1)
    monitor = Monitor(cluster)
    monitor.finds(quarantine="failed")
    assert "GRANTING NOTHING" in cluster.ctl("status").stdout
    harness.run([harness.program("ensmon"), "-H", cluster.host_list, "1"], expect=1)
    monitor.fires("EnqQuarantined")


def test_what_applications_do_to_a_table(cluster):
    calendar = Calendar(cluster)
    server = cluster.start_store({"enque/table_size": 4096, "enq/lease": "60s"})
    monitor = Monitor(cluster, calendar)
    cluster.ctl("lock", "RAW", "secret", "--owner", "ann")
    client = raw.RawClient(server.address).greet()
    for slot in range(100):
        client.send(raw.lock(b"bob", b"secret"), slot)
    assert all(client.receive()[2] != raw.OK for _ in range(100))
    monitor.finds(rejects="warning")
    monitor.fires("EnqCollisionStorm")

    for slot in range(1001):
        client.send(raw.lock(b"%d" % slot, b"secret", wait_ms=600_000), slot)
    wait_until(lambda: cluster.status()["waiters"] == 1001, "the waiters")
    calendar.go_to_day(2)
    cluster.ctl("bench", "--fill", "1000000", expect=4)
    status = cluster.status()
    assert status["health"] == "failed" and "may refuse" in messages(status, "fill")
    assert "secret" in messages(status, "age")
    monitor.fires("EnqManyWaiters", "EnqOldLock", "EnqTableNearlyFull", "EnqOverflow")
    assert "secret" not in monitor.last.text


def test_a_disk_that_fills_up_and_a_path_that_looks_like_labels(cluster):
    disk = SmallDisk(cluster, "2m")
    cluster.settings.update(PATIENT)
    cluster.server(), cluster.server()
    folder = disk.path / 'a"} 1\\,b="{{ x }}'
    cluster.replicator({"enq/state_dir": folder}, wrapper=disk.wrapper)
    cluster.wait_serving(standbys=1)
    monitor = Monitor(cluster)
    harness.run([*disk.wrapper, "fallocate", "-l", "1850k", disk.path / "most"])
    status = monitor.finds(space="warning")
    assert status["failover_safe"] and str(folder) in messages(status, "space")
    monitor.fires("EnqDiskNearlyFull")
    disk.fill()
    monitor.finds(space="warning", disk="warning", failover="warning")
    monitor.fires("EnqDiskNearlyFull", "EnqDiskProblem", "EnqFailoverNotSafe")
    assert r'a\"} 1\\' in monitor.last.text
    report = promtool("check", "metrics", input=monitor.last.text, expect=None)
    assert [line for line in report.stderr.splitlines() if not line.startswith("sap_")] == []
    disk.free()


def test_files_that_a_daemon_cannot_use_or_write(cluster):
    profile = cluster.folder / "server.pfl"
    profile.write_text("enq/max_connections = 100\n")
    server = cluster.start_store({"pf": profile})
    monitor = Monitor(cluster)
    profile.write_text("enq/max_connections = 200\n")
    server.signal(signal.SIGHUP)
    status = monitor.finds(reload="warning")
    assert "restart to change enq/max_connections" in messages(status, "reload")

    profile.write_text("enq/lease = soon\n")
    server.signal(signal.SIGHUP)
    server.wait_for_log("the profile was not reloaded")
    log = server.state_dir / "enqserver-audit.log"
    wait_until(log.exists, "the audit log")
    log.rename(log.with_name("kept"))
    log.mkdir()
    cluster.ctl("lock", "T", "1", "--owner", "ann")
    status = monitor.finds(reload="warning", audit="warning")
    assert "keeps its old settings" in messages(status, "reload")
    monitor.fires("EnqReloadIncomplete", "EnqAuditLogFails")
    log.rmdir()


def test_a_standby_whose_certificate_expires_makes_a_failover_unsafe(cluster):
    calendar = Calendar(cluster)
    site = Site(cluster).start(PATIENT)
    standby, = set(cluster.servers) - {site.primary}
    monitor = Monitor(cluster, calendar)
    site.setup("--renew", standby.address, "--days", "40")
    site.update(standby.address)
    wait_until(lambda: standby.address in cluster.status()["first_expiry"]["of"], "the renewal")
    monitor.finds()
    expiry = f'enq_certificate_expiry_seconds{{of="the certificate of {standby.address}"}}'
    assert round(monitor.fires()[expiry] / DAY_S) == 40
    assert re.search(f"Expiry +20.*{standby.address}", cluster.ctl("status").stdout)

    calendar.go_to_day(11)
    assert monitor.finds(certificate="warning")["failover_safe"]
    monitor.fires("EnqCertificateExpires")

    calendar.go_to_day(41)
    status = cluster.status()
    assert not status["failover_safe"] and status["health"] == "failed"
    assert "certificate has expired" in status["failover_verdict"]
    assert not cluster.status(site.primary)["failover_safe"]
    samples = monitor.fires("EnqCertificateExpires", "EnqCertificateInvalid", "EnqHostDown",
                            "EnqFailoverNotSafe")
    assert samples[expiry] < 0


def test_the_first_expiry_may_be_a_connected_clients(cluster):
    site = Site(cluster, ["app", "billing"])
    site.setup("--renew", "--client", "billing", "--days", "20")
    site.start()
    assert "billing" not in cluster.status()["first_expiry"]["of"]
    client = site.raw("billing").greet(observe=True)
    wait_until(lambda: "billing" in messages(cluster.status(), "certificate"), "the warning")
    assert "billing" in cluster.status()["first_expiry"]["of"]
    client.close()

    site.setup("--revoke", "billing")
    site.update(cluster.hosts[0])
    wait_until(lambda: "crl.pem differs" in messages(cluster.status(), "settings"), "the warning")


@pytest.mark.skipif(not shutil.which("etcd"), reason="etcd is not installed")
def test_with_etcd_a_host_may_be_lost_until_etcd_takes_no_writes(cluster):
    etcd = Etcd(cluster, cluster.hosts[:1], options=["--quota-backend-bytes", "500000"])
    etcd.wait_healthy()
    cluster.settings.update(etcd.settings)
    start_hosts(cluster, "ab", "c")
    monitor = Monitor(cluster)
    assert "no sound spare" in monitor.finds(host_loss="warning")["host_loss_verdict"]
    cluster.replicator({"enq/hostname": "d"})
    assert monitor.finds()["host_loss"] == "survived"
    monitor.fires()

    etcd.ctl("put", "big", input="x" * 600000, expect=1)
    status = monitor.finds(arbiter="warning", failover="warning", host_loss="warning")
    assert status["serving"] and "NOSPACE" in messages(status, "arbiter")
    assert monitor.fires("EnqArbiterUnavailable", "EnqFailoverNotSafe",
                         "EnqHostLossStopsService")["enq_serving"] == 1


def test_an_exporter_that_is_stale_or_down_is_an_alert(cluster):
    cluster.start_store()
    monitor = Monitor(cluster)
    monitor.fires("EnqNotMonitored", is_cached=True)
    monitor.web.process.stop()
    monitor.fires("EnqNotMonitored")
