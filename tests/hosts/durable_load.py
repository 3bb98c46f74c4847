"""Clients that take detached locks and a session's locks, and check them through lost tables.

Usage: durable_load.py HOSTS TLS_FOLDER CUTS_FILE. That file has the number of power cuts so far.
After each, once all clients have checked their locks and been granted a new one, it prints a line
of JSON. It ends at the first broken promise.
"""

import collections
import itertools
import json
import os
import pathlib
import random
import sys
import threading
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "scenario"))

import binding  # noqa: E402

enq = binding.import_enq()

KEYS = 600
DETACHED_CLIENTS, SESSION_CLIENTS = 4, 2
LEASE_S = 1
HOSTS, (TLS_FOLDER, CUTS_FILE) = sys.argv[1], map(pathlib.Path, sys.argv[2:])

guard = threading.Lock()
holders = {}  # By key: (owner, a function that says if it still relies on the lock).
counts = collections.Counter()
served = collections.defaultdict(set)  # By the number of cuts.
highest_token = 0


def demand(condition, broken):
    if not condition:
        print(f"BROKEN: {broken}", flush=True)
        os._exit(1)


def raise_if_session_is_lost(client):
    if client.state is enq.State.LOST:
        client.ping()


class Worker:
    def __init__(self, name, detached):
        self.name, self.detached = name, detached
        self.dice = random.Random(name)
        self.serials = itertools.count()
        self.held = {}  # By owner: (key, token).
        self.unknown = set()  # Owners whose last request was not answered.

    def lock(self, client):
        global highest_token
        key, owner = str(self.dice.randrange(KEYS)), f"{self.name}-{next(self.serials)}"
        floor = highest_token
        self.unknown.add(owner)
        try:
            token = client.request(owner, [enq.Entry("POWER", key, "E")],
                                   detached=self.detached).token
        except enq.Refused:
            self.unknown.remove(owner)
            time.sleep(0.001)
            return False
        with guard:
            other, relies = holders.get(key, (None, lambda: False))
            demand(not relies(), f"{owner} was granted {key}, which {other} holds")
            demand(token > floor, f"{owner} got the token {token} after {floor}")
            highest_token = max(highest_token, token)
            holders[key] = owner, lambda: owner in self.held and (
                self.detached or client.state is enq.State.SAFE)
            self.held[owner] = key, token
            counts["durable grants" if self.detached else "session grants"] += 1
        self.unknown.remove(owner)
        return True

    def release(self, client, owner):
        with guard:
            was_held = self.held.pop(owner, None)
        self.unknown.add(owner)
        released = client.release(update_owner=owner)
        raise_if_session_is_lost(client)
        demand(released == 1 or not was_held, f"{owner} has lost its lock")
        self.unknown.remove(owner)

    def audit(self, client):
        """The table must hold exactly what this client was told."""
        for owner in list(self.unknown):
            self.release(client, owner)
        found = {row.update_owner: (row.argument, row.token) for row in client.rows(name="POWER")
                 if row.update_owner.startswith(f"{self.name}-")}
        demand(found == self.held, f"{self.name}: {set(found.items()) ^ set(self.held.items())}")
        with guard:
            counts["durable locks checked"] += len(found)

    def report(self, cuts):
        with guard:
            if self.name not in served[cuts]:
                served[cuts].add(self.name)
                if len(served[cuts]) == DETACHED_CLIENTS + SESSION_CLIENTS:
                    print(json.dumps(counts), flush=True)

    def watch_session(self, client):
        """A client goes on in a new session, and tells of the loss only if it had a lock."""
        owner = f"session-{self.name}-{next(self.serials)}"
        while True:
            try:
                return client.request(owner, [enq.Entry("POWER_SESSION", self.name, "S")])
            except enq.Refused:  # By the quarantine.
                time.sleep(0.01)

    def work(self, client):
        self.watch_session(client)
        self.audit(client)
        cuts = CUTS_FILE.read_text()
        while not self.lock(client):
            pass
        self.report(cuts)
        while True:
            raise_if_session_is_lost(client)
            if len(self.held) > self.dice.randrange(KEYS // 5):
                self.release(client, self.dice.choice(list(self.held)))
            else:
                self.lock(client)

    def run(self):
        tls = enq.Tls(*(TLS_FOLDER / name for name in ("ca.pem", "cert.pem", "key.pem")))
        while True:
            client = enq.Client(HOSTS, timeout=120, lease=LEASE_S, tls=tls)
            try:
                self.work(client)
            except (enq.SessionLost, enq.OutcomeUnknown):
                with guard:
                    if not self.detached:
                        self.held.clear()
            client.close()


threading.excepthook = lambda failure: demand(False, repr(failure.exc_value))
for index in range(DETACHED_CLIENTS + SESSION_CLIENTS):
    threading.Thread(target=Worker(f"w{index}", index < DETACHED_CLIENTS).run).start()
