"""enqctl run: the command never outlasts its lock."""

import os
import pathlib
import pty
import signal
import time

import pytest

import harness
from binding import Relay

UNREACHABLE, HELD_ELSEWHERE, STOPPED, NOT_STARTED = 69, 75, 124, 125

# A shell that ignores SIGTERM, with one child in the background and one in a session of its own.
STUBBORN = """trap '' TERM
              sleep 600 & first=$!
              second=$(setsid sleep 600 >/dev/null 2>&1 & echo $!)
              echo "pids $$ $first $second."
              wait"""


@pytest.fixture
def server(cluster):
    return cluster.start_store({"enq/lease": "3s"})


def start(cluster, script, *options, wrapper=(), host=None):
    """Returns enqctl and the pids that the script prints."""
    command = cluster.ctl_command("run", "JOB", "1", *options, "--", "sh", "-c", script, host=host)
    run = cluster.background("run", [*wrapper, *command])
    return run, [int(pid) for pid in run.wait_for_log(r"pids ([\d ]+)\.")[1].split()]


def read_proc(pid, name):
    try:
        return pathlib.Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def alive(pids):
    return [pid for pid in pids if read_proc(pid, "stat").rpartition(") ")[2][:1] not in "ZX"]


def guardian_of(run):
    return int(read_proc(run.pid, f"task/{run.pid}/children"))


def cgroup_of(pid):
    """The directory of the process's cgroup, if the host has a hierarchy of version 2."""
    below = read_proc(pid, "cgroup").partition("0::")[2].strip()
    for mount in "/sys/fs/cgroup", "/sys/fs/cgroup/unified":
        if os.path.exists(f"{mount}/cgroup.controllers"):
            return pathlib.Path(mount + below)


@pytest.fixture
def cgroups():
    own = cgroup_of("self")
    if not own or not os.access(own / "cgroup.procs", os.W_OK):
        pytest.skip("this user cannot make a cgroup")


@pytest.fixture
def without_cgroups():
    """A wrapper under which enqctl finds neither cgroups nor a terminal, as in a user's crontab."""
    hide = ["unshare", "--map-root-user", "--mount", "sh", "-c",
            'mount -t tmpfs none /sys/fs/cgroup && exec "$@"', "sh"]
    if harness.run([*hide, "true"], expect=None).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    return ["setsid", *hide]


def take_over(cluster):
    cluster.ctl("lock", "JOB", "1", "--owner", "next", "--wait", "30")


def test_the_command_gets_the_token_and_gives_the_exit_status(cluster, server):
    listing = " ".join(map(str, cluster.ctl_command("--json", "list")))
    script = f"read line; echo $line $ENQ_TOKEN; {listing}; exit 7"
    ran = cluster.ctl("run", "JOB", "1", "--", "sh", "-c", script, input="in\n", expect=7)
    line, token = ran.stdout.split()[:2]
    assert line == "in" and f'"token":{token}' in ran.stdout.replace(" ", "")
    cluster.ctl("run", "JOB", "1", "--", "sh", "-c", "kill -KILL $$", expect=128 + signal.SIGKILL)
    missing = cluster.ctl("run", "JOB", "1", "--", "no-such-program", expect=127)
    assert "cannot run no-such-program" in missing.stderr
    cluster.ctl("run", "JOB", "1", "--", "/dev/null", expect=126)
    assert cluster.locks() == []


def test_the_status_says_why_a_command_never_started(cluster, tmp_path):
    server = cluster.start_store({"enque/table_size": "16KB"})
    job = ["run", "JOB", "1", "--", "touch", tmp_path / "ran"]
    cluster.ctl("lock", "JOB", "1", "--owner", "a")
    assert cluster.json(*job, expect=HELD_ELSEWHERE)["result"] == "foreign_lock"
    assert "held in mode E" in cluster.ctl(*job[:3], "--conflict-exit-code", "1", *job[3:],
                                           expect=1).stderr
    cron = ["run", "--quiet", "--conflict-exit-code", "0"]
    skipped = cluster.ctl(*cron, *job[1:])
    assert skipped.stdout + skipped.stderr == ""

    too_many = [word for number in range(1000) for word in ("T", number)]
    assert cluster.ctl(*cron, *too_many, *job[3:], expect=NOT_STARTED).stderr
    server.stop()
    assert "unreachable" in cluster.ctl("--timeout", "0.1", *cron, *job[1:],
                                        expect=UNREACHABLE).stderr
    assert not (tmp_path / "ran").exists()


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
    assert run.wait() == STOPPED and "no server has confirmed the lock" in run.log()
    assert alive(pids) == []


def test_a_deleted_lock_stops_the_command(cluster, server):
    run, pids = start(cluster, STUBBORN)
    cluster.ctl("delete", "JOB", "1", "--force", "--yes")
    assert run.wait() == STOPPED and "deleted" in run.log()
    assert alive(pids) == []


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_command_is_gone_before_the_lock_of_a_disabled_enqctl(cluster, server, blow):
    run, pids = start(cluster, STUBBORN)
    run.signal(blow)
    take_over(cluster)
    assert alive(pids) == []
    if blow == signal.SIGSTOP:
        run.thaw()
        assert run.wait() == STOPPED


@pytest.mark.parametrize("blow, options", [(signal.SIGSTOP, []),
                                           (signal.SIGKILL, ["--grace", "1.5"])])
