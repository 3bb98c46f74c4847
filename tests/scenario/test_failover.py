"""A pair with a standby loses nothing through kills, pauses and restarts."""

import itertools
import random
import threading
import time

import pytest

import binding
import raw_client as raw
from harness import wait_until

enq = binding.import_enq()


def fill(cluster, count):
    pairs = itertools.chain.from_iterable(("VBAK", f"{number:010}") for number in range(count))
    cluster.ctl("lock", *pairs, "--owner", "holder")
    return held(cluster)


def held(cluster):
    return sorted((row["argument"], row["update_owner"], row["update_count"], row["token"])
                  for row in cluster.locks())


def start_lone_pair(cluster):
    cluster.use_hosts(1)
    server, replicator = cluster.server(), cluster.replicator()
    cluster.wait_serving()
    return server, replicator


class Accountant(threading.Thread):
    """Counts its own locks up and down, so that a request that ran twice, or never, shows."""

    def __init__(self, hosts, number, contended):
        super().__init__(daemon=True)
        self.client = enq.Client(hosts, timeout=60)
        self.owner = f"client{number}"
        self.random = random.Random(number)
        self.contended = contended
        self.counts = {f"{number}/{key}": 0 for key in range(8)}
        self.operations = self.token = 0
        self.stop = False
        self.error = None

    def count_one(self):
        argument = self.random.choice(list(self.counts))
        entry = [enq.Entry("OWN", argument)]
        if self.random.random() < 0.5:
            token = self.client.request(self.owner, entry).token
            assert token > self.token
            self.token = token
            self.counts[argument] += 1
        else:
            outcome = self.client.request(self.owner, unlocks=entry)
            assert bool(outcome.not_held) == (self.counts[argument] == 0)
            self.counts[argument] = max(self.counts[argument] - 1, 0)

    def contend(self):
        with self.client.lock("CONTENDED", "1", wait=60) as lock:
            assert self.contended["holder"] is None and lock.token > self.contended["token"]
            self.contended.update(holder=self, token=lock.token)
            time.sleep(0)
            assert self.contended["holder"] is self
            self.contended["holder"] = None

    def run(self):
        try:
            while not self.stop:
                self.contend() if self.random.random() < 0.1 else self.count_one()
                self.operations += 1
        except BaseException as error:
            self.error = error


@pytest.mark.timeout(400)
def test_a_hundred_kills_under_load_lose_and_repeat_nothing(cluster):
    _, _, replicator = cluster.start_pair()
    contended = {"holder": None, "token": 0}
    clients = [Accountant(cluster.host_list, number, contended) for number in range(16)]
    for client in clients:
        client.start()
    dice = random.Random(1)

    for _ in range(100):
        primary = cluster.wait_serving()
        marks = [client.operations for client in clients]
        wait_until(lambda: all(client.error or client.operations > mark
                               for client, mark in zip(clients, marks)), "progress of every client")
        victim = dice.choice([primary, primary, replicator])
        victim.kill()
        victim.start()
        # The request needs both copies, so the next kill finds two again.
        cluster.ctl("--timeout", "30", "list", "--name", "NONE")

    for client in clients:
        client.stop = True
    for client in clients:
        client.join(60)
        assert not client.is_alive() and client.error is None, client.error
    expected = {(argument, client.owner, count) for client in clients
                for argument, count in client.counts.items() if count}
    assert expected and {row[:3] for row in held(cluster)} == expected
    cluster.ctl("verify")
    for client in clients:
        client.client.close()


def test_a_frozen_replica_means_no_answer(cluster):
    _, _, replicator = cluster.start_pair()
    with enq.Client(cluster.host_list, timeout=1) as client:
        cluster.ctl("lock", "VBAK", "taken", "--owner", "other")
        client.ping()
        replicator.freeze()
        for argument in "free", "taken":
            with pytest.raises((enq.OutcomeUnknown, enq.Unreachable)):
                client.lock("VBAK", argument)
        cluster.ctl("--timeout", "0.3", "lock", "VBAK", "2", "--owner", "a", expect=3)
        cluster.ctl("--timeout", "0.3", "list", expect=3)
        replicator.thaw()
        wait_until(lambda: [row[0] for row in held(cluster)] == ["taken"], "the undo")


@pytest.mark.parametrize("server_stops_first", [True, False])
@pytest.mark.parametrize("server_starts_first", [True, False])
def test_stopping_both_loses_nothing(cluster, server_stops_first, server_starts_first):
    pair = start_lone_pair(cluster)
    before, table_id = fill(cluster, 100), cluster.status()["table_id"]
    for daemon in pair if server_stops_first else reversed(pair):
        assert daemon.stop() == 0
    for daemon in pair if server_starts_first else reversed(pair):
        daemon.start()
    cluster.wait_serving()
    assert len(before) == 100 and held(cluster) == before
    assert cluster.status()["table_id"] == table_id


@pytest.mark.parametrize("killed", [0, 1], ids=["server", "replicator"])
def test_one_clean_stop_is_enough(cluster, killed):
    pair = start_lone_pair(cluster)
    before = fill(cluster, 100)
    pair[killed].kill()
    assert pair[1 - killed].stop() == 0
    for daemon in pair:
        daemon.start()
    cluster.wait_serving()
    assert held(cluster) == before


