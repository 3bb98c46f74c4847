"""enqctl drill passes a sound cluster, and fails one that loses locks."""

import json
import shutil
import time

import harness

GENTLE = ["--clients", "3", "--rate", "500", "--locks", "20", "--settle", "0.1"]
FINDINGS = ["lost", "granted_twice", "repeated", "tokens_gone_back", "sessions_lost"]


def start_drill(cluster, *options):
    drill = cluster.background("drill", cluster.ctl_command("--json", "drill", *GENTLE, *options))
    drill.wait_for_log("Load only|Waiting for your fault")
    return drill


def verdict_of(drill, status):
    assert drill.wait() == status
    return json.loads(drill.log().splitlines()[-1])


def end(drill, status):
    drill.stop()
    return verdict_of(drill, status)


def wait_for_more_load(cluster):
    def newest_token():
        return max(row["token"] for row in cluster.locks())

    before = newest_token()
    harness.wait_until(lambda: newest_token() > before + 50, "more load")


def assert_passed(verdict):
    assert verdict["result"] == "passed" and verdict["audited"] and verdict["held_before"]["intact"]
    assert [verdict[finding] for finding in FINDINGS] == [0] * len(FINDINGS)
    assert verdict["acknowledged"] > 0


def test_local_plays_the_standard_faults_and_leaves_nothing(tmp_path):
    ran = harness.run([harness.program("enqctl"), "--json", "drill", "--local", *GENTLE],
                      env={"TMPDIR": tmp_path, "PATH": "/usr/bin"})
    verdict = json.loads(ran.stdout)
    assert_passed(verdict)
    assert len(verdict["faults"]) == 8 and verdict["epoch_after"] >= verdict["epoch_before"] + 6
    assert verdict["gap_ms"] >= 300  # The replicator was frozen for so long.
    assert list(tmp_path.iterdir()) == []


def test_local_names_a_daemon_that_it_cannot_find(tmp_path):
    alone = shutil.copy(harness.program("enqctl"), tmp_path)
    ran = harness.run(["env", "PATH=/nowhere", f"TMPDIR={tmp_path}", alone, "drill", "--local"],
                      expect=3)
    assert "beside enqctl or on PATH" in ran.stderr


def test_the_default_fault_is_a_switchover(cluster):
    standby = cluster.start_pair()[1]
    cluster.ctl("lock", "T", "1", "--owner", "a")
    before = cluster.locks()
    text = cluster.ctl("drill", *GENTLE).stdout
    assert "all 21 intact" in text and text.endswith("nothing granted twice.\n")
    assert cluster.wait_serving() is standby and cluster.locks() == before


def test_a_supplied_command_and_the_report(cluster, tmp_path):
    primary = cluster.start_pair()[0]
    report = tmp_path / "report.html"
    verdict = cluster.json("drill", *GENTLE, "--report", report, "--fault",
                           f"echo noise; kill -KILL {primary.pid} # <script>")
    assert_passed(verdict)
    assert verdict["epoch_after"] > verdict["epoch_before"]
    page = report.read_text()
    assert "PASSED" in page and "<svg" in page and "&#60;script&#62;" in page
    assert not any(word in page for word in ("<script", "://", "href=", " src="))


def test_a_pulled_cable_is_noticed_and_its_gap_reported(cluster):
    primary = cluster.start_pair()[0]
    drill = start_drill(cluster, "--await-fault")
    primary.freeze()
    verdict = verdict_of(drill, 0)
    assert verdict["gap_ms"] >= 300 and verdict["longest_gap"] in verdict["gaps"]
    assert verdict["faults"][0]["start_unix_ms"] <= verdict["longest_gap"]["end_unix_ms"] - 300


def test_an_awaited_fault_is_reported_at_its_own_time_and_not_the_prompts(cluster):
    primary = cluster.start_pair()[0]
    report = cluster.folder / "report.html"
    drill = start_drill(cluster, "--await-fault", "--report", report)
    prompted_ms = time.time() * 1000
    wait_for_more_load(cluster)
    primary.freeze()  # A kill may hold a request up for less time than a busy machine does.
    verdict = verdict_of(drill, 0)
    primary.thaw()
    [noticed] = verdict["faults"]
    assert noticed["start_unix_ms"] > prompted_ms
    assert "caused by hand" in report.read_text() and "pull the cable" not in report.read_text()


