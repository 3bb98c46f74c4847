"""The page of enqctl web, in a browser. Links and buttons are used by keyboard."""

import base64
import re
import shutil
import socket

import pytest

import bulk_client as bulk
import harness
from browser import Browser
from etcd_members import Etcd
from secured import Site
from test_web import Web

ATTACK = "<script>document.title='hit'</script><img src=x onerror=\"document.title='hit'\">"
LONG_ARGUMENT = "W" * 150
KEYS = "#rows .locks td:first-child a"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture
def page(browser):
    browser.resize(1280)
    yield browser
    errors = browser.seen("Runtime.exceptionThrown")
    browser.open("about:blank")
    assert errors == []


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The Web of a server with some locks to find among 100,000."""
    cluster = harness.Cluster(tmp_path_factory.mktemp("shop"))
    try:
        cluster.start_store()
        cluster.ctl("lock", "<b>", ATTACK, "--owner", "<i>o</i>", "--user", ATTACK)
        cluster.ctl("lock", "<b>", ATTACK, "--owner", "other", expect=1)
        cluster.ctl("lock", "LONG", LONG_ARGUMENT, "--owner", "o" * 64, "--user", "u" * 128)
        orders = [word for number in range(50) for word in ("VBAP", f"{number:010}")]
        cluster.ctl("lock", *orders, "--owner", "j", "--user", "joanna")
        cluster.ctl("bench", "--fill", "100000", "--keys", "scattered")
        cluster.ctl("lock", "VBAK", "0000004711", "--owner", "a", "--user", "ann")
        cluster.ctl("lock", "VBAK", "00000099@@", "--generic", "--owner", "g", "--user", "gus")
        cluster.ctl("lock", "MARC", "100  *\u202e*", "BLANK", "", "--owner", "m", "--ttl", "1h")
        yield Web(cluster)
    finally:
        assert cluster.close() == []


def search(page, text, selector="#search"):
    """Returns the keys of the locks that it finds."""
    page.type(selector, text)
    page.enter()
    return results(page)


def results(page):
    page.wait_for("#results .age", "As of")
    return page.texts(KEYS)


def test_a_lock_is_found_however_its_key_is_typed(page, shop):
    page.open(shop.url)
    assert len(results(page)) == 20
    for text in ["VBAK 0000004711", "\u00a0VBAK\t0000004711 ", "0000004711 ", "0000004711 VBAK",
                 "VBAK *4711", "VBAK 4711", "*0000004711"]:
        assert search(page, text) == ["VBAK 0000004711"], text
    assert search(page, "VBAK 0000009901") == ["VBAK 00000099@@"]
    assert "is locked" in page.text("#found") and "gus" in page.text("#rows")
    assert search(page, "VBAK 0000004712") == []
    assert "VBAK 0000004712 is not locked" in page.text("#found")
    assert search(page, "MARC") == ["MARC 100 *\\u202e*"]
    page.press(KEYS)
    page.wait_for("#found", "is locked")
    assert search(page, "BLANK") == ["BLANK"]
    page.press(KEYS)
    page.wait_for("#found", "BLANK is locked")


def test_a_user_is_found_apart_from_longer_names(page, shop):
    page.open(shop.url)
    results(page)
    assert search(page, "ann") == ["VBAK 0000004711"]
    page.press("#found a")
    page.wait_for("#rows", "joanna")
    page.open(shop.url)
    results(page)
    page.press("#fields summary")
    assert search(page, "ann", "[name=user]") == ["VBAK 0000004711"]
    assert search(page, "1h", "[name=older]") == []
    page.press("#clear")
    assert len(results(page)) == 20


def test_a_search_survives_reloading_sending_paging_and_going_back(page, shop):
    page.open(shop.url)
    everything = results(page)
    page.type("#search", "joanna")  # Without Enter.
    page.wait_for("#found a")
    pages = [results(page)]
    for _ in range(2):
        page.press("#next")
        pages.append(results(page))
    assert sum(pages, []) == [f"VBAP {number:010}" for number in range(50)]
    page.press("#previous")
    assert results(page) == pages[1]
    address = page.evaluate("location.href")
    for expected in pages[2], pages[1], pages[0], everything:
        page.evaluate("history.back()")
        harness.wait_until(lambda: page.texts(KEYS) == expected, "the earlier page")
    assert page.evaluate("document.querySelector('#search').value") == ""
    page.open(address)
    assert results(page) == pages[1]
    assert page.evaluate("document.querySelector('#search').value") == "joanna"
    page.press("#previous")
    assert results(page) == pages[0]


def test_a_long_argument_pushes_nothing_out_of_sight(page, shop):
    page.open(shop.url)
    assert f"LONG {LONG_ARGUMENT}" in results(page)
    page.wait_for("#top-users", "joanna")
    for width in 1280, 860, 360:
        page.resize(width)
        assert page.evaluate("""[...document.querySelectorAll('td, .card')].every(node =>
            node.scrollWidth <= node.clientWidth &&
            node.getBoundingClientRect().right <= innerWidth)"""), width
    assert re.search(r"ago, \d\d:\d\d:\d\d", page.text("#rows"))


def test_the_state_of_a_holder_is_explained(page, shop):
    page.open(shop.url + "?q=ann")
    page.wait_for("#rows .legend", "detached No program answers for it")
    page.open(shop.url + "?owner=m")
    page.wait_for("#rows .legend", "expiring Its owner has a time to live")
    assert re.search(r"expiring \d\d min left", page.text("#rows td"))


def test_users_text_stays_text_and_nothing_comes_from_elsewhere(page, shop):
    page.open(shop.url)
    page.wait_for("#rows", ATTACK)
    page.wait_for("#top-contended", ATTACK)
    page.press("#top-contended a")
    page.wait_for("#found", f"<b> {ATTACK} is locked")
    assert page.evaluate("document.querySelectorAll('main :is(script, img, b, i)').length") == 0
    assert page.evaluate("document.title").startswith("enq")
    assert page.seen("Log.entryAdded") == []
    fetched = {request["request"]["url"] for request in page.seen("Network.requestWillBeSent")}
    assert fetched and all(url.startswith((shop.url, "data:")) for url in fetched)


def test_waiters_are_shown_with_what_they_want_and_who_is_in_their_way(page, cluster):
    cluster.start_store()
    cluster.ctl("lock", "VBAK", "1", "--owner", "a", "--user", "ann", "--mode", "S")
    for count, (user, mode) in enumerate([("bob", "E"), ("cid", "S")], 1):
        cluster.background(user, cluster.ctl_command(
            "lock", "VBAK", "1", "--owner", user, "--user", user, "--mode", mode, "--wait", "1h"))
        harness.wait_until(lambda: cluster.status()["waiters"] == count)
    page.open(Web(cluster).url)
    page.wait_for("#queue", "cid")
    first, second = page.texts("#queue tbody tr")
    assert re.match(r"VBAK 1 E \d+ s bob bob \S+ a \(ann\) detached holds VBAK 1 in mode S", first)
    assert re.match(r"VBAK 1 S \d+ s cid cid \S+ the waiters ahead of it", second)
    page.press("#queue a")
    page.wait_for("#found", "VBAK 1 is locked, with 1 holder. 2 waiting.")
    assert len(page.texts("#rows .waits tbody tr")) == 2


def test_the_list_follows_its_holders_and_says_when_it_is_stale(page, cluster):
    server = cluster.start_store()
    holders = [bulk.session(server) for _ in range(2)]
    for number, holder in enumerate(holders):
        assert holder.call(bulk.lock(b"%d" % number, [b"%d" % number])) == 0
    page.open(Web(cluster).url)
    assert results(page) == ["RAW 0", "RAW 1"] and page.texts("#rows td .good") == ["alive"] * 2
    page.focus(KEYS)
    holders[0].close()
    assert holders[1].call(bulk.release(b"1")) == 0
    page.wait_for("#rows .legend", "silent Its program has lost its connection")
    page.wait_for("#found", "1 lock.")
    assert " s left" in page.text("#rows td")
    assert page.evaluate("document.activeElement.textContent") == "RAW 0"
    server.kill()
    page.wait_for("#results.stale .age", "no server answers")
    page.wait_for("#service", "Not serving")
    assert page.text("#locks") == "unavailable" and page.texts(KEYS) == ["RAW 0"]
    page.press("#search")
    page.wait_for("#found", "Cannot search: no server answers")
    holders[1].close()


def test_a_full_table_gets_a_red_notice_and_shows_its_overflows(page, cluster):
    cluster.start_store({"enque/table_size": "1024", "enq/quota_percent": "100"})
    cluster.ctl("bench", "--fill", "100000", "--owner", "hog", expect=4)
    while cluster.ctl("lock", "T", str(cluster.status()["locks"]), "--owner", "hog",
                      expect=(0, 4)).returncode == 0:
        continue
    page.open(Web(cluster).url)
    page.wait_for("#findings .bad", "may refuse any new lock")
    page.wait_for("#overflows", "the table was full, and hog was refused")
    assert "met a full table or quota" in page.text("#findings")
    assert page.text("#refused") != "0%" and page.texts("#service .good") == []


def test_copies_on_one_host_are_a_warning_and_a_dead_replicator_keeps_its_card(page, cluster):
    for name in "ab":
        cluster.server({"enq/hostname": name})
    replicator = cluster.replicator({"enq/hostname": "a"})
    cluster.wait_serving(standbys=1)
    if cluster.status()["host"] != "a":
        cluster.ctl("switchover")
        cluster.wait_serving(standbys=1)
    web = Web(cluster)
    page.open(web.url)
    page.wait_for("#findings .warn", "Both copies are on one host, a")
    page.wait_for("#failover", "Failover is partly safe")
    replicator.kill()
    page.wait_for("#nodes .bad", "Replicator on a not connected")
    web.process.stop()
    web.process.log_path.unlink()
    page.open(Web(cluster).url)  # This one has never seen it.
    page.wait_for("#nodes .bad", "not connected")


def test_with_etcd_a_failover_between_two_looks_is_marked_and_listed(page, cluster):
    shutil.which("etcd") or pytest.skip("etcd is not installed")
    etcd = Etcd(cluster, cluster.hosts[:1])
    etcd.wait_healthy()
    primary, standby, _ = cluster.start_pair(etcd.settings)
    cluster.ctl("lock", "VBAK", "1", "--owner", "a")
    web = Web(cluster)
    page.open(web.url + "?q=VBAK+1")
    page.wait_for("#service", "Serving")
    harness.wait_until(lambda: re.search(r"primary on \S+ up [1-9]", page.text("#nodes")))
    assert page.texts("svg .mark") == []
    web.process.freeze()
    primary.kill()
    primary.start()
    assert cluster.wait_serving(standbys=1) is standby
    web.process.thaw()
    page.wait_for("#events", f"{standby.address}:3200 took over from {primary.address}:3200")
    page.wait_for("#plot-requests .mark", "took over")
    assert results(page) == ["VBAK 1"]


def test_a_frozen_enqctl_web_makes_everything_unknown(page, shop):
    page.open(shop.url)
    page.wait_for("#service", "Serving")
    results(page)
    shop.process.freeze()
    try:
        # Ahead of any timeout of a request: the page goes by the age of what it shows.
        page.evaluate("Date.now = (now => () => now() + 4000)(Date.now)")
        page.wait_for("#service", "Unknown")
        page.wait_for("#results.stale .age", "no answer from enqctl web yet")
    finally:
        shop.process.thaw()
    page.wait_for("#service", "Serving")


def test_with_certificates_the_page_asks_for_the_secret_and_keeps_it_to_itself(page, cluster):
    Site(cluster).start()
    cluster.ctl("lock", "VBAK", "1", "VBAK", "2", "--owner", "a")
    web = Web(cluster)
    secret = web.secret_file().read_text().strip()
    page.open(web.url + "?q=VBAK+2")
    page.type("#secret", "a guess")
    assert "VBAK" not in page.text("body")
    page.enter()
    page.wait_for("#login-problem", "not the current secret")
    assert search(page, f" {secret} ", "#secret") == ["VBAK 2"]
    page.wait_for("#service", "Serving")
    for sent in page.seen("Network.requestWillBeSent"):
        sent["request"]["headers"].pop("Enq-Secret", None)
        assert secret not in str(sent)
    assert page.evaluate("location.href + document.cookie") == web.url + "?q=VBAK+2"
    page.open(web.url)
    assert results(page) == ["VBAK 1", "VBAK 2"]


def start_proxy(cluster, web):
    """nginx with a login and the manual's settings, under a sub-path and at the root."""
    if not (nginx := shutil.which("nginx", path="/usr/sbin:/usr/bin")):
        pytest.skip("nginx is not installed")
    [text] = re.findall(r"```nginx\n(.*?)```", (harness.ROOT / "docs/web.md").read_text(), re.S)
    location = text.replace("127.0.0.1:8032", f"{web.host}:{web.port}")
    folder, address = cluster.folder, cluster.address(201)
    (folder / "users").write_text("ann:{PLAIN}word\n")
    temporary = "".join(f"{kind}_temp_path temporary;"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log access.log; {temporary}
            server {{ listen {address}:8080; auth_basic enq; auth_basic_user_file users;
                {location} {location.replace("/enq/", "/")} }} }}""")
    cluster.background("nginx", [nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((address, 8080)) == 0

    harness.wait_until(listens, "nginx")
    return f"http://{address}:8080"


def test_the_page_works_behind_a_proxy_with_a_login_and_under_a_sub_path(page, cluster):
    cluster.start_store()
    cluster.ctl("lock", "VBAK", "1", "VBAK", "2", "--owner", "a")
    web = Web(cluster, "--allow-host", cluster.address(201),
              "--secret-file", cluster.folder / "secret")
    secret = web.secret_file().read_text().strip()
    proxy = start_proxy(cluster, web)
    login = {"Authorization": "Basic " + base64.b64encode(b"ann:word").decode()}
    page.call("Network.setExtraHTTPHeaders", headers=login)
    try:
        page.open(proxy + "/enq")
        assert search(page, secret, "#secret") == ["VBAK 1", "VBAK 2"]
        page.press(KEYS)
        page.wait_for("#found", "VBAK 1 is locked")
        assert page.evaluate("location.href") == proxy + "/enq/?q=VBAK+1&match=key"
        fetched = {sent["request"]["url"] for sent in page.seen("Network.requestWillBeSent")}
        assert all(url.startswith((proxy + "/enq", "data:")) for url in fetched)
        page.open(proxy + "/?q=*2")
        assert results(page) == ["VBAK 2"]
        web.process.stop()
        page.wait_for("#findings", "status 502")
    finally:
        page.call("Network.setExtraHTTPHeaders", headers={})
    assert secret not in (cluster.folder / "access.log").read_text()
