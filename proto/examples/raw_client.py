#!/usr/bin/python3
"""Speaks enq's protocol with only the schemas and Google's protobuf runtime.

    protoc -I proto --python_out=. proto/{client,locks,cluster,inspect}.proto
    PYTHONPATH=. raw_client.py HOST[,HOST...] [PORT]

It takes a lock, drops its connection as a failover would, sends the same request again, and shows
that the lock was taken once. docs/protocol.md explains each step.
"""

import importlib
import itertools
import socket
import sys
import time
from typing import Any

client = importlib.import_module("client_pb2")
locks = importlib.import_module("locks_pb2")
ids = itertools.count(1)


class Connection:
    def __init__(self, host: str, port: int) -> None:
        self.socket = socket.create_connection((host, port), timeout=10)
        self.input = self.socket.makefile("rb")

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def send(self, request: Any) -> None:
        length, prefix = request.ByteSize(), bytearray()
        while length >= 0x80:
            prefix.append(length & 0x7F | 0x80)
            length >>= 7
        self.socket.sendall(bytes([*prefix, length]) + request.SerializeToString())

    def read(self, count: int) -> bytes:
        data = self.input.read(count)
        if len(data) < count:
            raise ConnectionError("the server closed the connection")
        return data

    def receive(self) -> Any:
        length = 0
        for shift in itertools.count(0, 7):
            byte = self.read(1)[0]
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return client.Reply.FromString(self.read(length))

    def call(self, request: Any) -> Any:
        self.send(request)
        while (reply := self.receive()).id != request.id:
            pass  # A notice, sent unasked.
        return reply


def new_request(**body: object) -> Any:
    return client.Request(id=next(ids), slot=0, **body)


def connect(hosts: list[str], port: int, session_key: bytes = b"") -> tuple[Connection, Any]:
    """Finds the serving server, and opens or resumes a session."""
    for host in hosts * 100:
        try:
            connection = Connection(host, port)
            reply = connection.call(new_request(hello={"version": 1, "session_key": session_key}))
        except OSError:
            continue
        if reply.result == locks.OK:
            return connection, reply.detail.welcome
        if reply.result != locks.NOT_SERVING:
            sys.exit(f"{locks.Result.Name(reply.result)}: {reply.detail.message}")
        connection.close()
        time.sleep(0.05)
    sys.exit("no server is serving")


def main() -> None:
    hosts, port = sys.argv[1].split(","), int(sys.argv[2]) if len(sys.argv) > 2 else 3200
    order = {"name": b"VBAK", "argument": b"0000004711", "mode": locks.E}

    connection, welcome = connect(hosts, port)
    lock = new_request(lock={"owner": b"alice", "locks": [order]})
    granted = connection.call(lock)
    print("alice:", locks.Result.Name(granted.result))

    connection.close()
    connection, _ = connect(hosts, port, welcome.session_key)
    print("the retry has the same token:", connection.call(lock).token == granted.token)

    refused = connection.call(new_request(lock={"owner": b"bob", "locks": [order]}))
    holder = refused.detail.holder
    print(f"bob: {locks.Result.Name(refused.result)}, held by {holder.update_owner.decode()} "
          f"with count {holder.update_count}")

    connection.call(new_request(lock={"owner": b"alice", "unlocks": [order]}))
    granted = connection.call(new_request(lock={"owner": b"bob", "locks": [order]}))
    print("bob after one unlock:", locks.Result.Name(granted.result))
    connection.call(new_request(goodbye=client.Goodbye()))


if __name__ == "__main__":
    main()
