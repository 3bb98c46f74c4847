"""enqctl web: the metrics, the alert rules, and who may ask for what."""

import http.client
import json
import os
import pathlib
import pty
import re
import shutil
import socket

import pytest

import harness
from secured import Site

SAP_METRICS = {f"sap_enqueue_server_{name}" for name in [
    *(f"{what}_{part}" for what in ("locks", "owner", "arguments")
      for part in ("now", "high", "max", "state")),
    "enqueue_requests", "enqueue_rejects", "enqueue_errors", "dequeue_requests", "dequeue_errors",
    "dequeue_all_requests", "cleanup_requests", "backup_requests", "reporting_requests",
    "compress_requests", "verify_requests", "lock_time", "lock_wait_time", "server_time",
    "replication_state"]}
ALERTS = harness.ROOT / "deploy/enqctl/web/alerts.yml"
ALERT_TESTS = pathlib.Path(__file__).with_name("alerts_test.yml")


class Web:
    def __init__(self, cluster, *options):
        self.host = cluster.address(200)
        command = cluster.ctl_command("web", "--listen", f"{self.host}:0", *options)
        self.process = cluster.background("web", command)
        self.url, port = self.process.wait_for_log(r"(http://.*:(\d+)/)").groups()
        self.port = int(port)

    def get(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.host, self.port, harness.PATIENCE_S)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def secret_file(self):
        return pathlib.Path(self.process.wait_for_log(r"secret is in (.*)\n")[1])

    def metrics(self):
        lines = self.get("/metrics").text.splitlines()
        samples = [line.rsplit(" ", 1) for line in lines if line[0] != "#"]
        return {name: float(value) for name, value in samples}


def promtool(*arguments, **options):
    program = shutil.which("promtool") or pytest.skip("promtool is not installed")
    return harness.run([program, *arguments], **options)


def test_metrics_have_saps_names_and_all_that_the_alerts_and_docs_name(cluster):
    cluster.start_pair()
    web = Web(cluster)
    cluster.ctl("lock", "T", "1", "T", "2", "--owner", "ann")
    cluster.ctl("lock", "T", "1", "--owner", "bob", expect=1)
    metrics = web.metrics()
    assert {name for name in metrics if name.startswith("sap_")} == SAP_METRICS
    assert len(SAP_METRICS) == 27
    expected = {"locks_now": 2, "owner_now": 1, "enqueue_requests": 2, "enqueue_rejects": 1,
                "locks_state": 2, "replication_state": 2}
    assert {name: metrics[f"sap_enqueue_server_{name}"] for name in expected} == expected
    names = {re.sub(r"(_sum|_count|{.*)$", "", name) for name in metrics}
    names.add("enq_certificate_expiry_seconds")  # Only with TLS: see test_health.py.
    assert set(re.findall(r"\b(?:enq|sap)_\w+", ALERTS.read_text())) <= names
    documented = re.findall(r"`(enq_\w+)", (harness.ROOT / "docs/monitoring.md").read_text())
    assert set(documented) == names - SAP_METRICS
    # SAP's names are older than Prometheus's conventions.
    report = promtool("check", "metrics", input=web.get("/metrics").text, expect=None)
    assert [line for line in report.stderr.splitlines() if not line.startswith("sap_")] == []


def test_metrics_leave_out_a_count_that_is_unknown(cluster):
    primary, standby, replicator = cluster.start_pair()
    web = Web(cluster)
    cluster.ctl("bench", "--fill", "100")
    replicator.freeze()
    primary.kill()
    metrics = web.metrics()
    assert "sap_enqueue_server_locks_now" not in metrics and metrics["enq_serving"] == 0
    assert metrics["sap_enqueue_server_locks_state"] == 1
    assert metrics["sap_enqueue_server_replication_state"] == 4
    assert list(json.loads(web.get("/api/locks").text)) == ["problem"]
    replicator.thaw()
    harness.wait_until(lambda: "sap_enqueue_server_locks_now" in web.metrics())
    metrics = web.metrics()
    assert metrics["sap_enqueue_server_locks_now"] == 100
    assert metrics[f'enq_server_up{{server="{primary.address}:3200"}}'] == 0
    assert metrics[f'enq_takeovers_total{{server="{standby.address}:3200"}}'] == 1


def test_no_alert_fires_without_cause():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", ALERT_TESTS)


def test_the_site_is_read_only_and_checks_the_host_header(cluster):
    web = Web(cluster, "--allow-host", "enq.example,other.example")
    for path in "/", "/metrics", "/api/state", "/api/locks":
        for host in "localhost:9", web.host, "ENQ.example:80", "[::1]":
            assert web.get(path, Host=host).status == 200
        for host in "evil.example", "localhost.evil.example", "localhost:1.evil", "", "192.0.2.1":
            assert web.get(path, Host=host).status == 403
    assert "default-src 'none'" in web.get("/").headers["Content-Security-Policy"]
    assert web.get("/api/locks", "POST").status == 405
    assert web.get("/../etc/passwd").status == 404
    assert web.get("/api/delete").status == 404
    assert web.process.stop() == 0


