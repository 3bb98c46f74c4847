"""What the table's contents cost: in memory, and in throughput."""

import random

import rig
from rig import MIB
from rows import count_text, options, row, share


@row
def memory():
    with rig.pair() as cluster:
        daemons = {"Server": cluster.wait_serving(), "Replicator": cluster.replicators[0]}
        empty = {name: rig.memory_bytes(daemon) for name, daemon in daemons.items()}
        rig.fill(cluster, options.small)
        for name, daemon in daemons.items():
            each = (rig.memory_bytes(daemon) - empty[name]) / options.small
            yield f"{name}, empty", f"{empty[name] / MIB:.1f} MiB", "32 MiB", empty[name] < 32 * MIB
            yield (f"{name}, {count_text(options.small)} locks", f"{each:.0f} bytes a lock", "95",
                   round(each) <= 95)
    with rig.pair({"enque/table_size": 64 * 1024}) as cluster:
        server = cluster.wait_serving()
        empty = rig.memory_bytes(server)
        rig.fill(cluster, 10 * rig.MILLION, expect=4)
        grown = (rig.memory_bytes(server) - empty) / MIB
        yield ("Server, a full table of 64 MiB",
               f"{grown:.1f} MiB more, {cluster.status()['locks']:,} locks", "64 MiB", grown <= 64)


def held(count, least):
    with rig.pair(rig.ROOMY) as empty, rig.pair(rig.ROOMY) as full:
        rig.fill(full, count)
        yield from share(f"{count_text(count)} locks held", [empty], [full], least)


@row
def held_1m():
    return held(options.small, 0.8)


@row
def held_10m():
    return held(options.large, 0.6)


def generic_argument(chance):
    """Five fields, each given or left out. The last is given, so that no benchmark key overlaps."""
    fields = ["@" * width if chance.random() < 0.4 else f"{chance.randrange(10 ** width):0{width}}"
              for width in (3, 4, 6, 2, 5)]
    return "".join(fields) + f"G{chance.randrange(10 ** 4):04}"


@row
def among_generic():
    chance = random.Random(1)
    with rig.pair() as plain, rig.pair() as mixed:
        for batch in range(10):
            pairs = [word for _ in range(1000) for word in ("BENCH", generic_argument(chance))]
            mixed.ctl("lock", *pairs, "--generic", "--mode", "S", "--owner", f"generic{batch}")
        yield from share("An exact lock among 10,000 generic ones", [plain], [mixed], 1 / 2)


@row
def prefix():
    with rig.pair() as cluster:
        rig.fill(cluster, options.small)
        yield from share(
            f"A generic lock with a fixed prefix among {count_text(options.small)} rows",
            [cluster], [cluster, "--generic-every", 1], 1 / 3)


@row
def some_generic():
    for keys in "scattered", "prefixed":
        with rig.pair() as exact, rig.pair() as mixed:  # Wildcards may leave a lasting cost.
            for cluster in exact, mixed:
                rig.fill(cluster, options.small, keys=keys)
            yield from share(f"One lock in a hundred is generic, {keys} keys",
                             [exact, "--keys", keys],
                             [mixed, "--keys", keys, "--generic-every", 100], 0.75)


@row
def shared():
    with rig.pair() as cluster:
        one_key = ["--mode", "S", "--argument", "shared"]
        rig.fill(cluster, 10_000, *one_key, per_owner=1)
        assert cluster.status()["locks"] == 10_000
        # Deeper, each connection would only count up in its own row.
        yield from share("One key with 10,000 shared holders", [cluster], [cluster, *one_key],
                         1 / 2, shapes=["1x1", "64x1"])
