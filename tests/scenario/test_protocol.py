"""What docs/protocol.md promises the author of a client, where libenq alone would not show it."""

import select

import pytest

import raw_client as raw
from harness import wait_until
from raw_client import RawClient

CANCELLED = 7
CANCEL, UNDO = raw.field(3, 1), raw.field(3, 2)


def ask(client, request_id, body, slot=0):
    """The result and the token of a request with that id."""
    client.socket.sendall(raw.request(request_id, body, slot))
    client.reply = client.receive()
    assert client.reply.get(1, 0) == request_id
    return client.reply.get(2, raw.OK), client.reply.get(3)


def arguments(cluster):
    return [row["argument"] for row in cluster.locks()]


@pytest.fixture
def address(cluster):
    return cluster.start_store().address


def test_the_id_of_a_hello_is_only_echoed(address):
    first, second = RawClient(address), RawClient(address)
    assert ask(first, 0, raw.hello())[0] == raw.INVALID
    assert ask(first, 1000, raw.hello())[0] == raw.OK
    key = first.session_key
    granted = ask(first, 5, raw.lock(b"a", b"1"))
    assert granted[0] == raw.OK
    assert ask(second, 5, raw.hello(session_key=key))[0] == raw.OK
    assert ask(second, 5, raw.lock(b"a", b"1")) == granted


def test_a_second_hello_is_refused_only_while_the_connection_has_a_session(cluster, address):
    client = RawClient(address).greet(observe=True)
    assert client.call(raw.hello(session_key=b"unknown")) == raw.SESSION_LOST
    key = client.greet().session_key
    assert client.call(raw.lock(b"a", b"1")) == raw.OK
    for hello in raw.hello(), raw.hello(session_key=key), raw.hello(observe=True):
        assert client.call(hello) == raw.INVALID
    assert client.call(raw.HEARTBEAT) == raw.OK and arguments(cluster) == ["1"]
    assert client.call(raw.GOODBYE) == raw.OK
    assert client.greet().session_key != key


def test_an_undo_unlocks_what_its_own_body_names(cluster, address):
    client = RawClient(address).greet()
    granted = ask(client, 2, raw.lock(b"a", b"1", b"2"))
    assert ask(client, 2, CANCEL)[0] == raw.INVALID
    assert ask(client, 2, CANCEL + raw.lock(b"")) == granted
    assert ask(client, 2, UNDO + raw.lock(b"a", b"1", wait_ms=5))[0] == CANCELLED
    assert arguments(cluster) == ["2"]

    assert ask(client, 3, CANCEL + raw.lock(b""))[0] == CANCELLED
    assert ask(client, 3, raw.lock(b"a", b"3"))[0] == CANCELLED
    assert ask(client, 4, CANCEL + raw.HEARTBEAT)[0] == raw.OK


def test_a_hello_tells_whether_a_goodbye_has_run(cluster, address):
    client = RawClient(address).greet()
    key = client.session_key
    client.call(raw.lock(b"a", b"1"))
    client.socket.sendall(raw.request(3, raw.GOODBYE)[:-1])
    client.close()

    client = RawClient(address).greet(session_key=key)
    assert arguments(cluster) == ["1"]
    assert ask(client, 3, raw.GOODBYE)[0] == raw.OK
    assert ask(client, 3, raw.GOODBYE)[0] == raw.SESSION_LOST
    assert RawClient(address).call(raw.hello(session_key=key)) == raw.SESSION_LOST
    assert arguments(cluster) == []


def test_each_sending_renews_the_lease_but_a_wait_does_not(address):
    repeating = RawClient(address).greet(lease_ms=1500)
    granted = ask(repeating, 2, raw.lock(b"a", b"1"))
    waiting = RawClient(address).greet(lease_ms=1500)
    assert waiting.call(raw.lock(b"b", b"2")) == raw.OK
    waiting.send(raw.lock(b"b", b"1", wait_ms=60_000))

    def the_other_is_told():
        assert ask(repeating, 2, raw.lock(b"a", b"1")) == granted
        return select.select([waiting.socket], [], [], 0)[0]

    wait_until(the_other_is_told, "the end of the waiting session")
    assert waiting.receive()[2] == raw.SESSION_LOST
    assert repeating.call(raw.HEARTBEAT) == raw.OK


def test_a_reply_answers_a_sending_on_its_own_connection_and_is_confirmed_anew(cluster):
    primary, _, replica = cluster.start_pair({"enq/failover_timeout": "20s"})
    first = RawClient(primary.address).greet()
    key = first.session_key
    granted = ask(first, 2, raw.lock(b"a", b"1"))

    replica.freeze()
    first.socket.sendall(raw.request(2, raw.lock(b"a", b"1")))
    assert ask(first, 3, raw.STATUS)[0] == raw.OK  # It has overtaken the cached reply.
    second = RawClient(primary.address)
    second.send(raw.hello(session_key=key))
    first.wait_closed()
    replica.thaw()
    assert second.receive()[1] == 1
    assert ask(second, 4, raw.HEARTBEAT)[0] == raw.OK  # No reply with id 2 came before it.
    assert ask(second, 2, raw.lock(b"a", b"1")) == granted
