"""Each limit, tried on real processes under a memory cap, while others must go on being served.

ENQ_LONG=1 adds the limits that take many seconds to reach.
"""

import contextlib
import pathlib
import re
import resource
import socket
import time

import pytest

import harness
import raw_client as raw
from raw_client import RawClient

MIB = 1 << 20
BASE_MIB = 96  # Thread stacks count against the cap.
long = pytest.mark.opt_in("ENQ_LONG")


class Capped:
    """A server and a replicator that die if they allocate more than a test allows."""

    def __init__(self, cluster):
        self.cluster, self.clients = cluster, []
        # A sanitizer reserves terabytes, so there the limits are tried without the cap.
        self.has_cap = not harness.is_sanitized()

    def start(self, extra_mib=0, settings=(), descriptors=None):
        limits = [f"--data={(BASE_MIB + extra_mib) * MIB}"] if self.has_cap else []
        limits += [f"--nofile={descriptors}"] if descriptors else []
        wrapper = ["prlimit", *limits, "--"] if limits else []
        self.cluster.use_hosts(1)
        self.cluster.settings = {"enque/table_size": "16MB", "enq/failover_timeout": "10s",
                                 "enq/lease": "60s", **dict(settings)}
        self.server = self.cluster.server(wrapper=wrapper)
        self.replicator = self.cluster.replicator(wrapper=wrapper)
        self.cluster.wait_serving()
        self.bystander = self.connect().greet()

    def connect(self, port=harness.CLIENT_PORT):
        self.clients.append(RawClient(self.server.address, port))
        return self.clients[-1]

    def assert_others_are_served(self):
        assert self.bystander.call(raw.lock(b"bystander", b"its own")) == raw.OK
        assert self.bystander.call(raw.lock(b"bystander", b"its own", unlock=True)) == raw.OK
        assert self.cluster.json("--timeout", "30", "verify")["equal"]


@pytest.fixture
def capped(cluster):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    made = Capped(cluster)
    yield made
    for client in made.clients:
        client.close()


def resident_kib(daemon):
    status = pathlib.Path(f"/proc/{daemon.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1])


def send_until_blocked(client, data):
    """Repeats `data` until the server has taken nothing for a while; returns the bytes sent."""
    client.socket.settimeout(0.3)
    sent = 0
    with contextlib.suppress(TimeoutError):
        while sent < 1024 * MIB:
            sent += client.socket.send(data[sent % len(data):])
    client.socket.settimeout(harness.PATIENCE_S)
    assert sent < 1024 * MIB, "the server never stopped reading"
    return sent


def pipeline(client, bodies):
    """Sends each body in a slot of its own."""
    first = client.last_id + 1
    client.last_id += len(bodies)
    client.socket.sendall(b"".join(raw.request(first + slot, body, slot)
                                   for slot, body in enumerate(bodies)))


def test_bad_frames_close_only_their_connection_and_do_not_flood_the_log(capped):
    capped.start()
    bad = [b"\x01\xff", raw.varint(2 * MIB + 1), b"\xff" * 11, b"\x03\x22\x7f\x00"]
    began = time.monotonic()
    for number in range(600):
        client = capped.connect()
        if number < len(bad):
            client.greet()
        client.socket.sendall(bad[number % len(bad)])
        client.wait_closed()
        client.close()
    assert capped.server.log().count("closed ") <= 20 * (time.monotonic() - began + 2)
    capped.server.wait_for_log("lines about clients came too fast")
    capped.assert_others_are_served()


def test_one_request_is_bounded(capped):
    capped.start(extra_mib=160)
    client = capped.connect().greet()
    arguments = [b"%d" % number for number in range(1001)]
    assert client.call(raw.lock(b"a", *arguments)) == raw.LIMIT_EXCEEDED
    assert client.call(raw.lock(b"a", *arguments[1:])) == raw.OK
    assert client.call(raw.lock(b"a", b"1"), slot=4096) == raw.LIMIT_EXCEEDED
    client.send(raw.field(5, raw.field(3, b"") * (MIB - 100)))  # Tiny on the wire, large decoded.
    client.wait_closed()
    capped.assert_others_are_served()


def test_a_silent_flood_displaces_itself_and_a_handshake_has_a_deadline(capped):
    capped.start(descriptors=512, settings={"enque/server/threadcount": 0})
    for _ in range(1000):
        capped.connect()
        capped.connect(harness.REPLICATOR_PORT)
    capped.replicator.restart()
    capped.cluster.wait_serving()
    assert capped.connect().greet().call(raw.lock(b"new", b"1")) == raw.OK
    capped.assert_others_are_served()

    dripper, began = capped.connect(), time.monotonic()
    with pytest.raises(ConnectionError):
        for byte in raw.varint(1000) + bytes(999):
            dripper.socket.send(bytes([byte]))
            time.sleep(0.05)
    assert time.monotonic() - began > 4.9
    capped.clients[2000].wait_closed()
    capped.server.wait_for_log("did not finish its handshake")


def test_a_client_may_drip_once_it_has_said_hello(capped):
    capped.start()
    dripper = capped.connect().greet()
    frame = raw.request(2, raw.lock(b"dripper", b"1"))
    for byte in frame[:-1]:
        dripper.socket.send(bytes([byte]))
        assert capped.bystander.call(raw.HEARTBEAT) == raw.OK
    dripper.socket.send(frame[-1:])
    assert dripper.receive()[3] > 0


@pytest.mark.parametrize("threads", [0, 2])
def test_a_client_that_never_reads_is_no_longer_read(capped, threads):
    capped.start(extra_mib=64, settings={"enque/server/threadcount": threads})
    client = capped.connect().greet()
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 32768)
    frame = raw.request(2, raw.field(100, bytes(60)))  # Refused at once, and always alike.
    client.socket.sendall(frame)
    size = client.take(1)
    reply = size + client.take(size[0])
    count = send_until_blocked(client, frame * 1000) // len(frame)
    capped.assert_others_are_served()
    assert client.take(count * len(reply)) == reply * count


