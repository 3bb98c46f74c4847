"""Callers that break the rules of gRPC or HTTP/2, or the server's limits."""

import struct

import pytest

import grpc_client as h2
from grpc_client import Caller, Code, RawCaller, acquiring, frame, message, pb

LIST = message(pb.ListRequest())
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
WAITING_CALLS_MAX = 3072
FLOOD_FRAMES_MAX = 2_000_000


@pytest.fixture
def server(cluster):
    return cluster.start_store()


def test_a_malformed_call_gets_a_status_and_leaves_the_connection_whole(server):
    caller = RawCaller(server.address)
    long_headers = {f"x-{number}": "x" * 1000 for number in range(3)}
    for name, body, headers, code, cause in [
        ("Steal", LIST, {}, Code.UNIMPLEMENTED, "no such service or method"),
        ("List", LIST, {":method": "PUT"}, Code.INVALID_ARGUMENT, "POST"),
        ("List", LIST, {"content-type": "text/plain"}, Code.INVALID_ARGUMENT, "content-type"),
        ("List", LIST, {"grpc-timeout": "5 s"}, Code.INVALID_ARGUMENT, "grpc-timeout"),
        ("List", LIST, {"grpc-timeout": "0n"}, Code.DEADLINE_EXCEEDED, "deadline"),
        ("List", message(b"", compressed=True), {}, Code.UNIMPLEMENTED, "compressed"),
        ("List", b"", {}, Code.INVALID_ARGUMENT, "without a whole message"),
        ("List", message(b"12345")[:-1], {}, Code.INVALID_ARGUMENT, "without a whole message"),
        ("List", LIST * 2, {}, Code.INVALID_ARGUMENT, "only one message"),
        ("List", b"\0\xff\xff\xff\xff", {}, Code.RESOURCE_EXHAUSTED, "2 MiB"),
        (REFLECTION, message(b""), {}, Code.INVALID_ARGUMENT, "not a reflection request"),
        (REFLECTION, message(b"\x3a\0") * 101, {}, Code.RESOURCE_EXHAUSTED, "100 messages"),
        ("List", LIST, long_headers, Code.OK, ""),
        ("List", LIST, {f"x{number}": "" for number in range(500)}, Code.RESOURCE_EXHAUSTED,
         "16 KiB"),
        ("List", LIST, {"grpc-timeout": "99999999H"}, Code.OK, ""),
    ]:
        status = caller.call(name, body, headers)
        assert status[0] == code and cause in status[1], (name, body, status)

    for byte in caller.request("List", LIST):
        caller.send(bytes([byte]))
    assert caller.status() == (Code.OK, "")


def test_the_server_ends_a_wait_at_the_deadline_by_itself(cluster, server):
    Caller(server.address).acquire("a", "1")
    code, cause = RawCaller(server.address).call(
        "Acquire", message(acquiring("b", "1", wait=600)), {"grpc-timeout": "50m"})
    assert code == Code.DEADLINE_EXCEEDED and "a holds ORDER 1" in cause
    assert cluster.status()["waiters"] == 0


def test_a_standby_sends_its_callers_away_but_not_its_probes(cluster):
    _, standby, _ = cluster.start_pair()
    caller = RawCaller(standby.address)
    for _ in range(2):
        assert caller.call("/grpc.health.v1.Health/Check", message(b"")) == (Code.OK, "")
    caller.send(caller.request("List", LIST))
    last = {}
    for kind, _, _, payload in caller.frames():
        last[kind] = payload
        if h2.GOAWAY in last and h2.HEADERS in last:
            break
    assert last[h2.HEADERS]["grpc-status"] == str(Code.UNAVAILABLE.value[0])
    assert struct.unpack("!II", last[h2.GOAWAY][:8]) == (caller.stream, 0)


def test_waiting_calls_leave_streams_for_the_release(cluster, server):
    grant = Caller(server.address).acquire("a", "1")
    caller = RawCaller(server.address)

    def waiting():
        return caller.request("Acquire", message(acquiring(f"w{caller.stream}", "1", wait=600)))

    caller.send(b"".join(waiting() for _ in range(WAITING_CALLS_MAX + 1)))
    assert caller.status() == (
        Code.RESOURCE_EXHAUSTED, "a connection may have 3072 calls that wait")
    caller.send(h2.cancel(1) + waiting())
    assert caller.call("Release", message(pb.ReleaseRequest(grant=grant)))[0] == Code.OK
    assert [row["owner"] for row in cluster.locks()] == ["w1"]
    assert cluster.status()["waiters"] == WAITING_CALLS_MAX - 1


