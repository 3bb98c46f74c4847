"""Headless Chromium, driven through its DevTools pipe."""

import base64
import json
import os
import shutil
import subprocess

import pytest

import harness

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*", "--remote-debugging-pipe"]


class Browser:
    """One tab. `events` keeps what the page did: its requests, errors and dialogs."""

    def __init__(self, folder):
        program = shutil.which("chromium") or pytest.skip("chromium is not installed")
        flags = FLAGS + [f"--user-data-dir={folder}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        # Chromium reads descriptor 3 and writes 4.
        self.child = harness.spawn(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.events, self.unread, self.last_id, self.session = [], b"", 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.child.communicate(timeout=harness.PATIENCE_S)  # It ends with its pipe.
        finally:
            self.child.kill()

    def call(self, method, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.child.stdin.write(json.dumps(request).encode() + b"\0")
        self.child.stdin.flush()
        while (message := self._receive()).get("id") != self.last_id:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self.unread:
            more = self.child.stdout.read1()
            assert more, "Chromium has gone"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def open(self, url):
        """Returns once the earlier page is gone, and forgets its events."""
        self.evaluate("document.body?.replaceChildren()")
        self.call("Page.navigate", url=url)
        self.events.clear()

    def resize(self, width, height=900):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return result["result"].get("value")

    def texts(self, selector):
        """Of each element that is displayed, with single blanks between its words."""
        texts = self.evaluate(f"[...document.querySelectorAll({selector!r})]"
                              ".filter(node => node.checkVisibility())"
                              ".map(node => node.innerText ?? node.textContent)")
        return [" ".join(text.split()) for text in texts or []]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def wait_for(self, selector, text=""):
        try:
            harness.wait_until(lambda: any(text in each for each in self.texts(selector)),
                               f"{text!r} in {selector}")
        except AssertionError as error:
            raise AssertionError(f"{error}; the page says: {self.text('body')}") from None

    def focus(self, selector):
        self.wait_for(selector)
        self.evaluate(f"document.querySelector({selector!r}).focus()")

    def enter(self):
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key="Enter", text="\r",
                      windowsVirtualKeyCode=13)

    def press(self, selector):
        """Uses a link or a button by keyboard."""
        self.focus(selector)
        self.enter()

    def type(self, selector, text):
        self.focus(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
