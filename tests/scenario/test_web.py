"""enqctl web: the metrics, the alert rules and the page."""

import http.client
import json
import pathlib
import re
import shutil
import socket

import pytest

import harness
from browser import Browser

SAP_METRICS = {f"sap_enqueue_server_{name}" for name in [
    *(f"{what}_{part}" for what in ("locks", "owner", "arguments")
      for part in ("now", "high", "max", "state")),
    "enqueue_requests", "enqueue_rejects", "enqueue_errors", "dequeue_requests", "dequeue_errors",
    "dequeue_all_requests", "cleanup_requests", "backup_requests", "reporting_requests",
    "compress_requests", "verify_requests", "lock_time", "lock_wait_time", "server_time",
    "replication_state"]}
ALERTS = harness.ROOT / "deploy/enqctl/web/alerts.yml"
ALERT_TESTS = pathlib.Path(__file__).with_name("alerts_test.yml")
ATTACK = "<script>document.title='hit'</script><img src=x onerror=\"document.title='hit'\">"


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
    assert set(re.findall(r"\b(?:enq|sap)_\w+", ALERTS.read_text())) <= names
    documented = re.findall(r"`(enq_\w+)", (harness.ROOT / "docs/monitoring.md").read_text())
    assert set(documented) == names - SAP_METRICS
    # SAP's names are older than Prometheus's conventions.
    report = promtool("check", "metrics", input=web.get("/metrics").text, expect=None)
    assert [line for line in report.stderr.splitlines() if not line.startswith("sap_")] == []


def test_field_case_16_metrics_leave_out_a_count_that_is_unknown(cluster):
    primary, standby, replicator = cluster.start_pair()
    web = Web(cluster)
    cluster.ctl("bench", "--fill", "100")
    replicator.freeze()
    primary.kill()
    metrics = web.metrics()
    assert "sap_enqueue_server_locks_now" not in metrics and metrics["enq_serving"] == 0
    assert metrics["sap_enqueue_server_locks_state"] == 1
    assert metrics["sap_enqueue_server_replication_state"] == 4
    assert json.loads(web.get("/api/locks").text)["locks"] is None
    replicator.thaw()
    harness.wait_until(lambda: "sap_enqueue_server_locks_now" in web.metrics())
    metrics = web.metrics()
    assert metrics["sap_enqueue_server_locks_now"] == 100
    assert metrics[f'enq_server_up{{server="{primary.address}:3200"}}'] == 0
    assert metrics[f'enq_takeovers_total{{server="{standby.address}:3200"}}'] == 1


def test_each_alert_fires_when_it_should():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", ALERT_TESTS)
    names = re.findall(r"alert: (\w+)", ALERTS.read_text())
    assert [name for name in names if name not in ALERT_TESTS.read_text()] == []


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
    assert web.get("/api/locks?cursor=-1").status == 400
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


def test_the_page_in_a_browser(cluster):
    primary, standby, replicator = cluster.start_pair()
    cluster.ctl("lock", "<b>", ATTACK, "--owner", "<i>o</i>", "--user", ATTACK)
    cluster.ctl("lock", "<b>", ATTACK, "--owner", "other", expect=1)
    cluster.ctl("bench", "--fill", "40000")
    cluster.ctl("lock", "LAST", "needle@\u202e", "--generic", "--owner", "ann")
    web = Web(cluster)
    with Browser(cluster.folder / "chromium") as page:
        page.call("Page.navigate", url=web.url)
        page.wait_for("#locks", "40,002")
        page.wait_for("#rows", ATTACK)
        assert ATTACK in page.text("#top-contended") and ATTACK in page.text("#top-users")
        assert page.evaluate("document.querySelectorAll('main :is(script, img, b, i)').length") == 0
        page.wait_for("#found", "The first 50 locks")
        page.click("#more")
        page.wait_for("#found", "The first 100 locks")
        page.type("#search", "needle")
        page.wait_for("#found", "1 lock,")
        assert "needle@\\u202e" in page.text("#rows")

        replicator.freeze()
        primary.kill()
        page.wait_for("#locks", "unavailable")
        assert page.text("#service") == "Not serving"
        replicator.thaw()
        page.wait_for("#locks", "40,002")
        assert f"{standby.address}:3200primary" in page.text("#nodes")

        assert page.evaluate("document.querySelectorAll('svg .curve').length") >= 3
        assert page.evaluate("document.title") == "enq"
        assert page.seen("Runtime.exceptionThrown") == page.seen("Log.entryAdded") == []
        fetched = {request["request"]["url"] for request in page.seen("Network.requestWillBeSent")}
        assert fetched and all(url.startswith((web.url, "data:")) for url in fetched)