def resets(caller):
    opening = caller.headers("List")
    while True:
        yield opening + h2.cancel(caller.stream)
        opening = opening[:5] + struct.pack("!I", caller.stream + 2) + opening[9:]
        caller.stream += 2


def after_opening(flags, repeated):
    def frames(caller):
        yield caller.headers("List", flags=flags)
        yield from iter(lambda: repeated, None)
    return frames


def repeated_header(caller):
    block = caller.headers("List", {"x-long": "x" * 3000})[9:]
    yield frame(h2.HEADERS, block + b"\xbe" * 12000, 1, h2.END_HEADERS)  # The newest field again.


def open_streams(caller):
    yield frame(h2.SETTINGS, flags=1)
    yield from iter(lambda: caller.headers("List"), None)


def test_a_flood_ends_its_connection(server):
    flood = "a flood of frames"
    bystander = Caller(server.address)
    grant = bystander.acquire("a", "1")
    for frames, cause in [
        (resets, flood),
        (after_opening(h2.END_HEADERS, frame(h2.PING, bytes(8))), flood),
        (after_opening(h2.END_HEADERS, frame(h2.SETTINGS)), flood),
        (after_opening(h2.END_HEADERS, frame(h2.DATA, stream=1)), flood),
        (after_opening(h2.END_HEADERS, frame(h2.PRIORITY, bytes(5), 1)), flood),
        (after_opening(h2.END_HEADERS, frame(h2.WINDOW_UPDATE, b"\0\0\0\1")), flood),
        (after_opening(0, frame(h2.CONTINUATION, stream=1)), "CONTINUATION"),
        (repeated_header, "far too many headers"),
        (open_streams, "broke the rules of HTTP/2"),
        (lambda _: [frame(h2.DATA, bytes(h2.FRAME_BYTES_MAX + 1), 1)], "too long"),
    ]:
        caller = RawCaller(server.address)
        port = caller.socket.getsockname()[1]
        source = iter(frames(caller))
        for _ in range(FLOOD_FRAMES_MAX // 5000):
            batch = b"".join(each for _, each in zip(range(5000), source))
            if not batch or not caller.send(batch) or f":{port}: " in server.log():
                break
        server.wait_for_log(f":{port}: .*{cause}")
        caller.wait_closed()
        assert bystander.holds(grant, "1")


def test_a_caller_that_gets_answers_may_send_any_number_of_frames(server):
    caller = RawCaller(server.address)
    for _ in range(20):
        caller.send(b"".join(caller.request("List", b"") + frame(h2.PING, bytes(8)) * 5
                             for _ in range(200)))
        assert {caller.status()[0] for _ in range(200)} == {Code.INVALID_ARGUMENT}


@pytest.mark.parametrize("threads", [0, 1])
def test_responses_that_nobody_takes_are_bounded(cluster, threads):
    server = cluster.start_store({"enque/server/threadcount": threads})
    Caller(server.address).acquire("a", *(f"{number:03}" + "😀" * 147 for number in range(1000)))
    caller = RawCaller(server.address, h2.NO_WINDOW)

    def refusal():
        caller.send(caller.request("List", LIST))
        return next(fields for kind, _, _, fields in caller.frames()
                    if kind == h2.HEADERS).get("grpc-message")

    assert "too many replies wait" in next(filter(None, (refusal() for _ in range(200))))

    schemas = message(h2.reflection_pb.ServerReflectionRequest(
        file_by_filename="lock_service.proto")) * 100
    caller.send(b"".join(caller.request(REFLECTION, schemas) for _ in range(40)))
    server.wait_for_log("leaves too many responses unread")
    caller.wait_closed()


def test_unfinished_messages_count_against_the_memory_for_input(server):
    caller = RawCaller(server.address)
    unfinished = message(bytes(2 << 20))[:-1]
    for _ in range(40):
        caller.send(caller.request("Acquire", unfinished, end=0))
    server.wait_for_log("unfinished requests take too much memory")
    caller.wait_closed()
    assert Caller(server.address).list() == []


def test_callers_count_against_the_limit_on_connections(cluster):
    server = cluster.start_store({"enq/max_connections": 16})
    callers = []

    def goodbye():
        callers.append(RawCaller(server.address))
        callers[-1].send(frame(h2.PING, bytes(8)))
        return next((payload for kind, _, _, payload in callers[-1].frames()
                     if kind in (h2.PING, h2.GOAWAY)), b"")[8:]

    assert next(filter(None, (goodbye() for _ in range(17)))) == (
        b"the server has as many connections as it allows")
