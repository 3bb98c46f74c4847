"""enqctl run: the command never outlasts its lock."""

import os
import pathlib
import pty
import signal

import pytest

import harness

# A shell that ignores SIGTERM, with one child in the background and one in a session of its own.
STUBBORN = """trap '' TERM
              sleep 600 & first=$!
              second=$(setsid sleep 600 >/dev/null 2>&1 & echo $!)
              echo "pids $$ $first $second."
              wait"""


@pytest.fixture
def server(cluster):
    return cluster.start_store({"enq/lease": "3s"})


def start(cluster, script):
    """Returns enqctl and the pids that the script prints."""
    command = cluster.ctl_command("run", "JOB", "1", "--", "sh", "-c", script)
    run = cluster.background("run", command)
    return run, [int(pid) for pid in run.wait_for_log(r"pids ([\d ]+)\.")[1].split()]


def alive(pids):
    return [pid for pid in pids if pathlib.Path(f"/proc/{pid}").exists()]


def test_the_command_gets_the_token_and_gives_the_exit_status(cluster, server):
    listing = " ".join(map(str, cluster.ctl_command("--json", "list")))
    script = f"read line; echo $line $ENQ_TOKEN; {listing}; exit 7"
    ran = cluster.ctl("run", "JOB", "1", "--", "sh", "-c", script, input="in\n", expect=7)
    line, token = ran.stdout.split()[:2]
    assert line == "in" and f'"token":{token}' in ran.stdout.replace(" ", "")
    cluster.ctl("run", "JOB", "1", "--", "sh", "-c", "kill -KILL $$", expect=128 + signal.SIGKILL)
    cluster.ctl("run", "JOB", "1", "--", "no-such-program", expect=127)
    cluster.ctl("run", "JOB", "1", "--", "/dev/null", expect=126)
    assert cluster.locks() == []


def test_a_refused_command_does_not_run(cluster, server, tmp_path):
    cluster.ctl("lock", "JOB", "1", "--owner", "a")
    refusal = cluster.json("run", "JOB", "1", "--", "touch", tmp_path / "ran", expect=1)
    assert refusal["result"] == "foreign_lock" and not (tmp_path / "ran").exists()


def test_commands_take_turns_through_a_failover(cluster, tmp_path):
    primary = cluster.start_pair()[0]
    total = tmp_path / "total"
    total.write_text("0")
    script = f"n=$(cat {total}); echo in; sleep 0.1; echo $((n + 1)) >{total}"
    runs = [cluster.background(f"run{number}", cluster.ctl_command(
        "run", "JOB", "1", "--wait", "60", "--", "sh", "-c", script)) for number in range(5)]
    harness.wait_until(lambda: any("in" in run.log() for run in runs))
    primary.kill()
    assert [run.wait() for run in runs] == [0] * 5
    assert total.read_text() == "5\n"


def test_a_signal_reaches_the_command_and_no_child_stays(cluster, server):
    run, pids = start(cluster, "trap 'exit 9' TERM; sleep 600 & echo pids $$ $!.; wait")
    assert run.stop() == 9
    assert alive(pids) == [] and cluster.locks() == []


def test_doubt_stops_the_command_and_all_that_it_started(cluster, server):
    run, pids = start(cluster, STUBBORN)
    server.freeze()
    assert run.wait() == 3 and "no server has confirmed the lock" in run.log()
    assert alive(pids) == []


def test_a_deleted_lock_stops_the_command(cluster, server):
    run, pids = start(cluster, STUBBORN)
    cluster.ctl("delete", "JOB", "1", "--force", "--yes")
    assert run.wait() == 3 and "deleted" in run.log()
    assert alive(pids) == []


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_command_is_gone_before_the_lock_of_a_disabled_enqctl(cluster, server, blow):
    run, pids = start(cluster, STUBBORN)
    run.signal(blow)
    cluster.ctl("lock", "JOB", "1", "--owner", "next", "--wait", "30")
    assert alive(pids) == []


def test_a_killed_guardian_takes_the_command_along(cluster, server):
    run, pids = start(cluster, STUBBORN.replace("$$", "$PPID $$"))
    os.kill(pids[0], signal.SIGKILL)
    assert run.wait() == 3
    assert alive(pids) == []


def test_on_a_terminal_the_command_reads_keys_and_gets_ctrl_c_once(cluster, server):
    script = "trap 'echo caught' INT; echo ready; read line; read line; echo got $line; exit 4"
    keyboard, terminal = pty.openpty()
    run = cluster.background("run", ["setsid", "--ctty", *cluster.ctl_command(
        "run", "JOB", "1", "--", "sh", "-c", script)], stdin=terminal)
    run.wait_for_log("ready")
    os.write(keyboard, b"\x03")
    run.wait_for_log("caught")
    os.write(keyboard, b"typed\ntyped\n")
    assert run.wait() == 4
    assert run.log().split() == ["ready", "caught", "got", "typed"]
    os.close(keyboard)
    os.close(terminal)