@pytest.mark.parametrize("threads", [0, 2])
def test_requests_wait_in_bounded_memory_while_the_replica_is_frozen(capped, threads):
    capped.start(extra_mib=64, settings={"enque/server/threadcount": threads})
    client = capped.connect().greet()
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 32768)
    frame = raw.request(1 << 60, raw.HEARTBEAT)
    capped.replicator.freeze()
    count = send_until_blocked(client, frame * 1000) // len(frame)
    capped.replicator.thaw()
    reply = raw.varint(10) + raw.field(1, 1 << 60)
    assert client.take(count * len(reply)) == reply * count
    capped.assert_others_are_served()


def fill_a_long_page(capped):
    arguments = [b"%0150d" % number for number in range(1000)]
    assert capped.connect().greet().call(raw.lock(b"o" * 64, *arguments)) == raw.OK


def test_a_long_reply_leaves_no_memory_behind(capped):
    capped.start(extra_mib=16)
    fill_a_long_page(capped)
    for _ in range(500):
        reader = capped.connect().greet(observe=True)
        reader.send(raw.LIST)
        assert len(reader.receive_frame()) > 200000
    capped.assert_others_are_served()


def test_unread_replies_are_bounded_in_all(capped):
    capped.start(extra_mib=2 * 256)
    fill_a_long_page(capped)
    while "unread replies" not in capped.server.log():
        assert len(capped.clients) < 1000
        pipeline(capped.connect().greet(observe=True), [raw.LIST] * 4000)
        assert capped.bystander.call(raw.HEARTBEAT) == raw.OK
    capped.assert_others_are_served()


def test_unfinished_requests_are_bounded_in_all(capped):
    capped.start(extra_mib=2 * 64)
    for _ in range(150):
        with contextlib.suppress(ConnectionError):
            capped.connect().greet().socket.sendall(raw.varint(2 * MIB) + bytes(2 * MIB - 1))
    capped.server.wait_for_log("unfinished requests")
    capped.assert_others_are_served()


@long
def test_unfinished_requests_that_arrive_at_once_are_bounded_too(capped):
    capped.start(extra_mib=64)
    crowd = [capped.connect().greet() for _ in range(4000)]
    capped.server.freeze()
    for client in crowd:
        client.socket.sendall(raw.varint(MIB) + bytes(60000))
    capped.server.thaw()
    capped.server.wait_for_log("unfinished requests")
    capped.assert_others_are_served()


def test_a_full_server_refuses_clients_and_admits_operators_and_replicators(capped):
    capped.start(settings={"enq/max_connections": 20})
    harness.wait_until(lambda: capped.connect().call(raw.hello()) == raw.LIMIT_EXCEEDED)
    for _ in range(200):
        capped.connect().greet(observe=True)
    capped.replicator.restart()
    capped.cluster.wait_serving()
    assert capped.cluster.locks() == []
    assert capped.cluster.json("verify")["equal"]


def test_a_full_server_evicts_an_idler(capped):
    capped.start(settings={"enq/max_connections": 8, "enq/max_lease": "1s", "enq/lease": "1s"})
    harness.wait_until(lambda: capped.connect().call(raw.hello()) == raw.LIMIT_EXCEEDED)
    harness.wait_until(lambda: capped.connect().call(raw.hello()) == raw.OK)
    capped.server.wait_for_log("idle while the server was full")


