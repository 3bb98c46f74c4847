"""Plays the runbook's entries on hosts, and docs/migration.md, with locks held and TLS."""

import contextlib

import binding
import harness
from etcd_members import Etcd
from site_of_hosts import Site, commands_of

enq = binding.import_enq()


@contextlib.contextmanager
def locks_held(site, *names):
    """A lock of each kind, and a client that knows only these hosts. Yields a check of them."""
    site.ctl("lock", "VBAK", "detached", "--owner", "ann")
    site.ctl("lock", "VBAK", "update", "--owner", "update")
    site.ctl("hand-over", "--update-owner", "update")
    table_id = site.cluster.status()["table_id"]
    with enq.Client(**site.client_options(*names)) as client:
        held = client.lock("VBAK", "session")
        rows, tokens = site.cluster.locks(), [held.token]

        def check():
            assert held.is_held()
            assert site.cluster.locks() == rows and len(rows) == 3
            assert site.cluster.status()["table_id"] == table_id
            with client.lock("VBAK", "next") as another:
                assert another.token > tokens[-1]
                tokens.append(another.token)

        yield check
        check()


def play(site, commands, host_count, settings=()):
    """`enqctl status` shows that many hosts, once they have settled."""
    for line in commands:
        if line == "enqctl status":
            site.settle(host_count)
        site.run(line, *(settings if line.startswith("enqctl setup") else ()))


def test_add_a_host_and_remove_it(cluster):
    site = Site(cluster, 2)
    with locks_held(site, "n1", "n2") as check:
        play(site, commands_of("runbook.md", "Add a host"), 3)
        site.serve_on("n3", 3)
        check()
        play(site, commands_of("runbook.md", "Remove a host"), 2)
        assert site.addresses["n3"] not in site.run("enqctl status")


def test_replace_a_host(cluster):
    site = Site(cluster, 2)
    site.serve_on("n1", 2)
    with locks_held(site, "n1", "n2"):
        for daemon in site.daemons[site.addresses["n2"]].values():
            daemon.kill()
        status, *rest = commands_of("runbook.md", "Replace a host")
        harness.wait_until(lambda: "replica is not connected" in site.run(status, expect=(0, 1)))
        play(site, rest, 2)
        site.server("n1").kill()
        assert cluster.wait_serving() is site.server("n3")


def test_what_to_back_up(cluster):
    site = Site(cluster, 1)
    site.ctl("lock", "VBAK", "4711", "--owner", "ann")
    pack, listing, *test = commands_of("runbook.md", "What to back up")
    site.run(pack)
    site.run(listing)
    assert '"VBAK","4711"' in (site.directory / "locks.csv").read_text()
    (site.directory / "enq-cluster").rename(site.directory / "lost")
    assert "4711" in [site.run(line) for line in test][-1]


def test_a_table_moves_from_a_store_to_a_pair_to_etcd_and_back(cluster):
    site = Site(cluster, 1)
    etcd = Etcd(cluster, cluster.hosts[:1])
    with locks_held(site, "n1") as check:
        play(site, commands_of("migration.md", "From a store to a pair"), 2)
        site.serve_on("n2", 2)
        check()

        site.serve_on("n1", 2)
        etcd.wait_healthy()
        play(site, commands_of("migration.md", "From a pair to etcd"), 2,
             [f"{key}={value}" for key, value in etcd.settings.items() if "/etcd/" in key])
        assert cluster.status()["table_id"] in etcd.record()
        site.serve_on("n2", 2)
        check()

        site.serve_on("n1", 2)
        play(site, commands_of("migration.md", "From etcd to a pair"), 2)
        etcd.kill()
        site.serve_on("n2", 2)
        check()

        site.serve_on("n1", 2)
        play(site, commands_of("migration.md", "From a pair to a store"), 1)
        site.server("n1").kill()
        site.server("n1").start()
        assert (site.server("n1").state_dir / "store").exists()


def test_a_move_that_is_called_off_or_cut_short_leaves_the_store(cluster):
    server = cluster.start_store()
    cluster.ctl("lock", "VBAK", "1", "--owner", "ann")
    rows = cluster.locks()
    assert "needs --pause-service" in cluster.ctl("migrate", expect=2).stderr
    cluster.ctl("migrate", "--pause-service")
    server.kill()
    server.settings["enq/replication"] = "tcp"
    assert server.start().wait() == 1 and "enqctl migrate" in server.log()
    server.settings["enq/replication"] = "store"
    server.start()
    cluster.ctl("migrate", "--pause-service")
    assert server.stop() == 0 and not (server.state_dir / "store").exists()
    server.start()
    assert cluster.locks() == rows and not (server.state_dir / "saved-copy").exists()


def test_a_parked_table_does_not_replace_another_store(cluster):
    primary, standby, _ = cluster.start_pair()
    cluster.ctl("migrate", "--pause-service")
    assert "parked" in cluster.ctl("status", expect=1).stdout
    store = primary.state_dir / "store"
    store.write_bytes(b"not ours")
    for server in primary, standby:
        server.settings["enq/replication"] = "store"
        server.restart()
        harness.wait_until(lambda: cluster.status(server)["servers"][0].get("loss"), "a refusal")
    assert store.read_bytes() == b"not ours"
    store.unlink()
    primary.restart()
    assert cluster.wait_serving() is primary