def test_health_is_good_only_with_a_replica_in_sync(cluster):
    server, replicator = start_lone_pair(cluster)
    cluster.ctl("bench", "--fill", "200000")
    replicator.kill()
    wait_until(lambda: not cluster.status()["serving"])
    assert "not connected" in cluster.json("status", expect=1)["reason"]

    # The replicator runs in slices until it is caught in the middle of its copy.
    def caught_copying():
        replicator.thaw()
        time.sleep(0.001)
        replicator.freeze()
        status = cluster.status()
        if status["serving"]:
            replicator.kill()
            replicator.start().freeze()
        return "copying" in (status["reason"] or "") and status

    replicator.start().freeze()
    assert wait_until(caught_copying, "a replica that is copying")["serving"] is False
    cluster.ctl("status", expect=1)

    replicator.thaw()
    cluster.wait_serving()
    assert cluster.json("status")["locks"] == 200000
    server.kill()
    cluster.ctl("--timeout", "0.5", "status", expect=3)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_five_quick_restarts_in_place(cluster, end):
    server, _ = start_lone_pair(cluster)
    before = fill(cluster, 20)
    for _ in range(5):
        getattr(server, end)()
        server.start()
        assert cluster.wait_serving() is server
    assert held(cluster) == before


def test_a_resumed_server_acknowledges_nothing_and_expires_nobody(cluster):
    primary, standby, _ = cluster.start_pair()
    with enq.Client(cluster.host_list, lease=3) as holder:
        lock = holder.lock("VBAK", "1")
        stranded = raw.RawClient(primary.address).greet()  # It learns of no other host.
        primary.freeze()
        assert cluster.wait_serving() is standby
        cluster.ctl("lock", "VBAK", "2", "--owner", "new")
        threading.Timer(3.5, primary.thaw).start()
        # The old table has no such lock, so the old primary would grant it.
        key = raw.field(3, raw.field(1, b"VBAK") + raw.field(2, b"2"))
        with pytest.raises(ConnectionError):
            stranded.call(raw.field(5, raw.field(1, b"stranded") + key))
        wait_until(lambda: cluster.status(primary).get("role") == "standby")
        assert lock.is_held()
        assert [row[0] for row in held(cluster)] == ["1", "2"]


def test_a_grant_replicated_but_not_answered_counts_once(cluster):
    primary, _, replicator = cluster.start_pair({"enq/failover_timeout": "5000"})
    with enq.Client(cluster.host_list, timeout=30) as client:
        client.ping()
        replicator.freeze()
        granted = []
        locker = threading.Thread(target=lambda: granted.append(client.lock("VBAK", "1")))
        locker.start()
        observer = raw.RawClient(primary.address).greet(observe=True)
        wait_until(lambda: observer.status().get(6) == 1, "the grant in the server's count")
        primary.freeze()
        replicator.thaw()
        wait_until(lambda: cluster.ctl(f"enq/state_dir={replicator.state_dir}", "list",
                                       "--replica").stdout.count("VBAK"), "the grant's copy")
        assert not granted
        primary.kill()
        locker.join()
        assert [row[2:] for row in held(cluster)] == [(1, granted[0].token)]
        granted[0].unlock()
        assert held(cluster) == []


def test_switchovers_keep_every_lock(cluster):
    primary, standby, _ = cluster.start_pair()
    before = fill(cluster, 50)
    for expected in standby, primary, standby:
        cluster.wait_serving(standbys=1)
        cluster.ctl("switchover")
        assert cluster.wait_serving() is expected
    assert held(cluster) == before


def test_no_table_starts_until_every_host_has_answered(cluster):
    cluster.server()
    cluster.replicator()
    wait_until(lambda: f"{cluster.hosts[1]} has not answered" in (cluster.status()["reason"] or ""))
    cluster.server()
    cluster.wait_serving()


def test_losing_both_copies_ends_the_sessions_and_keeps_what_was_handed_over(cluster):
    cluster.settings.update({"enq/lease": "1s", "enq/max_lease": "3s"})
    pair = start_lone_pair(cluster)
    cluster.ctl("recover", "--accept-loss", expect=1)
    with enq.Client(cluster.host_list, timeout=20, lease=3) as client:
        client.lock("VBAK", "dialog")
        token = cluster.json("lock", "VBAK", "update", "--owner", "task")["token"]
        cluster.ctl("hand-over", "--update-owner", "task")
        table_id = cluster.status()["table_id"]
        # The quarantine must cover the server's leases, whatever the replicator is told.
        pair[1].settings.update({"enq/lease": "100ms", "enq/max_lease": "100ms"})
        for daemon in pair:
            daemon.kill()
        for daemon in pair:
            daemon.start()
        cluster.wait_serving()
        time.sleep(0.4)
        refusal = cluster.json("lock", "VBAK", "dialog", "--owner", "b", expect=1)
        assert refusal["result"] == "quarantined"
        with pytest.raises(enq.SessionLost):
            client.ping()
    assert cluster.status()["table_id"] != table_id
    assert held(cluster) == [("update", "task", 1, token)]
    assert cluster.json("lock", "VBAK", "dialog", "--owner", "b", "--wait", "20")["token"] > token


def test_a_release_from_any_process_cancels_a_wait_during_a_quarantine(cluster):
    pair = start_lone_pair(cluster)
    cluster.ctl("lock", "VBAK", "1", "--owner", "job")
    for daemon in pair:
        daemon.kill()
    for daemon in pair:
        daemon.start()
    cluster.wait_serving()
    assert cluster.status()["quarantine_ms"] > 0
    waiter = cluster.background("waiter", cluster.ctl_command(
        "--json", "lock", "VBAK", "2", "--owner", "ann", "--wait", "60"))
    wait_until(lambda: cluster.json("why", "VBAK", "2")["waiters"], "the waiter")
    cluster.ctl("release", "--owner", "ann")
    assert waiter.wait() == 1 and '"cancelled"' in waiter.log()
