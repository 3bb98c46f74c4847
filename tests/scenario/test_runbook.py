"""Stages each fault of docs/runbook.md, and runs that entry's commands in their order."""

import re
import shlex

import harness
import raw_client as raw

RUNBOOK = (harness.ROOT / "docs/runbook.md").read_text()


class Entry:
    def __init__(self, cluster, title):
        text = RUNBOOK.split(f"\n## {title}\n")[1].split("\n## ")[0]
        lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines()
        self.cluster, self.commands = cluster, [shlex.split(line, comments=True) for line in lines]

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        assert error or self.commands == [], "the entry has more commands"

    def shows(self, *expected, **options):
        """Runs the next command, whose output must match every pattern."""
        program, *arguments = self.commands.pop(0)
        assert program == "enqctl"
        output = self.cluster.ctl(*arguments, **options).stdout
        assert [pattern for pattern in expected if not re.search(pattern, output)] == [], output

    def starts(self, replicator):
        assert self.commands.pop(0) == ["systemctl", "start", "enqreplicator"]
        replicator.start()


def lock_from_host(server, host, owner, argument):
    labels = raw.field(7, raw.field(5, host))
    key = raw.field(3, raw.field(1, b"MARA") + raw.field(2, argument))
    request = raw.field(5, raw.field(1, owner) + key + raw.field(6, 1) + labels)
    assert raw.RawClient(server.address).greet().call(request) == raw.OK


def wait_for_status(cluster, condition):
    harness.wait_until(lambda: condition(cluster.status()), "the status")


def test_stuck_lock(cluster):
    primary, _, _ = cluster.start_pair()
    cluster.ctl("lock", "VBAK", "0000004711", "--owner", "gone", "--user", "MILLER")
    waiter = cluster.background("waiter", cluster.ctl_command(
        "run", "VBAK", "0000004711", "--wait", "60", "--", "true"))
    for host, owner in (b"app3", b"dialog"), (b"app3", b"update"), (b"app4", b"other"):
        lock_from_host(primary, host, owner, owner)
    cluster.ctl("hand-over", "--update-owner", "update")
    wait_for_status(cluster, lambda status: status["waiters"] == 1)
    with Entry(cluster, "Stuck lock") as entry:
        entry.shows("gone +MILLER .* detached", "Waiting for it")
        entry.shows("deleted 1 lock", input="y\n")
        assert waiter.wait() == 0
        audit = primary.state_dir / "enqserver-audit.log"
        harness.wait_until(lambda: '"delete"' in audit.read_text(), "the audit line")
        entry.shows("deleted 1 lock", input="y\n")
    assert {row["argument"] for row in cluster.locks()} == {"update", "other"}


def test_collision_storm(cluster):
    cluster.start_pair()
    cluster.ctl("lock", "NRIV", "@@@@@@", "--generic", "--owner", "sweeper")
    poll = shlex.join(map(str, cluster.ctl_command("lock", "NRIV", "ORDERS", "--owner", "poller")))
    poller = cluster.background("poller", ["sh", "-c", f"while :; do {poll}; sleep 0.05; done"])
    poller.wait_for_log("(?s)(foreign_lock.*){9}")
    with Entry(cluster, "Collision storm") as entry:
        entry.shows(r"recent .* 9\d\.\d%")
        entry.shows("Most contended.*\n.*\nNRIV +@@@@@@")
        entry.shows("@@@@@@ .* sweeper")
        entry.shows("NRIV ORDERS by poller .*foreign_lock; sweeper")


def test_overflow(cluster):
    cluster.start_pair({"enque/table_size": 1024})
    cluster.ctl("bench", "--fill", "100000", "--owner", "runaway", expect=4)
    with Entry(cluster, "Overflow") as entry:
        entry.shows("Overflow at .* quota_exceeded for runaway")
        entry.shows("runaway .* detached", "10 locks, and more")
        entry.shows("released")
        entry.shows("\nlocks +0 ")


def test_replica_down(cluster):
    _, _, replicator = cluster.start_pair()
    cluster.ctl("lock", "VBAK", "1", "--owner", "ann")
    with Entry(cluster, "Replica down") as entry:
        replicator.kill()
        wait_for_status(cluster, lambda status: not status["serving"])
        entry.shows("the replica is not connected", expect=1)
        entry.starts(replicator)
        cluster.wait_serving()
        entry.shows("Locks +1 ")

        replicator.kill()
        entry.starts(cluster.replicator(start=False))
        wait_for_status(cluster, lambda status: any(
            (one["role"], one["phase"]) == ("spare", "in_sync") for one in status["replicators"]))
        entry.shows("spare +in_sync", expect=1)
        entry.shows("serves")
        entry.shows("equal", "locks 1")


def test_both_copies_lost(cluster):
    cluster.settings.update({"enq/max_lease": "1s", "enq/lease": "1s"})
    primary, standby, replica = cluster.start_pair()
    cluster.replicator().wait_for_log("the copy is whole")
    cluster.ctl("lock", "BKPF", "1", "--owner", "job")
    wait_for_status(cluster, lambda status: all(one["locks"] == 1 for one in status["replicators"]))
    for daemon in replica, primary:
        daemon.kill()
    with Entry(cluster, "Both copies lost") as entry:
        entry.commands = [[word.replace("enq2", primary.address) for word in command]
                          for command in entry.commands]
        wait_for_status(cluster, lambda status: "has no table" in status["reason"])
        entry.shows("this server has no table, and cannot reach the replica", expect=1)
        entry.shows("new table")
        entry.shows("BKPF .* detached\n1 lock\n")
        primary.start()
        wait_for_status(cluster, lambda status: status["failover_safe"]
                        and not status["quarantine_ms"])
        entry.shows("ok +unlock")
