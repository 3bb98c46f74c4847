"""No request, however heavy, causes a failover or costs another client its locks.

Each size is such that doing the work in one step would outlast the failover timeout.
"""

import concurrent.futures
import contextlib
import threading

import pytest

import bulk_client as bulk
import harness
import raw_client as raw
from harness import wait_until
from test_security import Secured

# A sanitizer makes each row several times slower, and the pauses of a busy machine longer.
IS_SANITIZED = any(runtime in harness.program("enqserver").read_bytes()
                   for runtime in (b"__asan_init", b"__tsan_init"))
SETTINGS = {"enq/failover_timeout": "500ms" if IS_SANITIZED else "150ms",
            "enque/table_size": 1024 * 1024, "enq/quota_percent": 100}
SHRINK = 4 if IS_SANITIZED else 1
HUGE = 1_200_000 // SHRINK
LARGE = 400_000 // SHRINK
SHORT_LEASE_MS = 1000 * (2 if IS_SANITIZED else 1)
NOTICES_KEPT = 256
PROMOTED, RELEASED = 1, 2


class Pair:
    def __init__(self, cluster):
        self.cluster = cluster
        self.server = cluster.start_pair(SETTINGS)[0]
        self.epoch = cluster.status()["epoch"]

    def session(self, **options):
        return bulk.session(self.server, **options)

    def assert_no_failover(self):
        status = self.cluster.status()
        assert status["serving"] and status["epoch"] == self.epoch

    def wait_for_locks(self, count):
        def is_reached():
            self.assert_no_failover()
            return self.cluster.status()["locks"] == count

        wait_until(is_reached, f"{count} locks")

    def kill_server(self):
        killed = self.server
        killed.kill()
        self.server = self.cluster.wait_serving(above_epoch=self.epoch)
        self.epoch += 1
        killed.start()
        self.assert_no_failover()


@pytest.fixture
def pair(cluster):
    return Pair(cluster)


