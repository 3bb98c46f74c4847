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
from names import Names, thread_count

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


def own_etcd(cluster, *options):
    cluster.use_hosts(1)
    etcd = Etcd(cluster, cluster.hosts, options=options)
    etcd.wait_healthy()
    cluster.settings.update(etcd.settings)
    return etcd


def wait_for_problem(cluster, words, serving=False):
    wait_until(lambda: words in cluster.status().get("arbiter_problem", ""), repr(words))
    assert cluster.status()["serving"] == serving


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
        if not (self.server.forgets and b"EQUAL" in request):
            self.send_response(response.status)
            self.end_headers()
            self.wfile.write(reply)


def test_a_swap_whose_reply_is_lost_holds_up_a_takeover_but_no_primary(cluster, etcd):
    with http.server.ThreadingHTTPServer((cluster.address(9), 2379), ForgetfulRelay) as relay:
        relay.etcd, relay.forgets = etcd, True
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        server = cluster.server({"enq/etcd/endpoints": f"http://{cluster.address(9)}",
                                 "enq/etcd/ca": None, "enq/etcd/cert": None,
                                 "enq/etcd/cert_key": None})
        replica = cluster.replicator()
        written = wait_until(lambda: etcd.record(cluster.prefix), "the write")
        wait_for_problem(cluster, "Empty reply")
        relay.forgets = False
        cluster.wait_serving()
        assert cluster.status()["table_id"] in written

        relay.forgets = True
        spare = cluster.replicator({"enq/hostname": "elsewhere"})
        server.wait_for_log("both must acknowledge")
        cluster.ctl("lock", "VBAK", "1", "--owner", "ann")
        server.kill()
        replica.kill()
        relay.forgets = False
        server.start()
        spare.wait_for_log("now the replica")
        assert len(cluster.locks()) == 1
        relay.shutdown()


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
    wait_for_problem(cluster, " alert ")  # Its words differ between TLS 1.2 and 1.3.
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


def test_a_primary_goes_on_answering_while_etcd_is_out_of_space(cluster):
    etcd = own_etcd(cluster, "--quota-backend-bytes", "500000")
    cluster.server()
    cluster.replicator()
    cluster.wait_serving()
    assert "space exceeded" in etcd.ctl("put", "big", input="x" * 600000, expect=1).stderr
    spare = cluster.replicator({"enq/hostname": "elsewhere"})
    spare.wait_for_log("the copy is whole")
    wait_for_problem(cluster, "NOSPACE", serving=True)
    assert "NOSPACE" in cluster.ctl("replica", "adopt", expect=1).stderr
    assert "NOT SAFE: the arbiter is unavailable" in cluster.ctl("status", expect=None).stdout
    cluster.ctl("lock", "VBAK", "1", "--owner", "ann")
    etcd.ctl("alarm", "disarm")
    spare.wait_for_log("now the replica")
    assert len(cluster.locks()) == 1


def test_a_gateway_that_is_off_is_named(cluster):
    own_etcd(cluster, "--enable-grpc-gateway=false")
    cluster.server()
    wait_for_problem(cluster, "set enable-grpc-gateway to true")


def enable_users(etcd):
    """Returns a function that runs etcdctl as root."""
    for line in ("user add root:top", "user add enq:first-secret", "role add enq",
                 "role grant-permission enq readwrite /enq/00/record", "user grant-role enq enq",
                 "auth enable"):
        etcd.ctl(*line.split())
    return lambda line, **options: etcd.ctl("--user", "root:top", *line.split(), **options)


def test_users_and_roles(cluster):
    etcd = own_etcd(cluster, "--bcrypt-cost", "4")
    credentials = cluster.folder / "credentials"
    credentials.write_bytes(b"\xef\xbb\xbfenq:first-secret\r\n")
    server = cluster.server({"enq/etcd/credentials": credentials})
    cluster.replicator()
    cluster.wait_serving()

    as_root = enable_users(etcd)
    as_root("role grant-permission enq read /enq/00/record")
    wait_for_problem(cluster, "must be allowed to read and write", serving=True)
    as_root("role grant-permission enq readwrite /enq/00/record")
    as_root("user passwd enq --interactive=false", input="second:secret\n")
    wait_for_problem(cluster, "refuses the user or password", serving=True)
    credentials.write_text("enq:second:secret")
    wait_until(lambda: not cluster.status()["arbiter_problem"], "the new password to count")
    assert "secret" not in server.log()

    server.settings["enq/etcd/credentials"] = None
    server.restart()
    wait_for_problem(cluster, "it has users and roles: set enq/etcd/credentials")
    server.settings.update({"enq/etcd/cert": etcd.tls / "named.pem",
                            "enq/etcd/cert_key": etcd.tls / "named.key"})
    server.restart()
    wait_for_problem(cluster, "without a common name")


def test_a_token_that_is_no_longer_valid_is_replaced_unnoticed(cluster):
    key = cluster.folder / "jwt.key"
    run(["openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", key])
    as_root = enable_users(own_etcd(cluster, "--bcrypt-cost", "4", "--auth-token",
                                    f"jwt,priv-key={key},sign-method=ES256,ttl=2s"))
    (cluster.folder / "credentials").write_text("enq:first-secret\n")
    server = cluster.server({"enq/etcd/credentials": cluster.folder / "credentials"})
    cluster.replicator()
    cluster.wait_serving()
    as_root("role add other")  # A token names the revision of all users and roles.
    cluster.replicator({"enq/hostname": "elsewhere"}).wait_for_log("now the replica")
    assert "its own token" not in server.log()


def test_a_member_is_followed_to_a_new_address(cluster, etcd):
    names = Names(cluster.folder / "names")
    cluster.server({"enq/etcd/endpoints": "https://etcd"}, wrapper=names.wrapper)
    cluster.replicator()
    wait_for_problem(cluster, "the name is not known")
    names.set(etcd=cluster.address(8))
    wait_for_problem(cluster, "connect")
    names.set(etcd=" ".join([cluster.address(9), *etcd.urls]))
    cluster.wait_serving()


def test_a_resolver_that_hangs_costs_one_thread_a_member(cluster, etcd):
    names = Names(cluster.folder / "names")
    names.hang()
    server = cluster.server({"enq/etcd/endpoints": "https://a,https://b,https://c"},
                            wrapper=names.wrapper)
    wait_for_problem(cluster, "the name server has not answered")
    assert thread_count(server) < 20
    assert server.stop() == 0


@pytest.mark.parametrize("content", [b"secret", b"enq:", b"enq:secret\nmore", b"enq:\xffsecret",
                                     b"enq:" + b"secret" * 200],
                         ids=["no name", "no password", "two lines", "not UTF-8", "too long"])
def test_bad_credentials_are_refused_and_not_quoted(cluster, content):
    (cluster.folder / "credentials").write_bytes(content)
    server = cluster.server({"enq/arbiter": "etcd",
                             "enq/etcd/endpoints": f"https://{cluster.address(9)}",
                             "enq/etcd/credentials": cluster.folder / "credentials"})
    assert server.wait() == 2
    assert "enq/etcd/credentials" in server.log() and "secret" not in server.log()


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
