"""enqctl status, verify, switchover, recover and replica adopt."""

import json
import shutil

import harness


def replica_of(status):
    return next(each["identity"] for each in status["replicators"] if each["role"] == "replica")


def start_spare(cluster):
    def identities():
        return {each["identity"] for each in cluster.status()["replicators"]}

    known = identities()
    cluster.replicator()
    return harness.wait_until(lambda: identities() - known, "the spare").pop()


def test_status_tells_serving_from_running_from_unreachable(cluster):
    def expect(code, words):
        text = cluster.ctl("status", expect=code).stdout
        assert all(word in text for word in words), text
        return cluster.json("status", expect=code)

    status = expect(3, ["UNREACHABLE", "Locks     unavailable"])
    assert (status["serving"], status["locks"]) == (False, None)
    cluster.server({"enq/hostname": "a"})
    cluster.server({"enq/hostname": "b"})
    harness.wait_until(lambda: all(each["reachable"] for each in cluster.status()["servers"]))
    status = expect(1, ["NOT SERVING", "Locks     unavailable", "NOT SAFE"])
    assert (status["role"], status["serving"], status["locks"]) == ("standby", False, None)

    cluster.replicator({"enq/hostname": "elsewhere"})
    primary = cluster.wait_serving(standbys=1)
    cluster.ctl("lock", "T", "1", "--owner", "a")
    status = expect(0, [f"serving on {primary.address}", "Failover  safe", "elsewhere", "in_sync"])
    assert (status["role"], status["locks"], status["failover_safe"]) == ("primary", 1, True)
    assert status["table_id"] == status["record"]["table_id"]


def test_a_frozen_host_does_not_hold_status_up(cluster):
    cluster.start_pair()[1].freeze()
    status = cluster.json("--timeout", "600", "status", timeout=harness.PATIENCE_S)
    assert sorted(each["reachable"] for each in status["servers"]) == [False, True]


def test_a_watched_count_is_never_0_during_a_failover(cluster):
    primary, standby, _ = cluster.start_pair()
    cluster.ctl("lock", "T", "1", "--owner", "a")
    standby.stop()
    watch = cluster.background("watch", cluster.ctl_command("--json", "status", "--watch",
                                                            "--interval", "20ms"))
    watch.wait_for_log('"locks": 1')
    primary.kill()
    watch.wait_for_log('"result": "unreachable"')
    standby.start()
    watch.wait_for_log(f'(?m)^{{"address": "{standby.address}[^[]*"serving": true')
    watch.stop()
    assert {json.loads(line)["locks"] for line in watch.log().splitlines()} == {1, None}


def test_status_of_the_replica_needs_no_server(cluster):
    primary, standby, replicator = cluster.start_pair()
    ask = [f"enq/state_dir={replicator.state_dir}", "status", "--replica"]
    cluster.ctl("lock", "T", "1", "--owner", "a")
    standby.kill()
    primary.kill()
    assert cluster.json(*ask)["locks"] == 1
    replicator.kill()
    assert cluster.json(*ask, expect=3)["locks"] is None
    replicator.start()
    harness.wait_until(lambda: cluster.json(*ask, expect=(1, 3))["result"] == "no_copy")


def test_switchover_returns_once_the_standby_serves(cluster):
    primary, standby, _ = cluster.start_pair()
    cluster.ctl("lock", "T", "1", "--owner", "a")
    epoch = cluster.status()["epoch"]
    change = cluster.json("switchover")
    assert change["epoch"] > epoch and change["address"].startswith(f"{standby.address}:")
    assert cluster.json("status", host=standby)["locks"] == 1
    verdict = cluster.json("verify")
    assert (verdict["equal"], verdict["server_locks"], verdict["replica_locks"]) == (True, 1, 1)

    primary.stop()
    harness.wait_until(lambda: cluster.status()["standbys"] == 0)
    assert "no standby" in cluster.ctl("switchover", expect=1).stderr


def test_recover_only_when_both_copies_are_gone(cluster):
    recover = ["recover", "--accept-loss"]
    primary, standby, replicator = cluster.start_pair()
    cluster.ctl("lock", "T", "plain", "--owner", "a")
    cluster.ctl("lock", "T", "handed over", "--owner", "u")
    cluster.ctl("hand-over", "--update-owner", "u")
    assert "serves, so there is no loss" in cluster.ctl(*recover, expect=1).stderr
    replicator.kill()
    harness.wait_until(lambda: not cluster.status()["serving"])
    assert "still holds the table" in cluster.ctl(*recover, expect=1).stderr

    for daemon in standby, primary:
        daemon.kill()
    cluster.ctl(*recover, expect=3)
    for daemon in primary, replicator:
        daemon.start()
    harness.wait_until(lambda: cluster.status().get("loss"))
    assert f"--vouch-for {standby.address}" in cluster.ctl(*recover, expect=1).stderr
    recover += ["--vouch-for", standby.address]
    assert "enqctl recover" in cluster.ctl("status", expect=1).stdout
    assert "Quarantine: nothing is granted for" in cluster.ctl(*recover).stdout
    assert sorted(row["argument"] for row in cluster.locks()) == ["handed over", "plain"]
    refusal = cluster.json("lock", "T", "1", "--owner", "b", expect=1)
    assert refusal["result"] == "quarantined" and refusal["retry_after_ms"] > 0


def test_adopt_a_named_spare(cluster):
    cluster.start_pair()
    cluster.ctl("lock", "T", "1", "--owner", "a")
    cluster.ctl("replica", "adopt", expect=1)
    start_spare(cluster)
    spare = start_spare(cluster)
    assert cluster.json("replica", "adopt", spare)["replica"] == spare
    assert replica_of(cluster.status()) == spare and len(cluster.locks()) == 1


def test_old_is_dead_asks_every_host_before_it_changes_anything(cluster):
    adopt = ["replica", "adopt", "--old-is-dead"]
    _, standby, replicator = cluster.start_pair()
    cluster.ctl("lock", "T", "1", "--owner", "a")
    record = cluster.status()["record"]
    assert "has no spare" in cluster.ctl(*adopt, expect=1).stderr
    spare = start_spare(cluster)
    standby.kill()
    replicator.kill()
    assert f"--vouch-for {standby.address}" in cluster.ctl(*adopt, expect=1).stderr
    cluster.ctl(*adopt, "--vouch-for", cluster.address(9), expect=2)
    assert cluster.status()["record"] == record

    cluster.ctl(*adopt, "--vouch-for", standby.address)
    assert replica_of(cluster.json("status")) == spare and len(cluster.locks()) == 1


def test_old_is_dead_does_not_take_the_word_of_a_host_that_lost_its_state(cluster):
    adopt = ["replica", "adopt", "--old-is-dead"]
    _, standby, replicator = cluster.start_pair()
    spare = start_spare(cluster)
    standby.kill()
    replicator.kill()
    shutil.rmtree(standby.state_dir)
    standby.start()
    harness.wait_until(lambda: "has a new state directory" in cluster.ctl(*adopt, expect=1).stderr)
    cluster.ctl(*adopt, "--vouch-for", standby.address)
    assert replica_of(cluster.json("status")) == spare


def test_old_is_dead_is_recorded_on_the_standby_too(cluster):
    primary, standby, replicator = cluster.start_pair()
    cluster.ctl("lock", "T", "1", "--owner", "a")
    start_spare(cluster)
    replicator.kill()
    epoch = cluster.json("replica", "adopt", "--old-is-dead")["epoch"]
    cluster.wait_serving(standbys=1)
    primary.kill()
    assert cluster.wait_serving(above_epoch=epoch) is standby and len(cluster.locks()) == 1
