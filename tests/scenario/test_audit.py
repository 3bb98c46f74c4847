"""The audit log, and --force for taking a lock from a live session."""

import json
import os
import socket

import pytest

import harness
import raw_client as raw
from harness import wait_until
from secured import Site, upkeep


def lines(daemon, kind=""):
    path, = daemon.state_dir.glob(f"*-audit{kind}.log")
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


def events(daemon):
    """Stops the daemon, so that the log is whole."""
    assert daemon.stop() == 0
    first, *between, last = lines(daemon)
    assert (first["action"], last["action"]) == ("start", "stop")
    return between


def brief(logged, *keys):
    return [tuple(line.get(key) for key in ("action", "result", *keys)) for line in logged]


def release(owner):
    return raw.field(6, raw.field(1, owner) + raw.field(2, owner))


def detached_lock(owner, *arguments):
    locks = b"".join(raw.field(3, raw.field(1, b"RAW") + raw.field(2, each)) for each in arguments)
    return raw.field(5, raw.field(1, owner) + locks + raw.field(6, 1))


@pytest.mark.parametrize("command", [
    ["release", "--owner", "ann"], ["unlock", "RAW", "1", "--owner", "ann"],
    ["hand-over", "--update-owner", "ann"], ["delete", "RAW", "1", "--yes"]])
def test_taking_a_lock_from_a_live_session_needs_force(cluster, command):
    server = cluster.start_store()
    holder = raw.RawClient(server.address).greet()
    assert holder.call(raw.lock(b"ann", b"1")) == raw.OK
    before = cluster.locks()
    refused = cluster.ctl(*command, expect=1)
    assert "--force" in refused.stdout + refused.stderr
    assert [row["token"] for row in cluster.locks() if not row["backup"]] == [before[0]["token"]]
    cluster.ctl(*command, "--force")
    assert [row for row in cluster.locks() if not row["backup"]] == []
    last = events(server)[-1]
    assert brief([last], "name", "argument", "token") == [
        (command[0].replace("-", "_"), "ok", "RAW", "1", before[0]["token"])]
    assert last["live_session"] > 0 and last["address"].startswith("127.")


def test_it_names_who_took_a_lock_and_leaves_routine_out(cluster):
    site = Site(cluster, ["app", "task"]).start()
    one, two, task = (site.raw(name).greet() for name in ("app", "app", "task"))
    hand_over = raw.field(7, raw.field(1, b"update"))
    for client, request, result in [
            (one, raw.lock(b"own", b"1"), raw.OK), (one, release(b"own"), raw.OK),
            (one, detached_lock(b"job", b"2"), raw.OK), (two, release(b"job"), raw.OK),
            (one, raw.lock(b"update", b"3"), raw.OK), (one, hand_over, raw.OK),
            (task, release(b"update"), raw.OK),
            (one, raw.lock(b"live", b"4", b"5", b"6"), raw.OK),
            (task, release(b"live"), raw.NOT_PERMITTED),
            (two, raw.lock(b"live", b"4", b"absent", b"5", unlock=True), raw.OK),
            (two, release(b"live"), raw.OK),
            (two, detached_lock(b"stuck", b"7"), raw.OK),
            (task, raw.field(11, raw.field(3, b"")), raw.NOT_PERMITTED),
            (task, raw.field(12, raw.field(3, b"")), raw.NOT_PERMITTED)]:
        assert client.call(request) == result
    cluster.ctl("release", "--owner", "stuck")
    cluster.ctl("verify")
    cluster.ctl("switchover")
    assert brief(events(site.primary), "who", "access", "owner", "argument") == [
        ("release", "not_permitted", "task", "client", "live", None),
        ("unlock", "ok", "app", "client", "live", "4"),
        ("release", "ok", "app", "client", "live", "6"),
        ("switchover", "not_permitted", "task", "client", None, None),
        ("delete", "not_permitted", "task", "client", None, None),
        ("release", "ok", "admin", "operator", "stuck", "7"),
        ("switchover", "asked", "admin", "operator", None, None),
        ("switchover", "ok", "admin", "operator", None, None)]
    assert brief(lines(site.primary, "-bulk"), "who", "argument") == [
        ("release", "ok", "task", "3"), ("unlock", "ok", "app", "4"), ("unlock", "ok", "app", "5")]


def test_users_text_cannot_forge_a_key_or_a_line(cluster):
    server = cluster.start_store()
    owner = 'a","who":"x\\\n{"action":"stop"}\x1b'
    cluster.ctl("lock", "T", "ü", "--owner", owner)
    line, = events(server)
    assert line["owner"] == owner.replace("\n", "\\u000a").replace("\x1b", "\\u001b")
    assert "who" not in line and line["argument"] == "ü"


def test_bulk_work_goes_to_a_file_of_its_own(cluster):
    server = cluster.start_store()
    one, two = (raw.RawClient(server.address).greet() for _ in range(2))
    assert one.call(detached_lock(b"many", *(b"%d" % n for n in range(600)))) == raw.OK
    cluster.ctl("delete", "--owner", "many", "--yes")
    for _ in range(1010):
        one.send(raw.lock(b"again", b"x"))
        while 1 not in one.receive():  # A notice.
            pass
        assert two.call(release(b"again")) == raw.OK
    cluster.ctl("lock", "T", "1", "--owner", "afterwards")
    *main, summary = events(server)
    bulk = lines(server, "-bulk")
    assert [line["of"] for line in main if line["action"] == "delete"] == [256, 256, 88]
    assert len({line["argument"] for line in main + bulk if line["action"] == "delete"}) == 600
    assert sum(line["action"] == "release" for line in main + bulk) == 1010
    assert summary["more_in_bulk_log"] == sum(line["action"] == "release" for line in bulk) > 0
    assert main[-1]["owner"] == "afterwards"


def test_lines_wait_while_the_file_cannot_be_written_and_that_is_reported(cluster):
    server = cluster.start_store()
    path = server.state_dir / "enqserver-audit.log"
    wait_until(lambda: path.exists() and lines(server), "the first line")
    path.rename(kept := path.with_name("kept"))
    path.mkdir()
    cluster.ctl("lock", "T", "1", "--owner", "meanwhile")
    observer = raw.RawClient(server.address).greet(observe=True)
    assert "Is a directory" in wait_until(lambda: upkeep(observer)["audit_problem"], "the problem")
    server.wait_for_log("error +the audit log: cannot write")
    path.rmdir()
    wait_until(lambda: not upkeep(observer)["audit_problem"], "the repair")
    assert brief(lines(server), "owner") == [("lock", "ok", "meanwhile")]
    path.rename(kept)
    path.mkdir()
    assert server.stop() == 0
    assert "1 lines of the audit log are lost" in server.log()


def test_a_replicator_logs_reloads_and_refused_commands_with_the_local_user(cluster):
    _, _, replicator = cluster.start_pair()
    harness.run([*replicator.command(), "--reload"])
    directory = os.open(replicator.state_dir, os.O_PATH)
    with socket.socket(socket.AF_UNIX) as local:
        local.connect(f"/proc/self/fd/{directory}/replicator.sock")
        local.sendall(raw.request(1, raw.field(11, raw.field(3, b""))))
        assert local.recv(1000)
    os.close(directory)
    user = f"uid {os.getuid()}"
    assert brief(events(replicator), "who")[-2:] == [("reload", "ok", user),
                                                     ("switchover", "invalid", user)]
