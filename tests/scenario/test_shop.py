"""The example shop on gunicorn, used as browsers use it."""

import concurrent.futures
import contextlib
import http.client
import re
import sqlite3
import threading
import time
import urllib.parse
from http import HTTPStatus

import pytest

import binding
import harness
from web_server import Gunicorn

binding.import_enq()
SHOP = harness.ROOT / "proto/examples/shop"
OK, ENDED, LOCKED = HTTPStatus.OK, HTTPStatus.CONFLICT, HTTPStatus.LOCKED
with_and_without_preload = pytest.mark.parametrize("flags", [[], ["--preload"]],
                                                   ids=["plain", "preload"])


def start_shop(cluster, flags=(), number=50, workers=3, **environment):
    command = ["gunicorn", "--workers", workers, *flags, "shop:application"]
    return Gunicorn(cluster, number, command, workers, SHOP,
                    SHOP_DATABASE=str(cluster.folder / "shop.db"), **environment)


class Browser:
    """One tab on one order. Like a user, it asks again if the connection breaks."""

    def __init__(self, shop, order):
        self.shop, self.order, self.cookie = shop, order, ""
        self.cookie = self.ask("GET", "/").getheader("Set-Cookie").split(";")[0]

    def ask(self, method, path, body=None):
        for self.repeats in range(20):
            with contextlib.suppress(ConnectionError, http.client.HTTPException):
                response = self.shop.request(method, path, body, {"Cookie": self.cookie})
                if response.getheader("Content-Length"):
                    return response
        pytest.fail("the shop does not answer")

    def edit(self):
        response = self.ask("GET", f"/orders/{self.order}/edit")
        if response.status == OK:
            self.token, self.quantity = map(int, re.findall(r'value="(\d+)"', response.text))
        return response.status

    def post(self, action, **fields):
        form = urllib.parse.urlencode({"token": self.token, **fields})
        return self.ask("POST", f"/orders/{self.order}/{action}", form).status

    def stored(self):
        return int(re.search(rf"{self.order}</a>: (\d+)", self.ask("GET", "/").text)[1])


def table(cluster, *filters):
    return sorted((row["argument"], row["token"], row["owner_count"], row["update_count"])
                  for row in cluster.locks(*filters))


def rows_of(*browsers):
    return [(browser.order, browser.token, 1, 0) for browser in browsers]


class Crowd:
    """Editors that keep adding one to the same order."""

    def __init__(self, shop, order, size):
        self.saved, self._stop = [], threading.Event()
        self._threads = concurrent.futures.ThreadPoolExecutor(size)
        self._editors = [self._threads.submit(self._edit, Browser(shop, order))
                         for _ in range(size)]

    def _edit(self, browser):
        while not self._stop.is_set():
            while (status := browser.edit()) == LOCKED and not self._has_failed():
                time.sleep(0.02)
            assert status == OK
            status = browser.post("save", quantity=browser.quantity + 1)
            # If the answer was lost, the first try may have saved and ended the edit.
            assert status == OK or (status == ENDED and browser.repeats > 0)
            self.saved.append(browser.quantity + 1)

    def _has_failed(self):
        return any(each.done() and each.exception() for each in getattr(self, "_editors", ()))

    def wait_for_saves(self):
        wanted = len(self.saved) + 5
        harness.wait_until(lambda: len(self.saved) >= wanted or self._has_failed(), "more saves")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop.set()
        for editor in concurrent.futures.as_completed(self._editors, harness.PATIENCE_S):
            editor.result()


@with_and_without_preload
def test_edit_locks_stay_exact_through_kills_reloads_and_a_failover(cluster, flags):
    primary, standby, _ = cluster.start_pair({"enq/lease": "3s"})
    shop = start_shop(cluster, flags)
    ann, bob = Browser(shop, "4711"), Browser(shop, "4711")
    assert ann.edit() == OK
    held = rows_of(ann)

    def fail_over():
        primary.kill()
        assert cluster.wait_serving() is standby

    with Crowd(shop, "4712", size=4) as crowd:
        for fault in shop.kill_workers, shop.reload, fail_over:
            crowd.wait_for_saves()
            fault()
            assert bob.edit() == LOCKED
            assert ann.post("renew") == OK
            assert ann.edit() == OK  # A page reload.
            rows = table(cluster)
            assert rows[:1] == rows_of(ann) == held
            assert [(order, counts) for order, _, *counts in rows[1:]] in ([], [("4712", [1, 0])])
        crowd.wait_for_saves()
    assert sorted(crowd.saved) == list(range(2, Browser(shop, "4712").stored() + 1))
    harness.wait_until(lambda: cluster.status()["sessions"] <= 3 + len(flags),
                       "the end of the killed workers' sessions")
    assert table(cluster) == held

    assert ann.post("save", quantity=7) == OK
    assert (bob.edit(), bob.quantity) == (OK, 7)
    assert ann.post("save", quantity=8) == ENDED
    assert table(cluster) == rows_of(bob)
    assert bob.post("cancel") == OK
    assert (table(cluster), bob.stored()) == ([], 7)
    assert shop.process.stop() == 0
    assert not re.search("Traceback|Warning|enq:", shop.process.log())


@with_and_without_preload
def test_an_abandoned_edit_ends_and_its_late_save_is_refused(cluster, flags):
    cluster.start_pair()
    # Two hosts of one shop. Only Ann's has a short time, so Bob need not hurry.
    ann = Browser(start_shop(cluster, flags, 50, workers=2, SHOP_EDIT_SECONDS="1"), "4711")
    bob = Browser(start_shop(cluster, flags, 51, workers=2), "4711")
    start = time.monotonic()
    assert ann.edit() == OK
    harness.wait_until(lambda: bob.edit() == OK, "Bob's turn")
    assert time.monotonic() - start >= 1
    assert [ann.post(action, quantity=99) for action in ("renew", "save", "cancel")] == [ENDED] * 3
    assert ann.edit() == LOCKED
    assert (table(cluster), bob.stored()) == (rows_of(bob), 1)
    assert bob.post("save", quantity=2) == OK

    # Her old form stays stale when she has the order again, under the same owner.
    old_token, ann.shop = ann.token, bob.shop
    assert (ann.edit(), ann.quantity) == (OK, 2)
    assert [ann.post(action, token=old_token, quantity=99)
            for action in ("save", "cancel")] == [ENDED] * 2
    assert table(cluster) == rows_of(ann)
    assert ann.post("cancel") == OK
    assert (table(cluster), ann.stored()) == ([], 2)


def test_the_fence_stops_a_save_that_enq_let_through_and_bad_input_changes_nothing(cluster):
    cluster.start_store()
    shop = start_shop(cluster, workers=1)
    ann = Browser(shop, "4711")
    assert shop.request("GET", "/orders/4711/edit").status == HTTPStatus.FORBIDDEN
    assert Browser(shop, "1").edit() == HTTPStatus.NOT_FOUND
    assert ann.edit() == OK
    for form in ({"quantity": "x"}, {"quantity": 2, "token": 0}, {"quantity": 2, "a": "a" * 1000}):
        assert ann.post("save", **form) == HTTPStatus.BAD_REQUEST
    assert table(cluster) == rows_of(ann)

    # As if a later editor had read the order between Ann's renewal and her write.
    with contextlib.closing(sqlite3.connect(cluster.folder / "shop.db")) as database, database:
        database.execute("UPDATE orders SET fence = fence + 1")
    assert (ann.post("save", quantity=2), ann.edit(), ann.stored()) == (ENDED, ENDED, 1)
