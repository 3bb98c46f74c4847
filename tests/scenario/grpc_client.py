"""Callers of the gRPC service: Debian's stock library, and one that sends bare HTTP/2 frames."""

import importlib
import json
import os
import socket
import struct
import sys
import tempfile
import urllib.parse

import hpack

from harness import CLIENT_PORT, PATIENCE_S, ROOT, run

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # The tests' children only exec.

import grpc  # noqa: E402


def compile_schemas():
    with tempfile.TemporaryDirectory() as folder:
        run(["protoc", "-I", ROOT / "proto", "-I", ROOT / "enqserver/grpc", "--python_out", folder,
             "lock_service.proto", "health.proto", "reflection.proto"])
        sys.path.insert(0, folder)
        modules = [importlib.import_module(f"{name}_pb2")
                   for name in ("lock_service", "health", "reflection")]
        sys.path.remove(folder)
    return modules


pb, health_pb, reflection_pb = compile_schemas()
Code = grpc.StatusCode
SERVING, NOT_SERVING, SERVICE_UNKNOWN = 1, 2, 3

SERVICE_CONFIG = json.loads((ROOT / "proto/examples/grpc/service_config.json").read_text())


def duration(seconds):
    return {"seconds": int(seconds), "nanos": round(seconds % 1 * 1e9)}


def lock(argument, name="ORDER", **fields):
    return pb.Lock(name=name, argument=argument, **fields)


def acquiring(owner, *locks, ttl=600, wait=0, **fields):
    """Each lock is a message, or just its argument."""
    return pb.AcquireRequest(
        owner=owner, locks=[lock(each) if isinstance(each, str) else each for each in locks],
        ttl=duration(ttl), wait=duration(wait), **fields)


def refusal(error):
    return pb.Refusal.FromString(dict(error.trailing_metadata())["enq-refusal-bin"])


class Caller:
    """One channel. `certificate` is a folder of `enqctl setup`."""

    def __init__(self, *addresses, certificate=None, service_config=None):
        target = "ipv4:" + ",".join(f"{address}:{CLIENT_PORT}" for address in addresses)
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1),
                   ("grpc.initial_reconnect_backoff_ms", 100),
                   ("grpc.service_config", json.dumps(service_config or {}))]
        if certificate:
            credentials = grpc.ssl_channel_credentials(
                *((certificate / name).read_bytes() for name in ("ca.pem", "key.pem", "cert.pem")))
            self.channel = grpc.secure_channel(target, credentials, options)
        else:
            self.channel = grpc.insecure_channel(target, options)

    def method(self, name):
        """It takes a message, or the bytes of one."""
        return self.channel.unary_unary(
            f"/enq.v1.Locks/{name}",
            lambda request: request if isinstance(request, bytes) else request.SerializeToString(),
            getattr(pb, f"{name}Response").FromString)

    def call(self, name, request, timeout=PATIENCE_S, **options):
        return self.method(name)(request, timeout=timeout, **options)

    def acquire(self, *arguments, **fields):
        return self.call("Acquire", acquiring(*arguments, **fields)).grant

    def start_waiting(self, *arguments):
        """Returns a future."""
        return self.method("Acquire").future(acquiring(*arguments, wait=600), 2 * PATIENCE_S)

    def renew(self, grant, ttl=600):
        return self.call("Renew", pb.RenewRequest(grant=grant, ttl=duration(ttl)))

    def release(self, grant):
        return self.call("Release", pb.ReleaseRequest(grant=grant)).count

    def holds(self, grant, asked):
        asked = lock(asked) if isinstance(asked, str) else asked
        return self.call("Check", pb.CheckRequest(lock=asked, token=grant.token)).held

    def list(self, **filters):
        request, locks = pb.ListRequest(**filters), []
        while True:
            page = self.call("List", request)
            locks += page.locks
            request.page_token = page.next_page_token
            if not request.page_token:
                return locks

    def _ask_health(self, kind, name, service):
        return kind(f"/grpc.health.v1.Health/{name}",
                    health_pb.HealthCheckRequest.SerializeToString,
                    health_pb.HealthCheckResponse.FromString)(
            health_pb.HealthCheckRequest(service=service), timeout=2 * PATIENCE_S)

    def health(self, service=""):
        return self._ask_health(self.channel.unary_unary, "Check", service).status

    def watch(self, service=""):
        responses = self._ask_health(self.channel.unary_stream, "Watch", service)
        return (response.status for response in responses)

    def reflect(self, version, *requests):
        return list(self.channel.stream_stream(
            f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
            reflection_pb.ServerReflectionRequest.SerializeToString,
            reflection_pb.ServerReflectionResponse.FromString)(
            (reflection_pb.ServerReflectionRequest(**each) for each in requests),
            timeout=PATIENCE_S))


DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = (
    0, 1, 2, 3, 4, 6, 7, 8, 9)
END_STREAM, END_HEADERS = 1, 4
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
FRAME_BYTES_MAX = 16384
NO_WINDOW = struct.pack("!HI", 4, 0)  # A setting: no stream may be sent any data.


def frame(kind, payload=b"", stream=0, flags=0):
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload


def message(payload, compressed=False):
    payload = payload if isinstance(payload, bytes) else payload.SerializeToString()
    return struct.pack("!BI", compressed, len(payload)) + payload


def cancel(stream):
    return frame(RST_STREAM, struct.pack("!I", 8), stream)


class RawCaller:
    """Never gives the server more window than HTTP/2 starts with."""

    def __init__(self, address, settings=b""):
        self.socket = socket.create_connection((address, CLIENT_PORT), PATIENCE_S)
        self.input = self.socket.makefile("rb")
        self.encoder, self.decoder = hpack.Encoder(), hpack.Decoder()
        self.stream = -1  # The latest.
        self.socket.sendall(PREFACE + frame(SETTINGS, settings))

    def headers(self, name, more=(), flags=END_HEADERS):
        """The frame that opens the next stream."""
        self.stream += 2
        path = name if name.startswith("/") else f"/enq.v1.Locks/{name}"
        fields = {":method": "POST", ":scheme": "http", ":authority": "enq", ":path": path,
                  "content-type": "application/grpc", **dict(more)}
        return frame(HEADERS, self.encoder.encode(fields, huffman=False), self.stream, flags)

    def request(self, name, body, more=(), end=END_STREAM):
        """The frames of a call on the next stream."""
        frames = self.headers(name, more)
        for at in range(0, max(len(body), 1), FRAME_BYTES_MAX):
            is_last = at + FRAME_BYTES_MAX >= len(body)
            frames += frame(DATA, body[at:at + FRAME_BYTES_MAX], self.stream, end * is_last)
        return frames

    def send(self, frames):
        """False if the server has closed the connection."""
        try:
            self.socket.sendall(frames)
        except ConnectionError:
            return False
        return True

    def frames(self):
        """Yields (kind, flags, stream, payload) until the connection ends."""
        try:
            while len(head := self.input.read(9)) == 9:
                kind, flags, stream = struct.unpack("!BBI", head[3:])
                payload = self.input.read(int.from_bytes(head[:3], "big"))
                yield kind, flags, stream, (
                    dict(self.decoder.decode(payload)) if kind == HEADERS else payload)
        except ConnectionError:
            pass

    def status(self):
        """The code and the message of the next call that ends."""
        self.trailers = next(payload for kind, flags, _, payload in self.frames()
                             if kind == HEADERS and flags & END_STREAM)
        code = next(code for code in Code if str(code.value[0]) == self.trailers["grpc-status"])
        return code, urllib.parse.unquote(self.trailers.get("grpc-message", ""), errors="strict")

    def call(self, *arguments, **options):
        self.send(self.request(*arguments, **options))
        return self.status()

    def wait_closed(self):
        for _ in self.frames():
            pass

    def close(self):
        self.input.close()
        self.socket.close()
