"""enqctl with owners that have a time to live."""

import csv
import io
import re

import pytest

import harness


@pytest.fixture
def served(cluster):
    cluster.start_store()
    return cluster


def minutes(document):
    return round(document["time_left_ms"] / 60000)


@pytest.mark.parametrize("words, cause", [
    ("lock T 1 --ttl 0", "--ttl must be at least 1 s"),
    ("lock T 1 --ttl 7d1s", "--ttl can be at most 604800 seconds"),
    ("lock T 1 --ttl 1h30", "such as 90s, 15m or 1h30m"),
    ("lock T 1 --ttl 1m --scope 2", "--ttl goes with neither"),
    ("lock T 1 --ttl 1m --update-owner u", "--ttl goes with neither"),
    ("renew", "renew needs --owner"),
    ("check T 1", "check needs --token"),
    ("run T 1 --at-least 1m --owner a -- true", "two runs with one owner"),
    ("run T 1 --grace 6 --lease 10 -- true", "at most half of --lease"),
    ("run T 1 --conflict-exit-code 256 -- true", "from 0 to 255"),
])
def test_bad_usage_names_the_cause(cluster, words, cause):
    assert cause in cluster.ctl(*words.split(), expect=2).stderr


def test_a_script_locks_renews_checks_and_releases_with_what_the_grant_printed(served):
    grant = served.json("lock", "T", "1", "--ttl", "15m")
    owner, token = ["--owner", grant["owner"]], ["--token", grant["token"]]
    assert minutes(grant) == 15
    assert minutes(served.json("renew", *owner, *token, "--ttl", "1h30m")) == 90
    assert minutes(served.json("renew", *owner, "--ttl", "1s")) == 90
    assert served.ctl("check", "T", "1", *token).stdout == "held\n"

    assert served.json("release", *owner)["count"] == 1
    assert served.json("check", "T", "1", *token, expect=1)["result"] == "not_held"
    assert served.json("renew", *owner, expect=1)["result"] == "not_held"


def test_locking_again_keeps_the_token_and_one_unlock_is_enough(served):
    lock = ["lock", "T", "1", "--owner", "ann", "--ttl", "15m"]
    token = served.json(*lock)["token"]
    assert served.ctl(*lock).stdout.startswith(f"granted, token {token}, owner ann, expires in 1")
    assert served.json("unlock", "T", "1", "--owner", "ann")["result"] == "unlocked"
    assert served.locks() == []


def test_a_late_renewal_says_that_the_lock_is_lost(served):
    token = served.json("lock", "T", "1", "--owner", "ann", "--ttl", "1s")["token"]
    harness.wait_until(lambda: not served.locks(), "the expiry")
    assert "not_held" in served.ctl("renew", "--owner", "ann", expect=1).stderr
    served.ctl("lock", "T", "1", "--owner", "ann", "--ttl", "1h")
    served.ctl("renew", "--owner", "ann", "--token", token, expect=1)


def test_every_view_of_a_lock_shows_its_time_left(cluster):
    replicator = cluster.start_pair()[2]
    cluster.ctl("lock", "T", "1", "--owner", "ann", "--ttl", "2h30m")
    cluster.ctl("lock", "T", "2", "--owner", "bob")
    refused = ["lock", "T", "1", "--owner", "bob"]
    for text in (cluster.ctl("list").stdout, cluster.ctl("why", "T", "1").stdout,
                 cluster.ctl(*refused, expect=1).stderr):
        assert len(re.findall(r"expires in 2 h (29|30) min", text)) == 1
    assert minutes(cluster.json("why", "T", "1")["holders"][0]) == 150
    assert minutes(cluster.json(*refused, expect=1)["holder"]) == 150

    backup = replicator.state_dir / "backup"
    for source in [], ["--file", backup], ["--replica", f"enq/state_dir={replicator.state_dir}"]:
        rows = {row["argument"]: row for row in cluster.locks(*source)}
        assert minutes(rows["1"]) == 150 and rows["2"]["time_left_ms"] is None
    cells = {row["argument"]: row["time_left_ms"]
             for row in csv.DictReader(io.StringIO(cluster.ctl("list", "--csv").stdout))}
    assert round(int(cells["1"]) / 60000) == 150 and cells["2"] == ""


def test_cleaning_up_spares_a_lock_whose_time_still_runs(served):
    served.ctl("lock", "T", "1", "--ttl", "15m")
    assert served.ctl("list", "--csv").stdout.count("expiring") == 1
    assert "expiring" not in served.ctl("list", "--orphan", "--csv").stdout
    assert served.json("delete", "T", "--yes", expect=1)["deleted"] == 0
    assert served.json("delete", "T", "--yes", "--force")["deleted"] == 1
