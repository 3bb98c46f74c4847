"""The gRPC service beside etcd's lock service on three members, under one load generator."""

import json

import rig
from rig import harness
from rows import options, row
from rows.durable import ETCD_PORT, start_etcd

# Connections, callers on each, and the least ratio to etcd.
SHAPES = [(1, 1, 2), (64, 1, 10), (1, 64, 10)]


@row
def grpc():
    """An operation is a lock or an unlock. No other locks are held, and all share one disk."""
    with rig.pair() as cluster:
        servers = {"enq": (cluster.wait_serving().address, harness.CLIENT_PORT),
                   "etcd": (start_etcd(cluster), ETCD_PORT)}
        for connections, depth, target in SHAPES:
            enq, etcd = rig.interleave({
                name: lambda name=name: json.loads(rig.yardstick(
                    f"grpc-{name}", *servers[name], "scattered", connections, depth,
                    options.seconds)) for name in servers}, options.rounds).values()
            rate, other = enq["ops_per_second"], etcd["ops_per_second"]
            yield (f"gRPC, {connections}x{depth}, beside etcd's lock service on three members",
                   f"{rate:,.0f} a second, {rate / other:.1f} times {other:,.0f}; "
                   f"p99 {enq['p99_us']:,.0f} µs, etcd's {etcd['p99_us']:,.0f} µs",
                   f"{target} times", rate >= target * other)
        assert cluster.status()["locks"] == 0
