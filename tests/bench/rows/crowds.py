"""Heavy loads that are many requests at once."""

import rig
from rig import bulk_client as bulk, raw_client as raw
from rows.heavy import heavy_row

SESSIONS, WAITERS_EACH = 10, 3000
WAITERS = SESSIONS * WAITERS_EACH
WAIT_MS = rig.LONG_S * 1000


def leave(scene, clients):
    for client in clients:
        client.send(raw.GOODBYE)
    scene.wait_for(waiters=0, locks=scene.size)


@heavy_row(40)
def pipelines(scene):
    clients, depth = [scene.session() for _ in range(300)], 4
    streams = []
    for number, client in enumerate(clients):
        owner = b"batch%d" % number
        request = bulk.lock(owner, bulk.digits(bulk.LOCKS_PER_REQUEST, seed=number))
        streams.append(bulk.frames(client, [request, bulk.release(owner)] * depth))

    def action():
        for client, stream in zip(clients, streams):
            client.socket.sendall(stream)
        for client in clients:
            assert set(bulk.results(client, 2 * depth)) == {raw.OK}

    scene.measure(f"300 clients each pipeline {depth} requests of 1,000 locks, and their releases",
                  action)
    leave(scene, clients)


def requests_of(request):
    """For each session, `request(number)` for its share of the waiters' numbers."""
    return [[request(number) for number in range(first, first + WAITERS_EACH)]
            for first in range(0, WAITERS, WAITERS_EACH)]


def queue(scene, clients, requests):
    for client, bodies in zip(clients, requests):
        bulk.send_all(client, bodies)
        client.call(raw.HEARTBEAT)  # So that the sessions queue one after another.
    scene.wait_for(waiters=sum(map(len, requests)))


def crowd_at_one_key(scene, mode):
    holder, clients = scene.session(), [scene.session() for _ in range(SESSIONS)]
    assert holder.call(bulk.lock(b"holder", [b"hot"])) == raw.OK
    requests = requests_of(lambda number: bulk.lock(b"waiter%d" % number, [b"hot"], mode, WAIT_MS))
    scene.measure(f"{WAITERS:,} requests for {mode} queue for one key",
                  lambda: queue(scene, clients, requests))
    return holder, clients


@heavy_row(40)
def waiters_woken(scene):
    holder, clients = crowd_at_one_key(scene, "S")

    def action():
        assert holder.call(bulk.release(b"holder")) == raw.OK
        scene.wait_for(waiters=0, locks=scene.size + WAITERS)

    scene.measure(f"One release wakes {WAITERS:,} waiters", action)
    leave(scene, [holder, *clients])


@heavy_row(40)
def waiters_cancelled(scene):
    holder, clients = crowd_at_one_key(scene, "E")

    def action():
        for client in clients:
            client.send(raw.GOODBYE)
        scene.wait_for(waiters=0)

    scene.measure(f"{WAITERS:,} waiters are cancelled, because their sessions end", action)
    leave(scene, [holder])


@heavy_row(40)
def deadlock_search(scene):
    def lock(owner, key, wait_ms=0):
        return bulk.lock(b"link%d" % owner, [b"link%d" % key], wait_ms=wait_ms)

    last, clients = scene.session(), [scene.session() for _ in range(SESSIONS)]
    assert last.call(lock(WAITERS, WAITERS)) == raw.OK
    for client, bodies in zip(clients, requests_of(lambda number: lock(number, number))):
        assert set(bulk.call_all(client, bodies)) == {raw.OK}
    chain = requests_of(lambda number: lock(number, number + 1, WAIT_MS))
    scene.measure(f"{WAITERS:,} owners queue, each for the lock of the next",
                  lambda: queue(scene, clients, chain))

    def action():
        # A search that stops at its limit lets the request wait, so the wait is short.
        results = bulk.call_all(last, [lock(WAITERS, 0, 1000)] * 100)
        assert raw.OK not in results
        return f"{results.count(bulk.DEADLOCK)} get deadlock"

    scene.measure("100 requests each close that chain to a cycle", action)
    leave(scene, [*clients, last])
