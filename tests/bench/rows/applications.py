"""Work as applications do it, through C and through Python."""

import concurrent.futures
import itertools
import json
import time

import rig
from rig import bulk_client, harness
from rows import median_seconds, options, rates, row

KEYS_PREPARED = 100_000


def python_rate(client_of, kind, connections):
    """Does what tests/bench/clients/traffic.c does, with a thread for each connection."""
    import binding
    enq = binding.import_enq()
    count = {"transaction": 5, "hot-key": 1, "batch": 1000}[kind]
    labels = enq.Labels("MUELLER", "100", "VA02", "EVVBAKE") if kind == "transaction" else None
    wait = 10 if kind == "hot-key" else 0

    def keys_of(number):
        keys = [b"hot"] if wait else bulk_client.digits(KEYS_PREPARED, seed=number)
        return itertools.cycle([key.decode() for key in keys])

    def run(client, keys):
        rounds, end = 0, time.monotonic() + options.seconds
        while time.monotonic() < end:
            entries = [enq.Entry("BENCH", key) for key in itertools.islice(keys, count)]
            held = client.lock_all(entries, wait=wait, labels=labels)
            assert client.release(update_owner=held.owner) == count
            rounds += 1
        return rounds

    keys = [keys_of(number) for number in range(connections)]
    clients = [client_of(enq) for _ in range(connections)]
    for client in clients:
        client.ping()
    with concurrent.futures.ThreadPoolExecutor(connections) as threads:
        start = time.monotonic()
        rate = sum(threads.map(run, clients, keys)) / (time.monotonic() - start)
    for client in clients:
        client.close()
    return {"per_second": rate}


def measure(cluster, tls, kind, connections):
    def client_of(enq):
        return enq.Client(cluster.host_list, tls=tls and enq.Tls.from_directory(tls))

    command = rig.clients_command(cluster, kind, connections, options.seconds, tls=tls)
    medians = rig.interleave({"C": lambda: json.loads(harness.run(command).stdout),
                              "Python": lambda: python_rate(client_of, kind, connections)},
                             options.rounds)
    return "; ".join(f"{name} {each['per_second']:,.0f}" for name, each in medians.items())


def everywhere(what, kind, connections):
    for hosts, has_tls in itertools.product((2, 1), (False, True)):
        with rig.cluster("/var/tmp") as cluster:
            cluster.use_hosts(hosts)
            tls = rig.use_tls(cluster) if has_tls else None
            rig.start(cluster)
            rig.fill(cluster, options.small)
            where = ("a pair" if hosts == 2 else "the store") + " with TLS" * has_tls
            yield (f"{what}, on {where}", f"{measure(cluster, tls, kind, connections)} a second",
                   "", None)


@row
def transaction():
    return everywhere("Five labelled locks, then a release by owner", "transaction", 1)


@row
def hot_key():
    return everywhere("Grants of one key that 8 clients wait for", "hot-key", 8)


@row
def batch():
    return everywhere("1,000 locks, then a release by owner", "batch", 1)


@row
def python():
    import binding
    enq = binding.import_enq()
    with rig.pair() as cluster, enq.Client(cluster.host_list) as client:
        keys = [key.decode() for key in bulk_client.digits(2000)]

        def lock_and_unlock():
            for key in keys:
                with client.lock("BENCH", key):
                    pass

        rate = 2 * len(keys) / median_seconds(lock_and_unlock, options.rounds)
        yield ("Python, `with client.lock(...)`",
               f"{rate:,.0f} a second; C {rates([[cluster]], '1x1')[0]:,.0f}", "", None)
