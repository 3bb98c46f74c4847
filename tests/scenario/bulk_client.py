"""Large and pipelined requests over a RawClient, faster than the Python binding makes them."""

import random

import raw_client as raw
from raw_client import field

NAME = "RAW"  # Of every lock here, as in raw_client.lock.
WILDCARD = "\uffff".encode()
MODES = "ESXORUVWC"
LOCKS_PER_REQUEST = 1000
REPLY_SLOTS = 4096
FOREIGN_LOCK, DEADLOCK = 1, 6
_NAME_FIELD = field(1, NAME.encode())


def digits(count, length=20, seed=0):
    """Scattered arguments."""
    chance = random.Random(seed)
    return [b"%0*d" % (length, chance.randrange(10 ** length)) for _ in range(count)]


def lock(owner, arguments, mode="E", wait_ms=0):
    mode_field = field(3, MODES.index(mode))
    locks = b"".join(field(3, _NAME_FIELD + field(2, each) + mode_field) for each in arguments)
    return field(5, field(1, owner) + locks + field(5, wait_ms))


def release(owner):
    return field(6, field(1, owner) + field(2, owner))


def hand_over(owner):
    return field(7, field(1, owner))


def session(server, lease_ms=60_000, tls=None):
    return raw.RawClient(server.address, tls=tls).greet(lease_ms=lease_ms)


def frames(client, bodies):
    """The bytes of pipelined requests, each in a reply slot of its own."""
    assert len(bodies) <= REPLY_SLOTS
    first_id = client.last_id + 1
    client.last_id += len(bodies)
    return b"".join(raw.request(first_id + slot, body, slot) for slot, body in enumerate(bodies))


def send_all(client, bodies):
    client.socket.sendall(frames(client, bodies))


def answer(client):
    """The fields of the next reply to a request. It skips notices."""
    while 1 not in (reply := client.receive()):
        assert reply.get(2, raw.OK) == raw.OK, f"the session ended with result {reply[2]}"
    return reply


def results(client, count):
    return [answer(client).get(2, raw.OK) for _ in range(count)]


def call_all(client, bodies):
    """Returns the results, in the order in which they came."""
    found = []
    for start in range(0, len(bodies), REPLY_SLOTS):
        part = bodies[start:start + REPLY_SLOTS]
        send_all(client, part)
        found += results(client, len(part))
    return found
