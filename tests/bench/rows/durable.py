"""Locks that are on disk before they are acknowledged, beside etcd and Valkey."""

import itertools
import json
import selectors
import socket
import time

import rig
from raw_client import field
from rig import harness
from rows import options, row

CONNECTIONS = 64
ETCD_PORT = 2379
DATA, HEADERS, RESET, SETTINGS, PING, GO_AWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
TXN_SUCCEEDED = field(2, 1)


def frame(kind, flags, stream, body=b""):
    return len(body).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + body


def header_block(*pairs):
    return b"".join(bytes([0x40, len(name)]) + name + bytes([len(value)]) + value
                    for name, value in pairs)


FIRST_HEADERS = header_block(
    (b":method", b"POST"), (b":scheme", b"http"), (b":path", b"/etcdserverpb.KV/Txn"),
    (b":authority", b"etcd"), (b"content-type", b"application/grpc"), (b"te", b"trailers"))
SAME_HEADERS = bytes(range(0x80 + 67, 0x80 + 61, -1))  # By their places in the header table.


def transaction(key, owner, locks):
    """Puts the key if it was never created, or deletes it if the owner holds it."""
    if locks:
        compare = field(2, 1) + field(3, key) + field(5, 0)
        return field(1, compare) + field(2, field(2, field(1, key) + field(2, owner)))
    compare = field(2, 3) + field(3, key) + field(7, owner)
    return field(1, compare) + field(2, field(3, field(1, key)))


class EtcdConnection:
    """Just enough of gRPC for one transaction at a time, so that the client costs little."""

    serials = itertools.count()

    def __init__(self, address):
        self.socket = socket.create_connection((address, ETCD_PORT))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0)
                            + frame(WINDOW_UPDATE, 0, 0, (1 << 30).to_bytes(4, "big")))
        self.stream, self.input, self.locks, self.succeeded = -1, b"", False, False

    def ask(self):
        self.locks = not self.locks
        if self.locks:
            self.key = b"%020d" % (next(self.serials) * 0x9E3779B97F4A7C15 % 2**64)
        self.stream += 2
        body = transaction(self.key, b"own-" + self.key, self.locks)
        headers = FIRST_HEADERS if self.stream == 1 else SAME_HEADERS
        self.succeeded = False
        self.socket.sendall(frame(HEADERS, END_HEADERS, self.stream, headers) + frame(
            DATA, END_STREAM, self.stream, len(body).to_bytes(5, "big") + body))

    def receive(self):
        """Whether the answer is complete."""
        received = self.socket.recv(65536)
        assert received, "etcd is gone"
        self.input += received
        is_answered = False
        while len(self.input) >= (end := 9 + int.from_bytes(self.input[:3], "big")):
            kind, flags, body = self.input[3], self.input[4], self.input[9:end]
            self.input = self.input[end:]
            assert kind not in (RESET, GO_AWAY), f"etcd refuses: {body}"
            if kind in (SETTINGS, PING) and not flags & ACK:
                self.socket.sendall(frame(kind, ACK, 0, body if kind == PING else b""))
            elif kind == DATA:  # After the length come the response's header and the verdict.
                self.succeeded = body[7 + body[6]:].startswith(TXN_SUCCEEDED)
            elif kind == HEADERS and flags & END_STREAM:
                assert self.succeeded, "a transaction has failed"
                is_answered = True
        return is_answered


def load_etcd(leader):
    with selectors.DefaultSelector() as selector:
        connections = [EtcdConnection(leader) for _ in range(CONNECTIONS)]
        for connection in connections:
            selector.register(connection.socket, selectors.EVENT_READ, connection)
            connection.ask()
        answers, start = 0, time.monotonic()
        while (elapsed := time.monotonic() - start) < options.seconds:
            for ready, _ in selector.select(1):
                if ready.data.receive():
                    answers += 1
                    ready.data.ask()
    for connection in connections:
        connection.socket.close()
    return {"ops_per_second": answers / elapsed}


def start_etcd(cluster):
    """Three members without TLS, as enq has none here. Returns the leader's address."""
    addresses = [cluster.address(number) for number in (20, 21, 22)]
    peers = ",".join(f"{address}=http://{address}:2380" for address in addresses)
    for address in addresses:
        url, peer_url = f"http://{address}:{ETCD_PORT}", f"http://{address}:2380"
        cluster.background(f"etcd-{address}", [
            "etcd", "--name", address, "--data-dir", cluster.folder / f"etcd-{address}",
            "--listen-client-urls", url, "--advertise-client-urls", url, "--initial-cluster", peers,
            "--listen-peer-urls", peer_url, "--initial-advertise-peer-urls", peer_url])

    def leads(address):
        answer = harness.run(["etcdctl", "--endpoints", f"{address}:{ETCD_PORT}", "endpoint",
                              "status", "--write-out", "json"], expect=None)
        status = None if answer.returncode else json.loads(answer.stdout)[0]["Status"]
        return status and status.get("leader") == status["header"]["member_id"]

    return harness.wait_until(lambda: next(filter(leads, addresses), None), "etcd's leader")


@row
def durable():
    """An operation is a lock or an unlock. No other locks are held, and all share one disk."""
    with rig.pair() as cluster:
        leader = start_etcd(cluster)
        valkey = rig.valkey_pair(cluster, *rig.VALKEY_SYNCS)
        medians = rig.interleave({
            "enq": lambda: rig.bench(cluster, f"{CONNECTIONS}x1", options.seconds, "--detached"),
            "etcd": lambda: load_etcd(leader),
            "valkey": lambda: json.loads(rig.yardstick(
                "load-valkey-aof", valkey.address, rig.VALKEY_PORT, "scattered", CONNECTIONS, 1,
                options.seconds)),
        }, options.rounds)
    enq = medians["enq"]["ops_per_second"]
    for name, what, target in [("etcd", "three etcd members", 20),
                               ("valkey", "Valkey with appendfsync always and WAITAOF", 2)]:
        other = medians[name]["ops_per_second"]
        yield (f"Durable locks, {CONNECTIONS}x1, beside {what}",
               f"{enq:,.0f} a second, {enq / other:.1f} times {other:,.0f}", f"{target} times",
               enq >= target * other)
