"""The steps of docs/upgrade.md from 0.1.0, with locks held. tests/hosts/upgrade runs these."""

import os
import pathlib
import signal
import time

import pytest

import harness
from conftest import use
from lab import EtcdLab, Lab, TwoHostsLab
from load import Load

OLD_BUILD = pathlib.Path(os.environ["ENQ_OLD_BUILD"]).resolve()
NEW_BUILD = harness.BUILD
FILLED = 2000
LOAD_S = 1.5  # Before the upgrade, and after it.


class OldPairLab(TwoHostsLab):
    """As 0.1.0 had it installed: only the second host runs a replicator."""

    def populate(self):
        for address in self.hosts:
            self.place(self.server, address)
        self.place(self.replicator, self.hosts[1])

    def is_ready_for_a_fault(self, status):
        has_spare = len(self.replicators) > 1
        return (TwoHostsLab if has_spare else Lab).is_ready_for_a_fault(self, status)


@pytest.fixture(params=[OldPairLab, EtcdLab], ids=["pair", "etcd"])
def old(namespaces, request, tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "BUILD", OLD_BUILD)
    yield from use(request, request.param(tmp_path))


def kept_locks(lab):
    fields = "name", "argument", "mode", "owner", "update_owner", "token", "backup"
    return sorted([row[field] for field in fields]
                  for name in ("KEPT", "FILL") for row in lab.locks("--name", name))


def daemons_on(lab, address):
    return [each for each in lab.residents[address] if isinstance(each, harness.Daemon)]


def file_format(daemon):
    name = "record" if daemon.name.startswith("server") else "replica"
    return (daemon.state_dir / name).read_bytes()[8]


def test_a_new_client_is_told_that_the_server_is_too_old_for_a_time_to_live(old, monkeypatch):
    monkeypatch.setattr(harness, "BUILD", NEW_BUILD)
    refusal = old.ctl("lock", "KEPT", "1", "--owner", "ann", "--ttl", "15m", expect=2)
    assert "too old" in refusal.stderr and kept_locks(old) == []
    assert old.grants(timeout_s=5)


@pytest.mark.parametrize("primary_first", [True, False], ids=["primary first", "primary last"])
def test_an_upgrade_keeps_every_lock_and_session(old, monkeypatch, primary_first):
    old.ctl("bench", "--fill", str(FILLED), "--name", "FILL")
    old.ctl("lock", "KEPT", "detached", "--owner", "ann")
    old.ctl("lock", "KEPT", "update", "--owner", "update")
    old.ctl("hand-over", "--update-owner", "update")
    job = old.background("job", old.ctl_command(
        "run", "KEPT", "session", "--lease", "60", "--", "sleep", "600"))
    harness.wait_until(lambda: len(kept_locks(old)) == FILLED + 3, "the job's lock")
    load = Load(old)  # Its clients stay those of the old release.
    time.sleep(LOAD_S)
    before, locks = old.settle(), kept_locks(old)

    for address in sorted(old.hosts, key=lambda host: (host == before["host"]) != primary_first):
        for daemon in daemons_on(old, address):
            daemon.signal(signal.SIGTERM)
        for daemon in daemons_on(old, address):
            assert daemon.wait() == 0 and file_format(daemon) == 1
    monkeypatch.setattr(harness, "BUILD", NEW_BUILD)
    for address in old.hosts:
        for daemon in daemons_on(old, address):
            daemon.argv[-1] = harness.program(daemon.argv[-1].name)
            daemon.start()
        if len(daemons_on(old, address)) == 1:
            old.place(old.replicator, address)

    assert old.settle()["table_id"] == before["table_id"]
    assert kept_locks(old) == locks
    time.sleep(LOAD_S)
    primary = old.wait_serving()
    assert file_format(primary) == 2
    primary.kill()
    harness.wait_until(lambda: old.grants(timeout_s=5), "a takeover")
    primary.start()
    old.settle()
    assert kept_locks(old) == locks and job.running
    print(f"{len(locks)} locks kept; {load.finish()}")
