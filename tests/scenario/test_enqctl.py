"""enqctl's command line, its lock commands, bench, and its manual."""

import json
import re
import signal
import subprocess

import pytest

import harness

MANUAL = harness.BUILD / "deploy/enqctl/manual"


@pytest.fixture
def served(cluster):
    cluster.start_store()
    return cluster


def slots(cluster):
    return sorted((row["argument"], row["owner"], row["owner_count"], row["update_owner"],
                   row["update_count"], row["backup"]) for row in cluster.locks())


def command_names(cluster):
    overview = cluster.ctl("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  (\S+(?: \S+)?)  ", overview, re.MULTILINE)


@pytest.mark.parametrize("words, cause", [
    ("", "no command"),
    ("adopt", "did you mean 'replica adopt'"),
    ("status now", "unexpected 'now'"),
    ("status --timeout", "--timeout needs a value"),
    ("status --timeout 0", "above 0"),
    ("status --watch=1", "takes no value"),
    ("status enq/serverport=99999", "enq/serverport"),
    ("lock VBAK --owner a", "lock needs NAME ARG"),
    ("lock VBAK 1", "needs --owner"),
    ("lock VBAK 1 --owner=", "--owner must have 1 to 64 bytes"),
    ("lock VBAK 1 --owner a --update-owner=", "--update-owner must have"),
    ("lock VBAK 1 --owner a --owner b", "given twice"),
    ("lock VBAK --genric --owner a", "unknown option '--genric'"),
    ("lock VBAK 1 --owner a --mode Q", "--mode must be one of"),
    ("lock VBAK 1 --owner a --scope 4", "from 1 to 3"),
    ("lock VBAK 1 --owner a --wait -1", "--wait must be seconds"),
    ("lock VBAK 1 --owner a --wait 1e3", "--wait must be seconds"),
    ("lock VBAK 1 --owner a --wait 2d", "at most 86400 seconds"),
    ("release", "needs --owner ID or"),
    ("run VBAK 1", "needs a command after --"),
    ("run VBAK 1 --mode V -- true", "takes a lock"),
    ("recover", "needs --accept-loss"),
    ("replica adopt xyz", "not a replicator's id"),
    ("bench --depth 0", "--depth must be"),
    ("bench --keys sorted", "--keys must be"),
    ("bench --keys ascending --generic-every 100", "20 scattered digits"),
    ("bench --fill 1 --held 1", "do not go with --fill"),
    ("drill --local", "takes no pf=, -H or -I"),
    ("drill --load-only --fault true", "only one of"),
    ("drill --report /nowhere/report.html", "cannot write"),
])
def test_bad_usage_exits_2_and_names_the_cause(cluster, words, cause):
    ran = cluster.ctl("--json", *words.split(), expect=2)
    assert cause in ran.stderr
    assert cause in json.loads(ran.stdout)["message"]


def test_every_command_has_help_with_an_example_and_a_place_in_the_manual(cluster):
    names = command_names(cluster)
    assert {"lock", "replica adopt", "drill"} <= set(names)
    man_page = (MANUAL / "enqctl.1").read_text().replace("\\-", "-").replace("\\&", "")
    page = (harness.ROOT / "docs/enqctl.md").read_text()
    for name in names:
        assert "enqctl " in cluster.ctl(*name.split(), "--help").stdout.partition("Examples:")[2]
        assert f".SS {name} " in man_page
        assert f"`{name}" in page


@pytest.mark.parametrize("line, offers", [
    ("enqctl -H a sw", ["switchover"]),
    ("enqctl replica ", ["adopt"]),
    ("enqctl replica adopt --o", ["--old-is-dead"]),
    ("enqctl lock status 1 --w", ["--wait"]),
    ("enqctl drill --report ", []),
    ("enqctl run A 1 -- ls --j", []),
    ("enqserver enq/lis", ["enq/listen="]),
    ("ensmon --j", ["--json"]),
])
def test_completion(line, offers):
    script = '''source "$0"; COMP_LINE=$1; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _enq_complete "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
                echo "${COMPREPLY[@]}"'''
    ran = harness.run(["bash", "-c", script, MANUAL / "enqctl", line, *line.split(" ")])
    assert (ran.stdout.split(), ran.stderr) == (offers, "")