def hold(client, count, mode="E", owner=b"huge", key_length=20):
    """Takes scattered locks, and returns a sample of their keys, from the first to the last.

    Each request is a copy of the first, with its number in the place of "####".
    """
    keys = [each[:3] + b"####" + each[3:]
            for each in bulk.digits(bulk.LOCKS_PER_REQUEST, key_length - 4)]
    template = bulk.lock(owner, keys, mode)
    numbers = [b"%04d" % number for number in range(count // len(keys))]
    for number in numbers:
        assert client.call(template.replace(b"####", number)) == raw.OK
    return [keys[at * (len(keys) - 1) // 8].replace(b"####", numbers[at * (len(numbers) - 1) // 8])
            for at in range(9)]


def assert_told_of_loss(holder, count, cause):
    """The last notices come, after a gap in their numbers."""
    numbers = []
    while count not in numbers[-1:]:
        notice = raw.parse(raw.parse(holder.receive()[6])[7])
        assert notice[2] == cause
        numbers.append(notice[1])
    assert numbers[-NOTICES_KEPT:] == list(range(count - NOTICES_KEPT + 1, count + 1))
    assert len(numbers) < count


@contextlib.contextmanager
def heartbeats(client):
    """Sends them on time during the block, whether they are answered or not. All must succeed."""
    is_over = threading.Event()

    def beat():
        count = 0
        while not is_over.wait(0.1):
            client.send(raw.HEARTBEAT)
            count += 1
        return count

    with concurrent.futures.ThreadPoolExecutor() as threads:
        beating = threads.submit(beat)
        try:
            yield
        finally:
            is_over.set()
    assert set(bulk.results(client, beating.result())) <= {raw.OK}


def test_an_operator_releases_a_huge_owner(pair):
    holder = pair.session()
    hold(holder, LARGE)
    assert pair.cluster.json("release", "--owner", "huge", "--force")["count"] == LARGE
    pair.assert_no_failover()
    assert pair.cluster.status()["locks"] == 0
    assert_told_of_loss(holder, LARGE, RELEASED)
    assert bulk.call_all(holder, [bulk.lock(b"huge", [b"again"])]) == [raw.OK]


@pytest.mark.parametrize("owner", [b"huge", b"owner####"], ids=["one owner", "many owners"])
def test_a_huge_session_expires(pair, owner):
    holder = pair.session(lease_ms=SHORT_LEASE_MS)
    sample = hold(holder, HUGE, owner=owner)
    holder.close()
    pair.wait_for_locks(0)
    assert pair.session().call(bulk.lock(b"next", sample)) == raw.OK
    pair.assert_no_failover()


def test_a_huge_owner_is_handed_over(pair):
    holder = pair.session()
    sample = hold(holder, HUGE)
    assert holder.call(bulk.hand_over(b"huge")) == raw.OK and holder.reply[4] == HUGE
    assert holder.call(raw.GOODBYE) == raw.OK
    assert states(pair.session(), sample) == ["handed over"] * len(sample)
    pair.wait_for_locks(HUGE)


def test_a_promotion_ends_a_huge_number_of_optimistic_locks(pair):
    holder, promoter, everything = pair.session(), pair.session(), [bulk.WILDCARD * 20]
    hold(holder, LARGE, "O")
    assert promoter.call(bulk.lock(b"promoter", everything, "O")) == raw.OK
    assert promoter.call(bulk.lock(b"promoter", everything, "R")) == raw.OK
    pair.wait_for_locks(1)
    assert [(row["update_owner"], row["mode"]) for row in pair.cluster.locks()] == [
        ("promoter", "E")]
    assert_told_of_loss(holder, LARGE, PROMOTED)


def states(observer, keys):
    """What checks of these keys find, one after another."""
    found = []
    for key in keys:
        result = observer.call(bulk.lock(b"observer", [key], "V"))
        assert result in (raw.OK, bulk.FOREIGN_LOCK)
        row = result and raw.parse(raw.parse(observer.reply[6])[2])
        found.append("free" if not row else "handed over" if row.get(8) else "held")
    return found


def kill_once_it_shows(pair, observer, sample, new_state):
    """Kills the server as soon as a client sees the change, which must then hold for every row."""
    def shows():
        seen = states(observer, sample + sample[::-1])
        assert seen == sorted(seen, key=new_state.__eq__), "a client saw half of the change"
        return new_state in seen

    wait_until(shows, "the change")
    pair.kill_server()
    assert states(pair.session(), sample) == [new_state] * len(sample)


def interrupt_and_retry(pair, client, session_key, request, sample, new_state):
    """Returns whether the server died before its reply. The retry must count every row."""
    observer = pair.session()
    client.send(request)
    kill_once_it_shows(pair, observer, sample, new_state)
    was_interrupted = False
    try:
        bulk.answer(client)
    except ConnectionError:
        was_interrupted = True
    again = raw.RawClient(pair.server.address).greet(session_key=session_key)
    again.last_id = client.last_id - 1
    again.send(request)
    reply = bulk.answer(again)
    assert (reply.get(2, raw.OK), reply.get(4)) == (raw.OK, HUGE)
    return was_interrupted


def until_interrupted(attempt):
    """On a busy machine the server may have answered before it is killed."""
    assert any(attempt() for _ in range(5)), "the server always answered before it was killed"


def test_the_next_server_finishes_a_huge_release(pair):
    def attempt():
        holder, operator = pair.session(), pair.session()
        holder_key, operator_key = holder.session_key, operator.session_key
        sample = hold(holder, HUGE)
        assert operator.call(raw.HEARTBEAT) == raw.OK  # So the retry's id is above its Hello's.
        was_interrupted = interrupt_and_retry(pair, operator, operator_key, bulk.release(b"huge"),
                                              sample, "free")
        pair.wait_for_locks(0)
        assert_told_of_loss(raw.RawClient(pair.server.address).greet(session_key=holder_key), HUGE,
                            RELEASED)
        return was_interrupted

    until_interrupted(attempt)


def test_the_next_server_finishes_a_huge_hand_over(pair):
    def attempt():
        holder = pair.session()
        session_key = holder.session_key
        sample = hold(holder, HUGE)
        was_interrupted = interrupt_and_retry(pair, holder, session_key, bulk.hand_over(b"huge"),
                                              sample, "handed over")
        assert pair.cluster.json("release", "--owner", "huge")["count"] == 0  # It spares those.
        pair.wait_for_locks(HUGE)
        if not was_interrupted:
            assert pair.session().call(bulk.release(b"huge")) == raw.OK
        return was_interrupted

    until_interrupted(attempt)


def test_the_next_server_finishes_a_huge_expiry(pair):
    observer, holder = pair.session(), pair.session(lease_ms=SHORT_LEASE_MS)
    session_key = holder.session_key
    sample = hold(holder, HUGE)
    holder.close()
    kill_once_it_shows(pair, observer, sample, "free")
    resumed = raw.RawClient(pair.server.address).call(raw.hello(session_key=session_key))
    assert resumed == raw.SESSION_LOST
    pair.wait_for_locks(0)


def leading_wildcards(number, wildcards, length):
    """It overlaps no row of digits, and none with another number."""
    return bulk.WILDCARD * wildcards + b"%0*dX" % (length - wildcards - 1, number)


def test_a_request_of_many_leading_wildcards_is_answered(pair):
    searcher, other = pair.session(), pair.session()
    hold(other, 60_000 // SHRINK, key_length=150)
    searcher.send(bulk.lock(b"searcher", [leading_wildcards(n, 140, 150) for n in range(160)]))
    assert other.call(bulk.lock(b"other", [b"meanwhile"])) == raw.OK
    assert bulk.results(searcher, 1) == [raw.OK]
    pair.assert_no_failover()


def test_the_servers_backlog_does_not_count_against_a_lease(pair):
    hold(pair.session(), LARGE // SHRINK, key_length=40)  # It is searched 300 times.
    searchers = [pair.session() for _ in range(300)]
    holder = pair.session(lease_ms=SHORT_LEASE_MS)
    assert holder.call(bulk.lock(b"holder", [b"mine"])) == raw.OK
    with heartbeats(holder):
        for number, searcher in enumerate(searchers):
            searcher.send(bulk.lock(b"searcher%d" % number, [leading_wildcards(number, 30, 40)]))
        assert {bulk.results(searcher, 1)[0] for searcher in searchers} == {raw.OK}
        assert states(searchers[0], [b"mine"]) == ["held"]
    pair.assert_no_failover()


def test_the_oldest_locks_are_unlocked_under_a_table_wide_waiter(pair):
    holder, waiter, oldest = pair.session(), pair.session(), bulk.digits(2000, seed=1)
    for start in 0, 1000:
        assert holder.call(bulk.lock(b"huge", oldest[start:start + 1000])) == raw.OK
    hold(holder, LARGE)
    waiter.send(bulk.lock(b"waiter", [bulk.WILDCARD * 20], wait_ms=600_000))
    wait_until(lambda: pair.cluster.status()["waiters"] == 1, "the waiter")
    unlocks = [raw.lock(b"huge", key, unlock=True) for key in oldest]
    assert set(bulk.call_all(holder, unlocks)) == {raw.OK}
    pair.wait_for_locks(LARGE)
    assert pair.cluster.status()["waiters"] == 1
    assert holder.call(bulk.release(b"huge")) == raw.OK
    assert bulk.results(waiter, 1) == [raw.OK]
    pair.wait_for_locks(1)


def skip_replies(client, count):
    """Much faster than parsing them. Each must be shorter than 128 bytes."""
    data, at = bytearray(), 0
    for _ in range(count):
        while at >= len(data):
            data += client.socket.recv(1 << 16) or pytest.fail("the server closed the connection")
        at += 1 + data[at]


def test_locks_can_be_given_back_when_idle_sessions_have_filled_the_reply_cache(cluster):
    server = cluster.start_pair()[0]
    holder, owners = bulk.session(server), [b"owner%d" % number for number in range(200)]
    for owner in owners:
        assert holder.call(bulk.lock(owner, [owner])) == raw.OK
    slots = range(0, 2100, SHRINK)
    burst = b"".join(raw.request(2 + slot, bulk.release(b"nobody"), slot) for slot in slots)
    for _ in range(1030):
        idle = bulk.session(server)
        idle.socket.sendall(burst)
        skip_replies(idle, len(slots))
        idle.close()  # Its session stays.
    assert cluster.status()["sessions"] > 1030
    requests = [bulk.release(owner) if number % 2 else raw.lock(owner, owner, unlock=True)
                for number, owner in enumerate(owners)]
    assert set(bulk.call_all(holder, requests)) == {raw.OK}
    assert cluster.status()["locks"] == 0


def leak(client, label, count):
    """Takes each lock under a new owner. Returns the first refusal, or OK."""
    names = (b"%s-%d" % (label, number) for number in range(count))
    return next(filter(None, (client.call(bulk.lock(name, [name])) for name in names)), raw.OK)


def assert_quota_was_recorded(cluster):
    overflows = wait_until(lambda: cluster.json("top")["overflows"], "the overflow's record")
    assert {overflow["result"] for overflow in overflows} == {"quota_exceeded"}


def test_the_quota_stops_a_session_that_leaks_owners(cluster):
    server = cluster.start_pair({"enque/table_size": 1024})[0]
    leaker = bulk.session(server)
    assert leak(leaker, b"leak", 100_000) == raw.QUOTA_EXCEEDED
    assert leak(bulk.session(server), b"other", 100) == raw.OK
    assert_quota_was_recorded(cluster)
    for number in range(10):
        assert leaker.call(bulk.release(b"leak-%d" % number)) == raw.OK
    assert leak(leaker, b"leak", 1) == raw.OK


def test_the_quota_stops_an_identity_that_leaks_over_many_sessions(cluster):
    secured = Secured(cluster).start({"enque/table_size": 1024})
    refusals = (leak(secured.raw("clients/one").greet(), b"leak%d" % number, 300)
                for number in range(300))
    assert next(filter(None, refusals)) == raw.QUOTA_EXCEEDED
    assert cluster.status()["sessions"] > 2
    assert leak(secured.raw("clients/one").greet(), b"fresh", 100) == raw.QUOTA_EXCEEDED
    assert leak(secured.raw("clients/two").greet(), b"other", 100) == raw.OK
    assert_quota_was_recorded(cluster)
