"""A shop's back office, as a WSGI application. orders.py has the locking.

    ENQ_HOSTS=host1,host2 gunicorn --workers 4 --chdir proto/examples/shop shop:application

SHOP_DATABASE names its SQLite file. An edit ends after SHOP_EDIT_SECONDS without a keystroke.
There is no login: a cookie tells browsers apart, and REMOTE_USER names the user if it is set.
"""

import html
import os
import re
import secrets
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

import enq
from orders import Orders

FORM_BYTES_MAX = 1000
FORM = """<h1>Order {number}</h1>
<form method="post" action="save" oninput="
  fetch('renew', {{method: 'POST', body: 'token={token}'}}).then(reply =>
    notice.value = reply.ok ? '' : 'This edit may have ended.')">
<input type="hidden" name="token" value="{token}">
<label>Quantity <input type="number" name="quantity" value="{quantity}" min="0" required></label>
<button>Save</button> <button formaction="cancel" formnovalidate>Cancel</button>
<output name="notice"></output>
</form>"""

# One client for the process. With --preload, each worker goes on with the one that it inherits.
orders = Orders(enq.Client(os.environ.get("ENQ_HOSTS", "127.0.0.1")),
                os.environ.get("SHOP_DATABASE", "shop.db"),
                float(os.environ.get("SHOP_EDIT_SECONDS", 15 * 60)))


class Page(NamedTuple):
    body: str
    status: HTTPStatus = HTTPStatus.OK


class BadForm(Exception):
    pass


def read_form(environ: WSGIEnvironment) -> dict[str, str]:
    length = int(environ.get("CONTENT_LENGTH") or 0)
    if not 0 <= length <= FORM_BYTES_MAX:
        raise BadForm(f"A form has at most {FORM_BYTES_MAX} bytes.")
    return dict(parse_qsl(environ["wsgi.input"].read(length).decode(errors="replace")))


def number_in(form: dict[str, str], field: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", form.get(field, "")):
        raise BadForm(f"The {field} must be a whole number of up to 18 digits.")
    return int(form[field])


def overview() -> Page:
    return Page("<h1>Orders</h1>" + "".join(
        f'<p><a href="/orders/{number}/edit">{number}</a>: {quantity}'
        for number, quantity in orders.quantities().items()))


def route(environ: WSGIEnvironment, browser: str | None) -> Page:
    request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}"
    if request == "GET /":
        return overview()
    found = re.fullmatch(r"GET /orders/(\d+)/(edit)|POST /orders/(\d+)/(renew|save|cancel)",
                         request)
    number, action = filter(None, found.groups()) if found else ("", "")
    if number not in orders.quantities():
        return Page("There is no such page.", HTTPStatus.NOT_FOUND)
    if not browser:  # Nobody could come back for its lock.
        return Page("Editing needs a cookie. Please try again.", HTTPStatus.FORBIDDEN)
    if action == "edit":
        draft = orders.edit(number, browser, environ.get("REMOTE_USER") or environ["REMOTE_ADDR"])
        return Page(FORM.format(number=number, **draft._asdict()))
    form = read_form(environ)
    token = number_in(form, "token")
    if action == "save":
        orders.save(number, browser, token, number_in(form, "quantity"))
        return Page("Saved.")
    if action == "cancel":
        orders.cancel(number, browser, token)
        return Page("Cancelled.")
    orders.renew(number, browser, token)
    return Page("Renewed.")


def answer(environ: WSGIEnvironment, browser: str | None) -> Page:
    try:
        return route(environ, browser)
    except (BadForm, enq.Invalid) as problem:
        return Page(html.escape(str(problem)), HTTPStatus.BAD_REQUEST)
    except enq.LockLost:
        return Page("This edit has ended. Open the order again.", HTTPStatus.CONFLICT)
    except enq.Error as error:
        if isinstance(error, enq.Refused) and error.holder:
            user = html.escape(error.holder.labels.user)
            return Page(f"{user} is editing this order.", HTTPStatus.LOCKED)
        print(f"enq: {error}", file=environ["wsgi.errors"])
        return Page("Locks are unavailable. Please try again.", HTTPStatus.SERVICE_UNAVAILABLE)


def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    cookie = re.search(r"(?:^|; )browser=([0-9a-f]{32})\b", environ.get("HTTP_COOKIE", ""))
    body, status = answer(environ, cookie[1] if cookie else None)
    headers = [("Content-Type", "text/html; charset=utf-8"), ("Cache-Control", "no-store")]
    if not cookie:
        headers.append(("Set-Cookie",
                        f"browser={secrets.token_hex(16)}; Path=/; HttpOnly; SameSite=Lax"))
    content = f'<!doctype html><title>Shop</title>{body}<p><a href="/">All orders</a>'.encode()
    start_response(f"{status.value} {status.phrase}",
                   [*headers, ("Content-Length", str(len(content)))])
    return [content]