def test_only_what_is_asked_for_is_exposed(cluster):
    assert "--expose" in cluster.ctl("web", "--listen", "0.0.0.0:0", expect=2).stderr
    web = Web(cluster, "--expose", "metrics")
    assert web.get("/metrics").status == 200
    assert web.get("/").status == web.get("/api/locks").status == 403
    assert "in use" in cluster.ctl("web", "--listen", f"{web.host}:{web.port}", expect=2).stderr
    for bad in "8032", "localhost:http", "localhost:70000":
        cluster.ctl("web", "--listen", bad, expect=2)


def test_idle_connections_block_nobody_and_are_closed(cluster):
    web = Web(cluster)
    idle = [socket.create_connection((web.host, web.port), harness.PATIENCE_S) for _ in range(20)]
    idle[0].sendall(b"GET / HT")
    assert web.get("/metrics").status == 200
    for connection in idle:
        with connection:
            assert connection.recv(1) == b""


def test_another_site_gets_the_page_but_no_answers(cluster):
    web = Web(cluster)
    for site in "cross-site", "same-site":
        assert web.get("/", **{"Sec-Fetch-Site": site}).status == 200  # A link that was sent.
        assert web.get("/api/locks", **{"Sec-Fetch-Site": site}).status == 403
    assert web.get("/api/locks", "OPTIONS", Origin="http://evil.example").status == 405


def test_a_bad_search_names_its_fault(cluster):
    cluster.start_store()
    web = Web(cluster)
    for search, fault in [("from=-1", "numbers"), ("older=soon", "such as 15m"),
                          ("user=%C3", "UTF-8"), ("q=" + "a+" * 30, "at most 8 words"),
                          ("q=" + "a" * 601, "longer than")]:
        assert fault in json.loads(web.get(f"/api/locks?{search}").text)["problem"]
    assert json.loads(web.get(f"/api/why?q={'N' * 31}+1").text) == {}


def test_with_certificates_only_the_metrics_need_no_secret(cluster):
    Site(cluster).start()
    cluster.ctl("lock", "T", "1", "--owner", "ann")
    web = Web(cluster)
    path, secret = web.secret_file(), web.secret_file().read_text().strip()
    assert web.metrics()["sap_enqueue_server_locks_now"] == 1
    for question in "state", "locks", "why?q=T+1", "waiters", "top":
        for wrong in "", secret[:-1], secret + "0":
            refusal = web.get(f"/api/{question}", **{"Enq-Secret": wrong})
            assert (refusal.status, json.loads(refusal.text)) == (403, {"needs_secret": True})
        assert web.get(f"/api/{question}").status == 403
        assert web.get(f"/api/{question}", **{"Enq-Secret": secret}).status == 200
    assert web.get("/api/locks", Host="evil.example", **{"Enq-Secret": secret}).status == 403
    assert path.stat().st_mode & 0o777 == 0o600
    assert web.process.stop() == 0
    assert secret not in web.process.log() and not path.exists()

    terminal, its_end = pty.openpty()
    command = cluster.ctl_command("web", "--listen", f"{web.host}:{web.port}")
    with harness.spawn(command, stdout=its_end) as child, open(terminal) as screen:
        os.close(its_end)
        screen.readline()
        printed = screen.readline().split()[-1]
        status = web.get("/api/locks", **{"Enq-Secret": printed}).status
        child.terminate()
    assert status == 200 and printed != secret


def test_a_secret_file_is_made_or_read_and_a_weak_one_is_refused(cluster):
    path = cluster.folder / "secret"

    def admits(secret):
        web = Web(cluster, "--secret-file", path)
        statuses = [web.get("/api/state", **{"Enq-Secret": each}).status for each in (secret(), "")]
        assert web.process.stop() == 0
        web.process.log_path.unlink()
        return statuses == [200, 403]

    def refusal(path):
        return cluster.ctl("web", "--secret-file", path, expect=2).stderr

    assert admits(lambda: path.read_text().strip())
    path.write_text("\ufeff saved by an editor \r\n")
    assert admits(lambda: "saved by an editor")
    path.chmod(0o644)
    assert "open to every user" in refusal(path)
    path.chmod(0o640)
    for weak in "", "short", "x" * 257, "two lines that are\nlong enough", "ü" * 20:
        path.write_text(weak)
        assert "16 to 256 printable" in refusal(path)
    assert "cannot create" in refusal(cluster.folder / "missing/secret")
