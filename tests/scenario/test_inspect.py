"""enqctl list, why, delete, stats, top, trace and doctor."""

import csv
import io
import json
import re
import subprocess
import time

import pytest

import harness
import raw_client as raw

FIXED_FIELDS = {"name", "argument", "mode", "owner", "owner_count", "update_owner", "update_count",
                "user", "backup", "token"}


@pytest.fixture
def pair(cluster):
    cluster.primary, cluster.standby, cluster.replica = cluster.start_pair()
    return cluster


def lock(cluster, name, argument, owner, *options, **run_options):
    return cluster.ctl("lock", name, argument, "--owner", owner, *options, **run_options)


def arguments(cluster, *filters):
    return sorted(row["argument"] for row in cluster.locks(*filters))


def hold(cluster, owner, argument, wait=False):
    """A session that holds, or waits for, the lock RAW `argument`."""
    client = raw.RawClient(cluster.primary.address).greet(lease_ms=60000)
    if wait:
        client.send(raw.lock(owner, argument, wait_ms=60000))
    else:
        assert client.call(raw.lock(owner, argument)) == raw.OK
    return client


def collide(cluster, requests, rejects):
    """That many lock requests, of which that many meet the lock RAW held."""
    client = raw.RawClient(cluster.primary.address).greet()
    for number in range(requests):
        client.send(raw.lock(b"other", b"held" if number < rejects else b"free"), number)
    for _ in range(requests):
        client.receive()
    client.call(raw.GOODBYE)


def checks(report):
    """The worst state of each check."""
    order = ["ok", "warning", "failed"]
    return {check["check"]: check["state"]
            for check in sorted(report["checks"], key=lambda check: order.index(check["state"]))}


def test_list_filters(pair):
    lock(pair, "VBAK", "100A", "ann", "--user", "ANN")
    lock(pair, "VBAK", "200@", "bob", "--generic", "--scope", "1")
    lock(pair, "MARA", "*", "cat")
    lock(pair, "MARA", "x*", "cat")
    lock(pair, "BKPF", "9", "update")
    pair.ctl("hand-over", "--update-owner", "update")
    assert arguments(pair, "--name", "VBAK") == arguments(pair, "VB*") == ["100A", "200\uffff"]
    assert arguments(pair, "VBAK", "*0A") == arguments(pair, "--user", "ANN") == ["100A"]
    assert arguments(pair, "--argument", "200@") == []
    assert arguments(pair, "--argument", "200@", "--generic") == ["200\uffff"]
    assert arguments(pair, "--owner", "bob") == ["200\uffff"]
    assert arguments(pair, "MARA", "\\*") == ["*"] and arguments(pair, "MARA", "x\\*") == ["x*"]
    assert arguments(pair, "MARA", "*") == arguments(pair, "MARA", "*\\*") == ["*", "x*"]
    assert arguments(pair, "--backup") == ["9"] and "9" not in arguments(pair, "--orphan")
    assert arguments(pair, "--older-than", "1h") == arguments(pair, "--client", "100") == []
    assert len(arguments(pair, "--host", pair.locks()[0]["host"])) == 5
    assert pair.ctl("list", "--count", "MARA").stdout == "2\n"
    limited = pair.json("list", "--limit", "2")
    assert len(limited["locks"]) == 2 and not limited["complete"]
    for bad in (["--older-than", "soon"], ["--name", "\udcff"], ["A", "--name", "B"]):
        pair.ctl("list", *bad, expect=2)


def test_users_text_stays_text_in_every_format(pair):
    texts = ["=1+1", " @SUM(A1)", "-2", 'a,"b"', "\x1b[2Jx\ny", "back\\slash", "Ü🔒\u202e"]
    for text in texts:
        pair.ctl("lock", "--owner", "ann", "--user", text, "--", "T", text)
    assert arguments(pair) == sorted(texts)
    listed, = pair.locks("T", texts[-1])
    explained, = pair.json("why", "T", texts[-1])["holders"]
    assert FIXED_FIELDS <= set(listed) and {**listed, "age_s": 0} == {**explained, "age_s": 0}
    rows = list(csv.DictReader(io.StringIO(pair.ctl("list", "--csv").stdout)))
    shown = ["'=1+1", "' @SUM(A1)", "'-2", 'a,"b"', "\\u001b[2Jx\\u000ay", "back\\slash",
             "Ü🔒\\u202e"]
    assert [row["argument"] for row in rows] == [row["user"] for row in rows] == shown
    for command in (["list"], ["top"], ["why", "T", texts[4]], ["delete", "--all", "--yes"]):
        assert not set("\x1b\u202e") & set(pair.ctl(*command).stdout)
    assert not set("\x1b\u202e") & set(pair.primary.log())