def test_a_grant_a_refusal_and_an_unlock(served):
    first = served.json("lock", "VBAK", "1", "--owner", "a", "--user", "alice")
    assert first == {"result": "granted", "token": served.locks()[0]["token"]}
    refusal = served.json("lock", "VBAK", "2", "VBAK", "1", "--owner", "b", expect=1)
    assert (refusal["result"], refusal["lock_index"]) == ("foreign_lock", 1)
    assert refusal["holder"]["user"] == "alice"
    assert "VBAK 1 is held in mode E by a (user alice" in served.ctl(
        "lock", "VBAK", "1", "--owner", "b", expect=1).stderr
    assert served.json("lock", "VBAK", "1", "--owner", "a", "--mode", "x",
                       expect=1)["result"] == "own_lock"
    assert served.ctl("lock", "VBAK", "2", "--owner", "b", "--mode", "V").stdout == (
        "would be granted\n")

    assert served.json("unlock", "VBAK", "1", "VBAK", "2", "--owner", "a")["not_held"] == [1]
    assert served.json("unlock", "VBAK", "1", "--owner", "a")["result"] == "not_held"
    assert served.json("lock", "VBAK", "1", "--owner", "b")["token"] > first["token"]


def test_arguments_are_taken_as_typed(served):
    served.ctl("lock", "T", "pf=x", "T", "-5", "T", "", "T", "a@", "--owner", "a", "enq/lease=9s")
    served.ctl("lock", "--owner=a", "--generic", "--", "T", "--json@")
    assert [row[0] for row in slots(served)] == ["", "--json\uffff", "-5", "a@", "pf=x"]
    assert "30" in served.json("lock", "T" * 31, "1", "--owner", "a", expect=2)["message"]
    assert served.json("lock", "T", "\udcff", "--owner", "a", expect=2)["result"] == "invalid"


def test_a_holders_text_never_reaches_the_terminal_raw(served):
    served.ctl("lock", "T", "\x1b[2J", "--owner", "a\nb", "--user", "\x9b\u202e")
    for style in [], ["--json"]:
        ran = served.ctl(*style, "lock", "T", "\x1b[2J", "--owner", "c", expect=1)
        assert re.fullmatch(r"[ -~]+\n", ran.stdout + ran.stderr)


def test_release_and_hand_over(served):
    served.ctl("lock", "T", "both", "--owner", "a", "--scope", "3")
    served.ctl("lock", "T", "split", "--owner", "a", "--update-owner", "u", "--scope", "3")
    served.ctl("lock", "T", "kept", "--owner", "h")
    assert served.json("hand-over", "--update-owner", "h") == {"result": "handed_over", "count": 1}
    assert served.json("release", "--owner", "a")["count"] == 3
    assert served.json("release", "--owner", "h")["count"] == 0
    assert slots(served) == [("kept", "", 0, "h", 1, True), ("split", "", 0, "u", 1, False)]
    for update_owner in "hu":
        served.ctl("release", "--update-owner", update_owner)
    assert slots(served) == []


def test_a_waiter_is_granted_unless_it_is_interrupted(served):
    def queue(owner, waiters):
        waiter = served.background(owner, served.ctl_command(
            "--json", "lock", "T", "1", "--owner", owner, "--wait", "1m"))
        harness.wait_until(lambda: served.status()["waiters"] == waiters)
        return waiter

    served.ctl("lock", "T", "1", "--owner", "a")
    interrupted, patient = queue("b", 1), queue("c", 2)
    interrupted.signal(signal.SIGINT)
    assert interrupted.wait() == 1 and '"cancelled"' in interrupted.log()
    served.ctl("release", "--owner", "a")
    assert patient.wait() == 0
    assert slots(served) == [("1", "", 0, "c", 1, False)]


def test_no_answer_exits_3(cluster):
    lock = ["--timeout", "0.3", "lock", "T", "1", "--owner", "a"]
    assert cluster.json(*lock, expect=3)["result"] == "unreachable"
    cluster.start_pair()[2].freeze()
    assert cluster.json(*lock, expect=3)["result"] in ("unreachable", "outcome_unknown")