def test_a_full_table_stops_neither_operators_nor_unlocks(capped):
    capped.start(settings={"enque/table_size": "1MB", "enq/quota_percent": 100})
    hog = capped.connect().greet()
    number = 0
    for step in 500, 20, 1:
        while (result := hog.call(raw.lock(b"hog", *(
                b"%09d" % each for each in range(number, number + step))))) == raw.OK:
            number += step
    assert result in (raw.TABLE_FULL, raw.QUOTA_EXCEEDED)
    assert len(capped.cluster.locks()) == number
    assert hog.call(raw.GOODBYE) == raw.OK
    capped.assert_others_are_served()


def test_ten_thousand_connections(capped):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 14000:
        pytest.skip("the hard limit on open files is too low")
    capped.start(extra_mib=32)
    for _ in range(20):
        for _ in range(500):
            capped.connect().send(raw.hello())
        assert all(2 not in client.receive() for client in capped.clients[-500:])
    crowd = capped.clients[1:]
    for number, client in enumerate(crowd):
        client.send(raw.lock(b"%d" % number, b"%d" % number))
    assert len({client.receive()[3] for client in crowd}) == 10000
    assert capped.cluster.status()["locks"] == 10000


@long
@pytest.mark.unsanitized  # A sanitizer holds freed memory back.
def test_memory_goes_back_after_a_burst(capped):
    capped.start(extra_mib=2 * 64, settings={"enque/server/threadcount": 0})
    before_kib = resident_kib(capped.server)
    burst = [capped.connect().greet() for _ in range(500)]
    for client in burst:
        client.socket.sendall(raw.varint(MIB) + bytes(60000))
    harness.wait_until(lambda: resident_kib(capped.server) > before_kib + 25000, "the burst")
    capped.connect().greet().socket.sendall(raw.varint(MIB) + bytes(100000))  # Pins the heap's end.
    capped.assert_others_are_served()
    for client in burst:
        client.close()
    harness.wait_until(lambda: resident_kib(capped.server) < before_kib + 5000, "its memory")


@long
def test_sessions(capped):
    capped.start(extra_mib=32, settings={"enq/max_lease": "10min", "enq/lease": "10min"})
    results = []
    while raw.LIMIT_EXCEEDED not in results:
        wave = [RawClient(capped.server.address) for _ in range(512)]
        for client in wave:
            client.send(raw.hello())
        for client in wave:
            results.append(client.receive().get(2, raw.OK))
            client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1" + bytes(7))
            client.close()
    assert results.count(raw.OK) == 65536 - 1
    capped.assert_others_are_served()


@long
def test_waiters(capped):
    capped.start(extra_mib=128)
    assert capped.bystander.call(raw.lock(b"holder", b"wanted")) == raw.OK
    for number in range(25):
        client = capped.connect().greet()
        pipeline(client, [raw.lock(b"%d-%d" % (number, slot), b"wanted", wait_ms=600000)
                          for slot in range(4096)])
        if number < 24:
            assert client.call(raw.HEARTBEAT) == raw.OK
    assert client.receive()[2] == raw.LIMIT_EXCEEDED
    assert capped.cluster.status()["waiters"] <= 100000
    capped.assert_others_are_served()


@long
def test_remembered_replies(capped):
    capped.start(extra_mib=2 * 128)
    argument = "\U0001F512".encode() * 150
    assert capped.bystander.call(raw.lock(b"h" * 64, argument)) == raw.OK
    results = set()
    while raw.LIMIT_EXCEEDED not in results:
        assert len(capped.clients) < 200
        client = capped.connect().greet()
        for start in range(0, 4096, 512):
            for slot in range(start, start + 512):
                client.send(raw.lock(b"%d" % len(capped.clients), argument), slot)
            results |= {client.receive()[2] for _ in range(512)}
    capped.assert_others_are_served()


@long
def test_the_backlog_for_a_frozen_spare(capped):
    capped.start(extra_mib=3 * 64, settings={"enq/failover_timeout": "10min"})
    spare = capped.cluster.replicator()
    harness.wait_until(lambda: len(capped.cluster.status()["replicators"]) == 2, "the spare")
    spare.freeze()
    arguments = [b"%0150d" % number for number in range(1000)]
    take, give = raw.lock(b"a", *arguments), raw.lock(b"a", *arguments, unlock=True)
    for _ in range(3000):  # About 500 MB of deltas.
        assert capped.bystander.call(take) == capped.bystander.call(give) == raw.OK
    spare.thaw()
    capped.assert_others_are_served()


def test_the_manual_lists_every_limit():
    header = (harness.ROOT / "common/base/limits.h").read_text()
    limits = set(re.findall(r"^ +(\w+_\w+) =", header, re.MULTILINE))
    last_cells = re.findall(r"([^|]*)\|$", (harness.ROOT / "docs/limits.md").read_text(), re.M)
    listed = set(re.findall(r"`([A-Z]+_[A-Z_]+)`", " ".join(last_cells)))
    assert {name for name in limits if not name.endswith("_VERSION")} == listed