def test_a_long_list_is_whole_across_a_failover(pair):
    pair.ctl("bench", "--fill", "20000")
    with harness.spawn(pair.ctl_command("--json", "list"), stdout=subprocess.PIPE) as lister:
        start = lister.stdout.read(1000)  # The rest waits for the pipe.
        pair.primary.kill()
        document = json.loads(start + lister.stdout.read())
    assert lister.returncode == 0 and document["complete"]
    assert len({row["argument"] for row in document["locks"]}) == len(document["locks"]) == 20000


def test_a_list_that_breaks_off_says_so(pair):
    pair.ctl("bench", "--fill", "20000")
    command = pair.ctl_command("--json", "--timeout", "2", "list")
    with harness.spawn(command, stdout=subprocess.PIPE) as lister:
        start = lister.stdout.read(1000)
        pair.replica.kill()
        document = json.loads(start + lister.stdout.read())
    assert lister.returncode == 3 and not document["complete"] and document["message"]


def test_the_replica_is_listed_with_no_server(pair):
    lock(pair, "T", "1", "ann")
    pair.standby.kill()
    pair.primary.kill()
    own = f"enq/state_dir={pair.replica.state_dir}"
    assert arguments(pair, own, "--replica") == ["1"]
    pair.replica.kill()
    pair.replica.start()
    harness.wait_until(lambda: "copy" in pair.json(own, "list", "--replica", expect=3)["message"])


def test_why_names_the_end_of_the_chain(pair):
    lock(pair, "RAW", "2", "root cause")
    middle = hold(pair, b"middle", b"1")
    middle.send(raw.lock(b"middle", b"2", wait_ms=60000), 1)
    victim = hold(pair, b"victim", b"1", wait=True)
    harness.wait_until(lambda: pair.status()["waiters"] == 2)
    why = pair.json("why", "RAW", "1")
    assert [(row["update_owner"], row["holder"]) for row in why["holders"]] == [("middle", "alive")]
    assert [wait["owner"] for wait in why["waiters"]] == ["victim"]
    assert [wait["blocker"]["update_owner"] for wait in why["chain"]] == ["root cause"]
    assert "root cause (detached), which holds RAW 2" in pair.ctl("why", "RAW", "1").stdout
    assert "Nobody holds it" in pair.ctl("why", "RAW", "3").stdout
    pair.ctl("why", "N" * 31, "1", expect=2)
    victim.close()


def test_delete_asks_and_removes_only_what_it_showed(pair):
    lock(pair, "T", "shown", "ann")
    lock(pair, "T", "renewed", "ann")
    pair.ctl("delete", expect=2)
    for answer in "", "n\n", "yellow\n":
        pair.ctl("delete", "T", input=answer, expect=1)
    assert "would delete 2" in pair.ctl("delete", "T", "--dry-run", "--yes").stdout
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with harness.spawn(pair.ctl_command("--json", "delete", "T"), **pipes) as deleter:
        assert deleter.stderr.read(14) == b"Delete 2 locks"
        lock(pair, "T", "later", "ann")
        lock(pair, "T", "renewed", "ann")
        report = json.loads(deleter.communicate(b"Y\r\n")[0])
    assert (report["deleted"], report["gone"], len(report["locks"])) == (1, 1, 2)
    audit = pair.primary.state_dir / "enqserver-audit.log"
    harness.wait_until(lambda: re.search('"delete".*"shown"', audit.read_text()), "the audit line")
    assert audit.read_text().count('"delete"') == 1
    pair.primary.kill()
    assert arguments(pair) == ["later", "renewed"]


