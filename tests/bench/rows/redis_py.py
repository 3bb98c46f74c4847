"""Both Python clients beside the Lock of redis-py on Valkey, as each is used out of the box.

A round takes a lock on a new key and gives it back. enq answers after its replica has, and for a
lock with a time to live after the replica's disk has. Valkey has a replica too, but redis-py's Lock
sends no WAIT. Locks with a time to live are also taken on a lone Valkey that syncs each write.
"""

import asyncio
import concurrent.futures
import itertools
import time

import rig
from rig import bulk_client
from rows import options, rates, row

KEYS_PREPARED = 200_000
TARGET = 2
TTL_S = 60


def in_threads(lock, keys, count):
    def run(end):
        rounds = 0
        while time.monotonic() < end:
            with lock(next(keys)):
                rounds += 1
        return rounds

    with concurrent.futures.ThreadPoolExecutor(count) as threads:
        start = time.monotonic()
        rounds = sum(threads.map(run, [start + options.seconds] * count))
        return {"per_second": rounds / (time.monotonic() - start)}


async def in_tasks(lock, keys, count):
    async def run(end):
        rounds = 0
        while not rounds or time.monotonic() < end:
            async with lock(next(keys)):
                rounds += 1
        return rounds

    await asyncio.gather(*(run(0) for _ in range(count)))  # redis-py connects once for each.
    start = time.monotonic()
    rounds = sum(await asyncio.gather(*(run(start + options.seconds) for _ in range(count))))
    return {"per_second": rounds / (time.monotonic() - start)}


class Contest:
    def __init__(self, cluster):
        self.cluster = cluster
        self.keys = itertools.cycle([key.decode() for key in bulk_client.digits(KEYS_PREPARED)])
        self.valkeys = {"replicated": rig.valkey_pair(cluster),
                        "synced": rig.Valkey(cluster, 12, *rig.VALKEY_SYNCS)}

    def enq(self, has_tasks, count, ttl):
        import binding
        enq = binding.import_enq()

        def locks_of(client):
            return lambda key: client.lock("BENCH", key, ttl=ttl)

        async def on_a_loop():
            async with enq.AsyncClient(self.cluster.host_list) as client:
                return await in_tasks(locks_of(client), self.keys, count)

        if has_tasks:
            return asyncio.run(on_a_loop())
        with enq.Client(self.cluster.host_list) as client:
            client.ping()
            return in_threads(locks_of(client), self.keys, count)

    def redis(self, valkey, has_tasks, count, ttl):
        import redis.asyncio
        assert redis.utils.HIREDIS_AVAILABLE, "this needs python3-hiredis"

        def locks_of(client):
            return lambda key: client.lock(key, timeout=ttl)

        async def on_a_loop():
            client = redis.asyncio.Redis(host=valkey.address, port=rig.VALKEY_PORT)
            result = await in_tasks(locks_of(client), self.keys, count)
            await client.close()
            return result

        if has_tasks:
            return asyncio.run(on_a_loop())
        with redis.Redis(valkey.address, rig.VALKEY_PORT) as client:
            client.ping()
            return in_threads(locks_of(client), self.keys, count)

    def run(self, what, has_tasks, count, ttl):
        load = has_tasks, count, ttl
        valkeys = list(self.valkeys.items())[:2 if ttl else 1]
        medians = rig.interleave({
            "enq": lambda: self.enq(*load),
            **{name: lambda valkey=valkey: self.redis(valkey, *load) for name, valkey in valkeys},
        }, options.rounds)
        assert self.cluster.status()["locks"] == 0
        rate, base, *synced = (result["per_second"] for result in medians.values())
        yield (f"Python, {what}{', with a time to live' if ttl else ''}, beside redis-py",
               f"{rate:,.0f} rounds a second, {rate / base:.2f} times {base:,.0f}"
               + "".join(f"; {rate / each:.2f} times {each:,.0f} with appendfsync always"
                         for each in synced), f"{TARGET} times", rate >= TARGET * base)


@row
def redis_py():
    with rig.pair() as cluster:
        contest = Contest(cluster)
        yield ("One caller in C, which Python cannot beat",
               f"{rates([[cluster]], '1x1')[0] / 2:,.0f} rounds a second", "", None)
        yield from contest.run("one thread", False, 1, None)
        yield from contest.run("8 threads", False, 8, None)
        yield from contest.run("one task", True, 1, None)
        yield from contest.run("100 tasks", True, 100, None)
        yield from contest.run("one thread", False, 1, TTL_S)
        yield from contest.run("100 tasks", True, 100, TTL_S)
