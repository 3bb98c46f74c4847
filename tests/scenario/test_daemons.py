"""The daemons as processes: starting, refusing to start, their files, logs and threads."""

import os
import re
import socket
import subprocess

import pytest

import harness
import raw_client as raw
from raw_client import RawClient

DAEMONS = ["enqserver", "enqreplicator"]


@pytest.mark.parametrize("name", DAEMONS)
def test_help_version_and_a_stray_argument(name):
    program = harness.program(name)
    assert "enq/state_dir" in harness.run([program, "--help"]).stdout
    assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", harness.run([program, "--version"]).stdout)
    assert "\\u001b" in harness.run([program, "start\x1b"], expect=2).stderr


def test_a_bare_server_keeps_its_locks_in_private_files_of_its_own(cluster, tmp_path):
    first, second = (
        cluster.background(host, [harness.program("enqserver"), f"enq/listen={host}"], umask=0)
        for host in cluster.hosts)
    for host in cluster.hosts:
        cluster.ctl("--timeout", "30", "lock", "T", "1", "--owner", host, host=host)
    first.kill()
    first.start()
    locks = cluster.json("--timeout", "30", "list", host=cluster.hosts[0])["locks"]
    assert [lock["update_owner"] for lock in locks] == [cluster.hosts[0]]
    assert (first.stop(), second.stop()) == (0, 0)
    assert [path for path in (tmp_path / "xdg").rglob("*") if path.stat().st_mode & 0o077] == []


def test_a_port_in_use_is_reported_before_any_file_is_made(cluster):
    with socket.create_server((cluster.hosts[0], harness.REPLICATOR_PORT)):
        server = cluster.server()
        assert server.wait() == 1
    assert "enq/replicatorport" in server.log() and "in use" in server.log()
    assert not server.state_dir.exists()


def test_a_state_directory_has_one_process(cluster):
    server = cluster.start_store()
    intruder = cluster.replicator({"enq/state_dir": server.state_dir})
    assert intruder.wait() == 1
    assert f"is in use by process {server.pid}" in intruder.log()
    assert cluster.status()["serving"]


@pytest.mark.parametrize("name", DAEMONS)
def test_systemd_is_told_of_readiness_and_of_the_stop(cluster, name):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0enq-notify-{cluster.prefix}")
        systemd.settimeout(harness.PATIENCE_S)
        cluster.environment["NOTIFY_SOCKET"] = f"@enq-notify-{cluster.prefix}"
        daemon = cluster.server() if name == "enqserver" else cluster.replicator()
        assert systemd.recv(100) == b"READY=1"
        assert daemon.stop() == 0
        assert systemd.recv(100) == b"STOPPING=1"


def test_logs_go_to_the_files_of_their_topics(cluster, tmp_path):
    logs = tmp_path / "made" / "logs"
    primary, _, replicator = cluster.start_pair({"enq/log_dir": logs})
    bad = RawClient(primary.address)
    bad.socket.sendall(b"\x01\xff")
    bad.wait_closed()
    assert (primary.stop(), replicator.stop()) == (0, 0)
    assert re.search(r"^\d{4}-\d\d-\d\dT[\d:.]{12}Z info +serving in epoch",
                     (logs / "dev_enqsrv").read_text(), re.MULTILINE)
    assert "not a request" in (logs / "dev_enqio_0").read_text()
    assert "stopped" in (logs / "dev_enrepsrv").read_text()
    assert (logs / "dev_enqwork").exists() and primary.log() == replicator.log() == ""


def test_a_log_that_nobody_reads_stops_neither_service_nor_the_stop(cluster):
    cluster.use_hosts(1)
    server = cluster.server({"enq/replication": "store"}, start=False)
    unread, full = os.pipe2(os.O_NONBLOCK)
    os.write(full, bytes(1 << 20))
    os.set_blocking(full, True)
    server.child = harness.spawn(server.command(), stdout=subprocess.DEVNULL, stderr=full)
    cluster.ctl("--timeout", "30", "lock", "T", "1", "--owner", "a", host=server)
    assert server.stop() == 0
    os.close(unread)
    os.close(full)


def test_the_replicator_shows_its_copy_under_a_long_path_with_no_server(cluster, tmp_path):
    state_dir = tmp_path / ("long" * 40)
    cluster.use_hosts(1)
    server = cluster.server()
    cluster.replicator({"enq/state_dir": state_dir})
    cluster.ctl("--timeout", "30", "lock", "T", "1", "--owner", "a")
    server.kill()
    locks = cluster.json(f"enq/state_dir={state_dir}", "list", "--replica")["locks"]
    assert [lock["name"] for lock in locks] == ["T"]
    assert (state_dir / "replicator.sock").stat().st_mode & 0o777 == 0o600


def test_a_replicator_finds_a_server_by_name_that_starts_later(cluster):
    any_port = ("127.0.0.1", 0)
    with socket.create_server(any_port) as one, socket.create_server(any_port) as two:
        client_port, replicator_port = one.getsockname()[1], two.getsockname()[1]
    cluster.settings = {"enq/serverhost": "localhost", "enq/serverport": client_port,
                        "enq/replicatorport": replicator_port, "enq/listen": "127.0.0.1"}
    replicator = cluster.replicator()
    replicator.wait_for_log("Connection refused")
    cluster.server()
    cluster.ctl("--timeout", "30", "lock", "T", "1", "--owner", "a",
                host=f"localhost:{client_port}")
    assert replicator.log().count("Connection refused") == 1


def test_io_threads_serve_through_a_failover(cluster):
    primary, standby, _ = cluster.start_pair({"enque/server/threadcount": 3})
    clients = [RawClient(primary.address).greet() for _ in range(6)]
    keys = [client.session_key for client in clients]
    for number, client in enumerate(clients):
        for slot in range(200):
            client.send(raw.lock(b"%d" % number, b"%d-%d" % (number, slot)), slot)
    for client in clients:
        replies = [client.receive() for _ in range(200)]
        assert [(reply[1], reply.get(2, raw.OK)) for reply in replies] == [
            (request_id, raw.OK) for request_id in range(2, 202)]

    RawClient(primary.address).greet(session_key=keys[0])
    clients[0].wait_closed()  # The core closed a connection that another thread serves.
    assert primary.stop() == 0
    assert cluster.wait_serving() is standby
    assert len(cluster.locks()) == 1200