def test_a_blow_late_in_an_outage_does_not_put_off_the_commands_end(cluster, server, blow, options):
    with Relay(cluster, server) as relay:
        run, pids = start(cluster, STUBBORN, *options, host=relay.address)
        relay.cut()
        time.sleep(2.2)  # Most of the lease. The outcome must be the same for any other moment.
        run.signal(blow)
        take_over(cluster)
        assert alive(pids) == []


def test_the_grace_lets_a_command_clean_up_and_gets_the_lease_that_it_needs(cluster, server):
    script = "trap 'sleep 0.5; echo clean; exit' TERM; echo pids $$.; sleep 600 & wait"
    run, _ = start(cluster, script, "--grace", "20s")
    cluster.ctl("delete", "JOB", "1", "--force", "--yes")
    assert run.wait() == STOPPED and "clean" in run.log()
    refusal = cluster.ctl("run", "JOB", "1", "--grace", "31s", "--", "true", expect=2)
    assert "--grace" in refusal.stderr and "enq/max_lease" in refusal.stderr


def kill_both(run):
    """Neither gets the time to notice the other's end."""
    guardian = guardian_of(run)
    run.freeze()
    os.kill(guardian, signal.SIGKILL)
    run.kill()


def test_a_cgroup_ends_every_child_of_a_killed_enqctl_and_guardian(cluster, server, cgroups):
    run, pids = start(cluster, STUBBORN)
    cgroup = cgroup_of(pids[0])
    kill_both(run)
    harness.wait_until(lambda: not alive(pids), "the children's end")
    harness.wait_until(lambda: not cgroup.exists(), "the cgroup's removal")


def test_without_a_cgroup_the_kernel_ends_the_process_group(cluster, server, without_cgroups):
    script = "trap '' TERM; sleep 600 & echo pids $$ $!.; wait"
    run, pids = start(cluster, script, wrapper=without_cgroups)
    assert cgroup_of(pids[0]) == cgroup_of("self")
    kill_both(run)
    harness.wait_until(lambda: not alive(pids), "the children's end")


def test_the_command_is_gone_before_the_lock_of_a_frozen_enqctl_and_guardian(cluster, server,
                                                                             cgroups):
    run, pids = start(cluster, STUBBORN)
    os.kill(guardian_of(run), signal.SIGSTOP)
    run.freeze()
    take_over(cluster)
    assert alive(pids) == []


@pytest.mark.parametrize("host_has", ["cgroups", "without_cgroups"])
def test_a_background_process_outlives_a_command_that_ends_by_itself(cluster, server, request,
                                                                     host_has):
    wrapper = request.getfixturevalue(host_has) or ()
    run, (daemon,) = start(cluster, "sleep 30 & echo pids $!.", wrapper=wrapper)
    assert run.wait() == 0
    harness.wait_until(lambda: cgroup_of(daemon) == cgroup_of("self"), "its return")
    assert alive([daemon])
    os.kill(daemon, signal.SIGKILL)


def time_left_s(cluster):
    (row,) = cluster.locks()
    return row["time_left_ms"] / 1000


def test_a_short_job_on_two_hosts_runs_once_and_its_failure_is_no_conflict(cluster, server):
    job = ["run", "JOB", "1", "--at-least", "1h", "--", "sh", "-c", "echo ran; exit 1"]
    began = time.monotonic()
    assert cluster.ctl(*job, expect=1).stdout == "ran\n"
    second = cluster.ctl(*job, expect=HELD_ELSEWHERE)
    assert second.stdout == "" and "expires in" in second.stderr
    left_s = time_left_s(cluster)
    assert 3600 - 1 - (time.monotonic() - began) <= left_s <= 3600 + 5


def test_a_command_that_cannot_start_leaves_its_turn_to_another_host(cluster, server):
    cluster.ctl("run", "JOB", "1", "--at-least", "1h", "--", "no-such-program", expect=127)
    assert cluster.locks() == []


def test_the_minimum_outlasts_a_killed_enqctl(cluster, server):
    run, pids = start(cluster, STUBBORN, "--at-least", "1h")
    run.kill()
    harness.wait_until(lambda: not alive(pids), "the command's end")
    assert time_left_s(cluster) > 3000


def test_a_command_that_waited_and_outlasts_its_minimum_keeps_the_lock_to_its_end(cluster, server):
    cluster.ctl("lock", "JOB", "1", "--ttl", "2s")
    check = " ".join(map(str, cluster.ctl_command("check", "JOB", "1", "--token", "$ENQ_TOKEN")))
    cluster.ctl("run", "JOB", "1", "--at-least", "1s", "--lease", "2s", "--wait", "30", "--",
                "sh", "-c", f"sleep 2.5; {check}")
    assert cluster.locks() == []


def test_a_deleted_lock_with_a_minimum_stops_the_command(cluster, server):
    run, pids = start(cluster, STUBBORN, "--at-least", "1h")
    cluster.ctl("delete", "JOB", "1", "--force", "--yes")
    assert run.wait() == STOPPED and "deleted" in run.log()
    assert alive(pids) == []


def test_a_command_is_gone_before_a_lock_that_cannot_be_renewed(cluster, server):
    with Relay(cluster, server) as relay:
        run, pids = start(cluster, STUBBORN, "--at-least", "1s", host=relay.address)
        relay.cut()
        take_over(cluster)
        assert alive(pids) == [] and run.wait() == STOPPED


def test_a_killed_guardian_takes_the_command_along(cluster, server):
    run, pids = start(cluster, STUBBORN.replace("$$", "$PPID $$"))
    os.kill(pids[0], signal.SIGKILL)
    assert run.wait() == STOPPED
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