def test_output_that_cannot_be_written_is_no_success(served):
    with open("/dev/full", "w") as full:
        status = harness.spawn(served.ctl_command("--json", "status"), stdout=full,
                               stderr=subprocess.PIPE)
    assert b"cannot write" in status.communicate()[1] and status.returncode == 3


def test_bench_does_what_it_reports_and_leaves_nothing(cluster):
    cluster.start_pair()
    before = cluster.json("lock", "T", "1", "--owner", "a")["token"]
    result = cluster.json("bench", "--connections", "3", "--depth", "5", "--seconds", "0.2",
                          "--held", "0")
    grants = cluster.json("lock", "T", "1", "--owner", "a")["token"] - before - 1
    assert 0 < result["operations"] <= 2 * grants <= result["operations"] + 4 * 3 * 5
    assert abs(result["ops_per_second"] - result["operations"] / result["seconds"]) < 2
    assert 0 < result["p50_us"] <= result["p99_us"] <= result["max_us"]

    assert cluster.json("bench", "--handoff", "--seconds", "0.1")["handoffs"] > 0
    collision = cluster.json("bench", "--name", "T", "--argument", "1", expect=1)
    assert collision["result"] == "foreign_lock"
    assert cluster.status()["locks"] == 1


def test_bench_holds_locks_and_gives_them_back(cluster):
    cluster.start_pair({"enque/table_size": 1024})
    bench = cluster.background("bench", cluster.ctl_command(
        "bench", "--held", "1000", "--seconds", "60", "--connections", "1", "--depth", "8"))
    harness.wait_until(lambda: cluster.status()["locks"] > 1000, "the load")
    bench.freeze()
    rows = cluster.locks()
    assert {(len(row["argument"]), len(row["update_owner"])) for row in rows} == {(20, 24)}
    assert len({row["argument"][:2] for row in rows}) > 90
    owners = [row["update_owner"] for row in rows]
    sizes = [owners.count(owner) for owner in set(owners)]
    assert sizes.count(4) == 250 and set(sizes) <= {1, 4}
    assert bench.stop() == 0 and cluster.status()["locks"] == 0

    # The default million does not fit.
    result = cluster.ctl("--json", "bench", "--seconds", "0.1")
    assert json.loads(result.stdout)["held"] > 1000 and "holding only" in result.stderr
    assert not cluster.json("top")["overflows"] and cluster.status()["locks"] == 0


def test_bench_cleans_up_after_a_refusal(cluster):
    cluster.start_pair()
    cluster.ctl("lock", "BENCH", "00000@", "--generic", "--owner", "a")
    refusal = cluster.json("bench", "--held", "10", "--argument", "%%%%%#", expect=1)
    assert refusal["result"] == "foreign_lock" and cluster.status()["locks"] == 1


def test_bench_repeats_a_seeds_keys_and_mixes_generic_ones_in(cluster):
    cluster.start_pair()
    fill = ["bench", "--fill", "50", "--keys", "prefixed", "--seed", "7"]
    cluster.ctl(*fill, "--name", "A")
    cluster.ctl(*fill, "--name", "B")
    first, second = [{row["argument"] for row in cluster.locks(name)} for name in "AB"]
    assert first == second and len(first) == 50 and len({key[:20] for key in first}) == 1

    trace = cluster.background("trace", cluster.ctl_command("--json", "trace"))

    def has_seen_a_generic_lock():
        cluster.ctl("bench", "--held", "0", "--connections", "1", "--generic-every", "3",
                    "--seconds", "0.02")
        return re.search(r'"\d{16}(\\uFFFF){4}"', trace.log())

    harness.wait_until(has_seen_a_generic_lock)
    assert re.search(r'"\d{20}"', trace.log()) and cluster.status()["locks"] == 100


def test_bench_fill(cluster):
    cluster.start_store({"enque/table_size": 1024})
    assert cluster.json("bench", "--fill", "250")["locks"] == 250
    rows = cluster.locks()
    owners = [row["update_owner"] for row in rows]
    assert sorted(map(owners.count, set(owners))) == [50, 100, 100]
    assert {(len(row["argument"]), len(row["update_owner"])) for row in rows} == {(25, 24)}

    overflow = cluster.json("bench", "--fill", "1000000", expect=4)
    assert overflow["result"] == "table_full"
    assert f"after {cluster.status()['locks'] - 250:,} locks" in overflow["message"]
