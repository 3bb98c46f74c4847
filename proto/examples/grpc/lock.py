"""Locks an order, works on it and releases it, again and again. See docs/languages.md.

    python3 lock.py HOST,HOST CERTIFICATE_FOLDER ORDER SECONDS_OF_WORK
"""

import socket
import sys
import threading
import time
import uuid
from pathlib import Path

import grpc
from google.protobuf.duration_pb2 import Duration

import lock_service_pb2 as pb
from lock_service_pb2_grpc import LocksStub

TTL_S = 10


def connect(hosts: list[str], folder: Path) -> LocksStub:
    target = "ipv4:" + ",".join(f"{socket.gethostbyname(host)}:3200" for host in hosts)
    credentials = grpc.ssl_channel_credentials(
        *((folder / name).read_bytes() for name in ("ca.pem", "key.pem", "cert.pem")))
    return LocksStub(grpc.secure_channel(target, credentials, [
        ("grpc.ssl_target_name_override", "localhost"),  # Every host's certificate has this name.
        ("grpc.service_config", Path("service_config.json").read_text()),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.keepalive_time_ms", 250),
        ("grpc.keepalive_timeout_ms", 500),
        ("grpc.http2.max_pings_without_data", 0),
    ]))


class Lock:
    """Holds the lock for a `with` block, and renews it in the background."""

    def __init__(self, locks: LocksStub, name: str, argument: str, wait_s: int) -> None:
        self.locks, self.done = locks, threading.Event()
        started = time.monotonic()
        self.accept(started, locks.Acquire(pb.AcquireRequest(
            owner=str(uuid.uuid4()), locks=[pb.Lock(name=name, argument=argument)],
            ttl=Duration(seconds=TTL_S), wait=Duration(seconds=wait_s)), timeout=wait_s + 5))
        if self.safe_until - time.monotonic() < TTL_S / 2:  # The wait has used it up.
            self.renew()

    def accept(self, started: float, answer: pb.AcquireResponse | pb.RenewResponse) -> None:
        self.grant = answer.grant
        self.safe_until = started + 0.9 * answer.time_left.ToMilliseconds() / 1000

    def renew(self) -> None:
        started = time.monotonic()
        self.accept(started, self.locks.Renew(
            pb.RenewRequest(grant=self.grant, ttl=Duration(seconds=TTL_S)), timeout=TTL_S / 2))

    def keep_renewing(self) -> None:
        while not self.done.wait(TTL_S / 5):
            try:
                self.renew()
            except grpc.RpcError as error:  # After any other error, the next renewal may succeed.
                if error.code() == grpc.StatusCode.NOT_FOUND:
                    self.safe_until = float("-inf")

    def check(self) -> None:
        """Call this before each step of the work."""
        if time.monotonic() >= self.safe_until:
            raise RuntimeError("the lock is lost")

    def __enter__(self) -> "Lock":
        threading.Thread(target=self.keep_renewing, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.locks.Release(pb.ReleaseRequest(grant=self.grant), timeout=TTL_S)


def main(hosts: str, folder: str, order: str, seconds: str) -> None:
    locks = connect(hosts.split(","), Path(folder))
    while True:
        with Lock(locks, "ORDER", order, wait_s=30) as lock:
            # Send the token with each write, so that the store can refuse an earlier holder.
            print(f"python begins with token {lock.grant.token}", flush=True)
            end = time.monotonic() + float(seconds)
            while time.monotonic() < end:
                lock.check()
                time.sleep(0.002)
            print(f"python ends with token {lock.grant.token}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
