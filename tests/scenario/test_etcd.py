"""A server's link to etcd. These run on loopback, and need no root."""

import http.client
import http.server
import shutil
import socket
import ssl
import threading

import pytest

from etcd_members import Etcd, make_certificates
from harness import Cluster, run, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("etcd"), reason="etcd is not installed")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A cluster of one etcd member. Each test has its own key there."""
    owner = Cluster(tmp_path_factory.mktemp("etcd"))
    try:
        etcd = Etcd(owner, owner.hosts[:1])
        etcd.wait_healthy()
        yield owner, etcd
    finally:
        owner.close()


@pytest.fixture
def etcd(shared, cluster):
    cluster.use_hosts(1)
    cluster.settings.update({**shared[1].settings, "enq/etcd/key": cluster.prefix})
    return shared[1]


def wait_for_problem(cluster, words):
    wait_until(lambda: words in cluster.status().get("arbiter_problem", ""), repr(words))
    assert not cluster.status()["serving"]


def test_the_record_is_text_and_neither_a_silent_member_nor_a_proxy_matters(cluster, etcd):
    with (socket.create_server((cluster.address(8), 2379)),
          socket.create_server((cluster.address(9), 3128)) as proxy):
        cluster.environment.update({"https_proxy": f"http://{cluster.address(9)}:3128",
                                    "no_proxy": "", "NO_PROXY": ""})
        endpoints = [f"https://{cluster.address(8)}", f"https://{cluster.address(7)}/",
                     *etcd.urls.values()]
        cluster.server({"enq/etcd/endpoints": ", ".join(endpoints)})
        cluster.replicator()
        cluster.wait_serving()
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    record = cluster.status()["record"]
    assert etcd.record(cluster.prefix) == (
        f"table={record['table_id']} epoch={record['epoch']} replica={record['replica']}")


class ForgetfulRelay(http.server.BaseHTTPRequestHandler):
    """Passes requests on to etcd, and drops the reply to each write while `forgets` is set."""

    def do_POST(self):
        etcd = self.server.etcd
        context = ssl.create_default_context(cafile=etcd.tls / "ca.pem")
        context.load_cert_chain(etcd.tls / "client.pem", etcd.tls / "client.key")
        request = self.rfile.read(int(self.headers["Content-Length"]))
        member = http.client.HTTPSConnection(*etcd.urls, 2379, context=context)
        member.request("POST", self.path, request)
        response = member.getresponse()
        reply = response.read()
        member.close()
        if not (self.server.forgets and b"request_put" in request):
            self.send_response(response.status)
            self.end_headers()
            self.wfile.write(reply)


def test_a_swap_whose_reply_is_lost_is_resolved_before_anything_is_served(cluster, etcd):
    with http.server.ThreadingHTTPServer((cluster.address(9), 2379), ForgetfulRelay) as relay:
        relay.etcd, relay.forgets = etcd, True
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        cluster.server({"enq/etcd/endpoints": f"http://{cluster.address(9)}", "enq/etcd/ca": None,
                        "enq/etcd/cert": None, "enq/etcd/cert_key": None})
        cluster.replicator()
        written = wait_until(lambda: etcd.record(cluster.prefix), "the write")
        wait_for_problem(cluster, "Empty reply")
        relay.forgets = False
        cluster.wait_serving()
        relay.shutdown()
    assert cluster.status()["table_id"] in written


def test_a_value_that_is_no_record_is_named_and_left_alone(cluster, etcd):
    etcd.set_record("somebody else's", cluster.prefix)
    cluster.server()
    cluster.replicator()
    wait_for_problem(cluster, "not a record: somebody else's")
    assert etcd.record(cluster.prefix) == "somebody else's"


def test_a_standby_without_any_record_waits_and_says_why(cluster, etcd):
    cluster.use_hosts(2)
    primary, standby, replicator = cluster.start_pair()
    record = etcd.record(cluster.prefix)
    standby.kill()
    shutil.rmtree(standby.state_dir)
    primary.kill()
    etcd.set_record("", cluster.prefix)
    standby.start()
    wait_until(lambda: "the arbiter has no record" in cluster.status()["reason"], "the reason")
    assert replicator.log().count("granting epoch") == 1
    etcd.set_record(record, cluster.prefix)
    assert cluster.wait_serving() is standby


def test_each_side_checks_the_certificate_of_the_other(cluster, etcd):
    server = cluster.server({"enq/etcd/cert": None, "enq/etcd/cert_key": None})
    cluster.replicator()
    wait_for_problem(cluster, "bad certificate")
    stranger = make_certificates(cluster.folder / "stranger", cluster.hosts)
    server.settings.update({**etcd.settings, "enq/etcd/ca": stranger / "ca.pem"})
    server.restart()
    wait_for_problem(cluster, "SSL certificate problem")


def test_new_certificate_files_for_etcd_count_without_a_restart(cluster, etcd):
    own = make_certificates(cluster.folder / "own", cluster.hosts)
    cluster.server({"enq/etcd/ca": own / "ca.pem", "enq/etcd/cert": own / "client.pem",
                    "enq/etcd/cert_key": own / "client.key"})
    wait_for_problem(cluster, "SSL certificate problem")
    for name in "ca.pem", "client.pem", "client.key":
        (own / name).write_bytes((etcd.tls / name).read_bytes())
    wait_until(lambda: not cluster.status(cluster.hosts[0])["arbiter_problem"], "etcd's answer")


def test_members_of_different_clusters_are_refused(cluster, shared, etcd):
    other = Etcd(cluster, shared[0].hosts[1:], tls=etcd.tls)
    other.wait_healthy()
    cluster.server({"enq/etcd/endpoints": ",".join([*etcd.urls.values(), *other.urls.values()])})
    wait_for_problem(cluster, "different etcd clusters")


@pytest.mark.parametrize("setting, cause", [
    ("enq/etcd/endpoints=127.0.0.1:2379", "expected https://HOST"),
    ("enq/etcd/endpoints=ftp://127.0.0.1", "expected https://HOST"),
    ("enq/etcd/endpoints=http://127.0.0.1/v3", "expected https://HOST"),
    ("enq/etcd/endpoints=,", "at least one"),
    ("enq/etcd/endpoints=" + ",".join(["http://127.0.0.1"] * 10), "too many"),
    ("enq/etcd/ca=absent.pem", "No such file"),
])
def test_a_bad_setting_is_named(cluster, setting, cause):
    server = cluster.server({"enq/arbiter": "etcd",
                             "enq/etcd/endpoints": f"https://{cluster.address(9)}"}, start=False)
    setting = setting.replace("127.0.0.1", cluster.address(9))
    complaint = run([*server.command(), setting], expect=2).stderr
    assert setting.split("=")[0] in complaint and cause in complaint