def test_service_that_never_returns_is_not_reported_as_a_gap(cluster):
    server = cluster.start_store()
    report = cluster.folder / "report.html"
    verdict = cluster.json("drill", *GENTLE, "--report", report, "--patience", "1", "--fault",
                           f"kill -KILL {server.pid}; sleep 0.1", expect=3)
    assert verdict["result"] == "inconclusive" and "service did not return" in verdict["message"]
    assert not verdict["service_returned"]
    assert not verdict["audited"] and verdict["held_before"]["intact"] is None
    assert report.read_text().count("<td>service never returned") == 2  # The verdict, the fault.


def test_a_drill_without_a_verdict_leaves_no_earlier_one_in_the_report(cluster):
    report = cluster.folder / "report.html"
    for options, status, words in [(["--timeout", "0.1"], 3, "did not start: no server answers"),
                                   (["--clients", "0"], 2, "NO VERDICT"),
                                   (["pf=/nowhere"], 2, "NO VERDICT")]:
        report.write_text("PASSED " * 1000)
        cluster.ctl("drill", "--report", report, *options, expect=status)
        page = report.read_text()
        assert words in page and "PASSED" not in page and page.count("<h1>") == 1


def test_a_drill_that_proves_nothing_does_not_pass(cluster):
    cluster.start_store()
    for options, cause in [([], "no switchover"),
                           (["--fault", "exit 5"], "exit status 5"),
                           (["--await-fault", "--seconds", "1ms"], "no fault was noticed")]:
        assert cluster.locks() == []
        verdict = cluster.json("drill", *GENTLE, *options, expect=3)
        assert verdict["result"] == "inconclusive" and cause in verdict["message"]
    assert verdict["faults"] == [] and verdict["service_returned"]


def test_it_fails_when_both_copies_are_lost(cluster):
    daemons = cluster.start_pair()
    drill = start_drill(cluster, "--load-only")
    for daemon in daemons:
        daemon.freeze()
    for daemon in daemons:
        daemon.kill()
    for daemon in daemons:
        daemon.start()
    cluster.wait_serving()
    verdict = end(drill, 1)
    assert verdict["result"] == "failed" and verdict["table_changed"]
    assert verdict["lost"] > 20 and verdict["sessions_lost"] == 3
    assert verdict["held_before"]["gone"] == 20


def test_it_fails_when_the_table_silently_goes_back_in_time(cluster, tmp_path):
    server = cluster.start_store()
    drill = start_drill(cluster, "--load-only")
    server.freeze()
    shutil.copytree(server.state_dir, tmp_path / "earlier", ignore=shutil.ignore_patterns("*.sock"))
    server.thaw()
    wait_for_more_load(cluster)
    server.kill()
    shutil.rmtree(server.state_dir)
    (tmp_path / "earlier").rename(server.state_dir)
    server.start()
    verdict = end(drill, 1)
    assert not verdict["table_changed"] and verdict["held_before"]["intact"]
    assert verdict["lost"] > 0


def test_it_fails_when_a_held_lock_is_granted_again(cluster):
    cluster.start_store()
    drill = start_drill(cluster, "--load-only")
    cluster.ctl("delete", "ENQ_DRILL", "*-held-0", "--force", "--yes")
    wait_for_more_load(cluster)
    verdict = end(drill, 1)
    assert verdict["granted_twice"] > 0 and verdict["lost"] == 1


def test_a_lock_of_others_may_go_only_while_others_are_at_work(cluster):
    cluster.start_store()
    release = " ".join(map(str, cluster.ctl_command("release", "--owner", "a")))

    def drill(*options, expect):
        cluster.ctl("lock", "T", "1", "--owner", "a")
        harness.wait_until(lambda: cluster.status()["sessions"] == sessions)
        verdict = cluster.json("drill", *GENTLE, "--fault", release, *options, expect=expect)
        assert (verdict["held_before"]["gone"], verdict["lost"]) == (1, 0)

    sessions = 0
    drill(expect=1)
    cluster.background("other", cluster.ctl_command("run", "JOB", "1", "--", "sleep", "600"))
    sessions = 1
    drill(expect=0)
    drill("--strict", expect=1)
