"""Heavy requests whose wildcards make the server search the table."""

import csv
import itertools
import subprocess

import rig
from rig import bulk_client as bulk, harness, raw_client as raw
from rows import cpu_seconds
from rows.heavy import heavy_row

UNLOCKS = 2000


def leading_wildcards(count, wildcards, length):
    """Arguments that overlap no row and no other, because they have a letter near their end."""
    return [bulk.WILDCARD * wildcards + each[:-7] + b"X%06d" % number
            for number, each in enumerate(bulk.digits(count, length - wildcards))]


def describe(results):
    names = {raw.OK: "granted", raw.LIMIT_EXCEEDED: "limit_exceeded"}
    assert set(results) <= set(names), f"results {set(results)}"
    return ", ".join(names[each] for each in sorted(set(results)))


def one_request(scene, what, arguments):
    client, request = scene.session(), bulk.lock(b"searcher", arguments)
    scene.measure(what, lambda: describe([client.call(request)]))
    client.call(raw.GOODBYE)


@heavy_row(150)
def wildcards(scene):
    one_request(scene, "160 locks that start with 140 wildcards",
                leading_wildcards(160, 140, 150))


@heavy_row(150)
def long_generic(scene):
    def with_own_shape(number, key):
        return b"".join(bulk.WILDCARD if at < 140 and number >> at % 10 & 1 else key[at:at + 1]
                        for at in range(150))

    keys = leading_wildcards(1000, 0, 150)
    one_request(scene, "1,000 generic locks of 150 characters, each of another shape",
                [with_own_shape(number, key) for number, key in enumerate(keys, 1)])


@heavy_row(40)
def searchers(scene):
    count = 300
    clients = [scene.session() for _ in range(count)]
    requests = [bulk.lock(b"searcher%d" % number, [argument])
                for number, argument in enumerate(leading_wildcards(count, 30, 40))]

    def action():
        for client, request in zip(clients, requests):
            client.send(request)
        outcome = describe([bulk.results(client, 1)[0] for client in clients])
        assert rig.finish(holder) == {"stayed_safe": True}, "a holder's lease was in doubt"
        assert scene.ctl("lock", "BENCH", "@" * 20, "--generic", "--mode", "V", "--owner", "other",
                         expect=(0, 1))["result"] == "foreign_lock", "a holder lost its lock"
        return f"{outcome}; a holder with a 3 s lease stays safe"

    with rig.clients(scene.cluster, "hold", 1, 1, "E", 3000) as holder:
        scene.measure(f"{count} clients each send a lock with 30 leading wildcards", action)
    scene.ctl("release", "--owner", "huge", "--force")
    for client in clients:
        client.call(raw.GOODBYE)


def oldest_rows(scene, count):
    """A table that was only filled lists its rows in the order of their grants."""
    command = scene.cluster.ctl_command("list", bulk.NAME, "--csv")
    with harness.spawn(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                       text=True) as lister:
        rows = list(itertools.islice(csv.DictReader(lister.stdout), count))
        lister.kill()
    return [(row["update_owner"].encode(), row["argument"].encode()) for row in rows]


@heavy_row(40)
def table_wide_waiter(scene):
    client, waiter = scene.session(), scene.session()
    oldest = oldest_rows(scene, 2 * UNLOCKS)

    def cpu_ms_to_unlock(rows):
        before = cpu_seconds(scene.server)
        bulk.send_all(client, [raw.lock(owner, argument, unlock=True) for owner, argument in rows])
        for _ in rows:
            assert set(bulk.answer(client)) <= {1, 7}, "an unlock failed"  # The id and `durable`.
        return (cpu_seconds(scene.server) - before) * 1000

    alone_ms = cpu_ms_to_unlock(oldest[:UNLOCKS])
    waiter.send(bulk.lock(b"waiter", [bulk.WILDCARD * 40], wait_ms=rig.LONG_S * 1000))
    scene.wait_for(waiters=1)
    scene.measure(f"The {UNLOCKS:,} oldest locks are unlocked while a table-wide lock waits",
                  lambda: f"{cpu_ms_to_unlock(oldest[UNLOCKS:]):.0f} ms of CPU time; "
                          f"{alone_ms:.0f} ms without the waiter")
    waiter.send(raw.GOODBYE)
    scene.wait_for(waiters=0)
    scene.fill(40, len(oldest))
