"""The four gRPC examples, with their stock libraries, on a pair with TLS."""

import time

from examples import FAULTS, LANGUAGES, TTL_S, Examples, fault
from harness import wait_until
from secured import Site


def assert_one_at_a_time(events):
    begins, ends = events[::2], events[1::2]
    for begin, end in zip(begins, ends):
        assert (begin.verb, end.verb) == ("begins", "ends"), f"two were inside: {begin}, {end}"
        assert (begin.language, begin.token) == (end.language, end.token)
    for earlier, later in zip(begins, begins[1:]):
        assert earlier.token < later.token


def test_they_take_turns_through_every_fault(cluster):
    with Examples(Site(cluster).start(), "4711", 0.002) as examples:
        examples.wait_for_grants(20)
        for name in FAULTS:
            since = time.monotonic()
            with fault(cluster, name):
                gaps = [f"{language} {ms:.0f} ms"
                        for language, ms in examples.gaps_ms(since).items()]
            print(f"Gaps for a {name}: {', '.join(gaps)}")
        examples.wait_for_grants(20)  # Beside the old primary, which has woken up.
        assert_one_at_a_time(list(examples.events))


def test_they_renew_through_every_fault_and_notice_a_loss(cluster):
    def held():
        examples.assert_running()
        return {row["argument"]: row["token"] for row in cluster.locks()}

    with Examples(Site(cluster).start(), "{language}", 600) as examples:
        wait_until(lambda: len(held()) == len(examples.events) == len(LANGUAGES), "every grant")
        first_ends = time.monotonic() + TTL_S + 1
        tokens = {event.language: event.token for event in examples.events}
        for name in FAULTS:
            with fault(cluster, name):
                time.sleep(TTL_S / 4)  # So that a renewal meets the fault.
        time.sleep(max(first_ends - time.monotonic(), 0))
        assert held() == tokens

        cluster.ctl("delete", "--all", "--force", "--yes")
        for language, child in examples.children.items():
            assert child.wait(3 * TTL_S) == 1
            assert "the lock is lost" in examples.logs[language].read_text()
    assert len(examples.events) == len(LANGUAGES), "one went on with its work"