def test_delete_needs_force_for_a_lock_in_use_and_tells_the_holder(pair):
    job = pair.background("job", pair.ctl_command("run", "T", "live", "--", "sleep", "60"))
    hold(pair, b"cut off", b"silent").close()
    lock(pair, "T", "update", "update")
    pair.ctl("hand-over", "--update-owner", "update")
    lock(pair, "T", "detached", "ann")
    expected = {"live": "alive", "silent": "silent", "update": "handed_over",
                "detached": "detached"}
    harness.wait_until(lambda: {row["argument"]: row["holder"] for row in pair.locks()} == expected)
    assert arguments(pair, "--orphan") == ["detached", "silent"]
    report = pair.json("delete", "--all", "--yes", expect=1)
    assert (report["deleted"], report["kept"]) == (1, 3) and job.running
    assert pair.json("delete", "--all", "--yes", "--force")["deleted"] == 3
    assert job.wait() == 124 and pair.locks() == []


def test_a_runaway_job_is_stopped_named_and_removed(cluster):
    cluster.start_pair({"enque/table_size": 1024})
    refusal = cluster.json("bench", "--fill", "100000", "--owner", "runaway", expect=4)
    assert refusal["result"] == "quota_exceeded"
    lock(cluster, "VBAK", "1", "ann")
    top = cluster.json("top")
    assert top["owners"][0]["key"] == top["overflows"][0]["owners"][0]["key"] == "runaway"
    assert "quota_exceeded for runaway" in cluster.ctl("top").stdout
    report = cluster.json("doctor", expect=1)
    assert checks(report)["lock"] == "ok"
    assert sorted(each["check"] for each in report["checks"]
                  if each["state"] == "warning" and "enqctl top" in each["message"]) == [
                      "holders", "overflow"]
    harness.wait_until(lambda: "the last one was" in cluster.ctl(
        "doctor", "--interval", "1", expect=1).stdout, "an older overflow")
    held = len(cluster.locks("--owner", "runaway"))
    assert cluster.json("delete", "--owner", "runaway", "--yes")["deleted"] == held > 1000
    assert arguments(cluster) == ["1"]


def test_the_current_reject_rate_is_shown(pair):
    lock(pair, "RAW", "held", "holder")
    collide(pair, 799, 357)
    time.sleep(3.5)
    began = time.monotonic()
    collide(pair, 200, 3)

    def since_the_pause():
        """However long this test has taken, the interval starts between the two bursts."""
        return "stats", "--interval", str(int(time.monotonic() - began) + 2)

    assert pair.json("stats")["lifetime"]["reject_rate"] == 0.36
    harness.wait_until(lambda: pair.json(*since_the_pause())["recent"]["reject_rate"] == 0.015,
                       "the rate of the second burst")
    both_rates = re.compile(r"\b1\.5%.*36\.0%", re.DOTALL)
    harness.wait_until(lambda: both_rates.search(pair.ctl(*since_the_pause()).stdout),
                       "that rate, shown before the lifetime's")


def test_a_count_is_unavailable_and_never_zero(pair):
    pair.ctl("bench", "--fill", "100")
    pair.replica.freeze()
    pair.primary.kill()
    stats = pair.json("stats", expect=1)
    assert stats["locks"] is None and stats["fill"] is None
    assert "Locks   unavailable" in pair.ctl("stats", expect=1).stdout
    assert pair.ctl("--timeout", "0.2", "list", "--count", expect=3).stdout == ""
    assert "locks" not in pair.json("--timeout", "0.2", "list", expect=3)
    pair.replica.thaw()
    locks = harness.wait_until(lambda: pair.json("stats", expect=(0, 1, 3))["locks"])
    assert locks["now"] == 100


def test_stats_count_what_was_asked(pair):
    lock(pair, "RAW", "1", "ann")
    waiter = raw.RawClient(pair.primary.address).greet()
    assert waiter.call(raw.lock(b"bob", b"1", wait_ms=50)) != raw.OK
    pair.ctl("unlock", "T", "2", "--owner", "ann")
    pair.ctl("verify")
    stats = pair.json("stats")
    counters = stats["counters"]
    assert [counters[name] for name in ("enqueue_requests", "enqueue_rejects", "dequeue_requests",
                                        "verify_requests")] == [2, 1, 1, 1]
    assert counters["lock_wait_time_us"] >= 50000 and counters["lock_time_us"] > 0
    assert stats["locks"]["now"] == 1 < stats["locks"]["max"] and stats["oldest"]["argument"] == "1"
    assert 0 < stats["recent_latency"]["p50_us"] <= stats["recent_latency"]["max_us"]
    assert pair.json("top")["contended"] == [{"name": "RAW", "argument": "1", "collisions": 1}]


