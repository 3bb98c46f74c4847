"""A running daemon reads its profile again."""

import signal

import pytest

import harness
import raw_client as raw
from secured import upkeep


@pytest.fixture
def profile(cluster, tmp_path):
    cluster.settings["pf"] = path = tmp_path / "enq.pfl"
    path.write_text("enque/table_size = 64KB\nenq/max_lease = 2s\nenq/failover_timeout = 500ms\n")
    return path


def reload(daemon, expect=0):
    return harness.run([*daemon.command(), "--reload"], expect=expect).stderr


def upkeep_of(server):
    return upkeep(raw.RawClient(server.address).greet(observe=True))


MANY = raw.lock(b"big", *(b"%d" % number for number in range(1000)))


def test_the_table_grows_and_shrinks_while_it_serves(cluster, profile):
    server = cluster.start_store()
    client = raw.RawClient(server.address).greet(lease_ms=2000)
    assert client.call(MANY) == raw.QUOTA_EXCEEDED
    profile.write_text("enque/table_size = 64KB\nenq/quota_percent = 100\n")
    reload(server)
    client = raw.RawClient(server.address).greet()
    assert client.call(MANY) == raw.TABLE_FULL
    profile.write_text("enque/table_size = 1MB\n")
    server.signal(signal.SIGHUP)
    server.wait_for_log("reloaded the profile: enque/table_size = 1MB")
    assert client.call(MANY) == raw.OK
    profile.write_text("enque/table_size = 16KB\n")
    reload(server)
    assert raw.RawClient(server.address).greet().call(raw.lock(b"other", b"x")) == raw.TABLE_FULL
    assert len(cluster.locks()) == 1000
    assert client.call(raw.lock(b"big", b"1", unlock=True)) == raw.OK


def test_a_longer_lease_is_covered_by_the_quarantine_also_once_it_is_forbidden(cluster, profile):
    primary, standby, replicator = cluster.start_pair()
    assert raw.RawClient(primary.address).call(raw.hello(lease_ms=200000)) == raw.INVALID
    for limit in "200s", "2s":
        profile.write_text(f"enq/max_lease = {limit}\n")
        for daemon in primary, standby, replicator:
            assert f"enq/max_lease = {limit}" in reload(daemon)
        if limit == "200s":
            key = raw.RawClient(primary.address).greet(lease_ms=200000).session_key
    raw.RawClient(primary.address).greet(lease_ms=200000, session_key=key)
    for daemon in primary, standby, replicator:
        daemon.freeze()
    for daemon in primary, standby, replicator:
        daemon.kill()
    for daemon in primary, standby, replicator:
        daemon.start()
    cluster.wait_serving()
    assert cluster.status()["quarantine_ms"] > 100000


@pytest.mark.parametrize("text, cause", [
    ("enque/table_size = 1MB\nenq/lease = soon\n", "line 2: enq/lease: expected a time"),
    ("", "a profile is empty"),
    (None, "cannot read"),
])
def test_a_bad_profile_changes_nothing_and_says_why(cluster, profile, text, cause):
    server, good = cluster.start_store(), profile.read_text()
    profile.unlink() if text is None else profile.write_text(text)
    assert cause in reload(server, expect=2)
    assert cause in upkeep_of(server)["profile_problem"]
    server.wait_for_log(cause)
    assert raw.RawClient(server.address).greet().call(MANY) == raw.QUOTA_EXCEEDED
    profile.write_text(good)
    assert "nothing changed" in reload(server)
    assert upkeep_of(server)["profile_problem"] is None


def test_a_setting_that_needs_a_restart_is_named_until_it_is_set_back(cluster, profile):
    primary, _, replicator = cluster.start_pair()
    profile.write_text("enq/failover_timeout = 2s\nenq/max_connections = 9\nenq/log_level = error")
    both = "enq/failover_timeout, enq/max_connections"
    assert f"only a restart changes {both}\n" in reload(primary)
    assert "only a restart changes enq/failover_timeout\n" in reload(replicator)
    assert upkeep_of(primary)["needs_restart"] == both
    profile.write_text("enq/failover_timeout = 0.5s\nenq/log_level = error\n")
    assert "restart" not in reload(primary)
    assert upkeep_of(primary)["needs_restart"] is None
    assert primary.stop() == 0 and "stopping" not in primary.log()
    assert "cannot reach a daemon" in reload(primary, expect=1)