def test_trace_is_filtered_and_follows_a_failover(pair):
    lock(pair, "T", "1", "ann")
    trace = pair.background("trace", pair.ctl_command("--json", "trace", "T", "--count", "2"))
    trace.wait_for_log(f"tracing {pair.primary.address}")
    lock(pair, "OTHER", "1", "bob")
    lock(pair, "T", "1", "bob", expect=1)
    trace.wait_for_log("foreign_lock")
    pair.primary.kill()
    trace.wait_for_log(f"tracing {pair.standby.address}")
    lock(pair, "T", "2", "bob")
    assert trace.wait() == 0 and "requests are missing" in trace.log()
    refused, granted = [json.loads(line) for line in trace.log().splitlines() if line[0] == "{"]
    assert refused["holder"]["update_owner"] == "ann" and refused["took_us"] > 0
    assert (granted["result"], granted["lock"]["argument"]) == ("granted", "2")


def test_a_trace_that_cannot_keep_up_loses_lines_and_stops_nobody(pair):
    trace = pair.background("trace", pair.ctl_command("trace"))
    trace.wait_for_log("tracing")
    trace.freeze()
    pair.ctl("bench", "--connections", "4", "--depth", "512", "--seconds", "0.3", "--held", "0")
    trace.thaw()
    trace.wait_for_log(r"\d dropped")
    assert trace.stop() == 0


def test_doctor(pair):
    healthy = pair.json("doctor")
    assert set(healthy["legs_us"]) == {"network", "session", "lock", "unlock"}
    assert healthy["result"] == "ok" and pair.locks() == []
    lock(pair, "RAW", "held", "holder")
    collide(pair, 100, 50)
    pair.standby.stop()
    harness.wait_until(lambda: not pair.status()["failover_safe"])
    found = checks(pair.json("doctor", "--older-than", "0", expect=1))
    troubles = {name for name in found if found[name] != "ok"}
    assert troubles == {"server", "failover", "age", "rejects"}
    pair.replica.kill()
    harness.wait_until(lambda: not pair.status()["serving"])
    assert checks(pair.json("doctor", expect=1)) == {"service": "failed"}
    pair.primary.kill()
    pair.ctl("doctor", expect=3)


def test_doctor_sees_both_copies_on_one_of_two_hosts(cluster):
    cluster.server({"enq/hostname": "a"})
    cluster.server({"enq/hostname": "b"})
    cluster.replicator({"enq/hostname": "a"})
    cluster.wait_serving(standbys=1)
    if not cluster.status()["replicators"][0]["shares_host"]:
        cluster.ctl("switchover")
    assert checks(cluster.json("doctor", expect=1))["placement"] == "warning"
    cluster.ctl("switchover")
    assert "placement" not in checks(cluster.json("doctor", expect=(0, 1)))


def test_doctor_sees_a_full_table(cluster):
    cluster.start_store({"enque/table_size": 1024})
    cluster.ctl("bench", "--fill", "100000", expect=4)
    assert checks(cluster.json("doctor", expect=1))["fill"] == "failed"


def test_doctor_sees_a_servers_certificate_run_out_and_clients_cannot_delete(cluster):
    cluster.use_hosts(1)
    root = cluster.folder / "setup"
    setup = [harness.program("enqctl"), "setup", "--dir", root, *cluster.hosts]
    harness.run(setup)
    harness.run(setup + ["--renew", "--days", "5"])
    cluster.ctl_arguments = [f"pf={root}/operators/admin/enq.pfl"]
    cluster.start_store({"pf": root / "hosts" / cluster.hosts[0] / "enq.pfl"})
    report = cluster.json("doctor", expect=1)
    states = [check["state"] for check in report["checks"] if check["check"] == "certificate"]
    assert states == ["warning"]
    cluster.ctl_arguments = [f"pf={root}/clients/app/enq.pfl"]
    lock(cluster, "T", "1", "ann")
    for command in ["delete", "T", "--yes"], ["trace"]:
        assert cluster.json(*command, expect=1)["result"] == "not_permitted"
    assert arguments(cluster) == ["1"]
