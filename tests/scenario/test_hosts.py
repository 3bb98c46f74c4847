"""A cluster's identity and hosts: what clients learn, and what enqctl setup changes."""

import json
import shutil

import pytest

import binding
import harness
from binding import Relay
from harness import wait_until

enq = binding.import_enq()


def set_up(cluster, *arguments, **options):
    argv = [harness.program("enqctl"), "setup", "--dir", cluster.folder / "setup", *arguments]
    return harness.run(argv, **options)


def profile(cluster, folder):
    return (cluster.folder / "setup" / folder / "DEFAULT.PFL").read_text()


@pytest.mark.parametrize("arguments", [["enq/serverhost=n1,n3"], ["--remove", "N2"]])
def test_one_command_removes_a_host(cluster, arguments):
    set_up(cluster, "n1", "n2", "n3")
    outcome = json.loads(set_up(cluster, "--json", *arguments).stdout)
    assert (outcome["removed"], outcome["issued"]) == (["n2"], [])
    set_up(cluster, "--renew")
    for folder in "hosts/n1", "hosts/n3", "clients/app", "operators/admin":
        assert "enq/serverhost = n1,n3\n" in profile(cluster, folder)
    assert not (cluster.folder / "setup/hosts/n2").exists()
    assert (cluster.folder / "setup/removed/n2/enq.pfl").exists()


def test_a_host_that_is_replaced_under_its_own_name_gets_a_new_key(cluster):
    set_up(cluster, "n1", "n2")
    key = cluster.folder / "setup/hosts/n2/key.pem"
    old = key.read_text()
    set_up(cluster, "--remove", "n2", "n2")
    assert key.read_text() != old
    assert "enq/serverhost = n1,n2\n" in profile(cluster, "hosts/n1")


def test_a_removal_that_makes_no_sense_changes_nothing(cluster):
    set_up(cluster, "n1", "n2")
    before = profile(cluster, "authority")
    assert "n4 is not one of" in set_up(cluster, "--remove", "n4", expect=2).stderr
    assert "at least one host" in set_up(cluster, "--remove", "n1,n2", expect=2).stderr
    assert profile(cluster, "authority") == before


def test_the_old_profile_of_a_host_changes_nothing(cluster):
    set_up(cluster, "n1", "n2")
    shutil.copytree(cluster.folder / "setup/hosts/n1", cluster.folder / "etc")
    set_up(cluster, "--remove", "n2", "n3")
    before = profile(cluster, "authority")
    set_up(cluster, f"pf={cluster.folder}/etc/enq.pfl", "--client", "billing")
    assert profile(cluster, "authority") == before


def test_one_host_serves_on_the_store(cluster):
    cluster.use_hosts(1)
    set_up(cluster, cluster.host_list)
    cluster.ctl_arguments = [f"pf={cluster.folder}/setup/operators/admin/enq.pfl"]
    server = cluster.server({"pf": cluster.folder / "setup/hosts" / cluster.hosts[0] / "enq.pfl",
                             "enq/serverhost": None, "enq/replication": None})
    cluster.wait_serving()
    cluster.ctl("lock", "VBAK", "1", "--owner", "ann")
    assert (server.state_dir / "store").exists()


@pytest.mark.parametrize("arguments, replication", [
    (["n2"], "tcp"), (["enq/arbiter=cib"], "tcp"), (["n2", "enq/store=/mnt/store"], "store"),
    (["--client", "billing"], "store")])
def test_a_second_host_never_gets_a_store_of_its_own(cluster, arguments, replication):
    set_up(cluster, "n1")
    assert ("enqctl migrate" in set_up(cluster, *arguments).stdout) == (replication == "tcp")
    assert f"enq/replication = {replication}\n" in profile(cluster, "hosts/n1")


def test_a_running_client_follows_the_table_to_a_host_that_only_the_replica_lists(cluster):
    primary, standby, replicator = cluster.start_pair()
    with enq.Client(cluster.host_list) as client:
        held = client.lock("VBAK", "1")
        standby.stop()
        cluster.use_hosts(3)
        added = cluster.server()
        replicator.settings["enq/serverhost"] = cluster.host_list
        replicator.restart()
        cluster.wait_serving(standbys=1)
        primary.kill()
        assert cluster.wait_serving() is added
        assert held.is_held()


def test_a_new_client_that_knows_only_a_standby_finds_the_primary(cluster):
    _, standby, _ = cluster.start_pair()
    cluster.ctl("lock", "VBAK", "1", "--owner", "ann", host=standby)


def test_learned_hosts_that_cannot_be_reached_do_no_harm(cluster):
    server = cluster.server({"enq/serverhost": None})
    cluster.use_hosts(1)
    replicator = cluster.replicator()
    cluster.wait_serving()
    with enq.Client(server.address) as client:
        held = client.lock("VBAK", "1")
        replicator.settings["enq/serverhost"] = f"{cluster.address(9)},{server.address}:1"
        replicator.restart()
        assert held.is_held()
        server.restart()
        assert held.is_held()


def test_two_addresses_of_a_slow_server_do_not_take_the_session_from_each_other(cluster):
    primary, _, replicator = cluster.start_pair({"enq/failover_timeout": "5s"})
    with Relay(cluster, primary) as relay, enq.Client(relay.address, timeout=0.8) as client:
        held = client.lock("VBAK", "1")
        replicator.freeze()
        with pytest.raises(enq.OutcomeUnknown, match="serves this session on another connection"):
            client.lock("VBAK", "2")
        replicator.thaw()
        assert held.is_held()


def test_a_client_stays_with_its_cluster_and_names_the_stranger(cluster):
    own, stranger = (cluster.server({"enq/replication": "store", "enq/serverhost": None},
                                    start=start) for start in (True, False))
    cluster.wait_serving()
    with enq.Client(cluster.host_list, timeout=1) as client:
        held = client.lock("VBAK", "1")
        stranger.start()
        wait_until(lambda: cluster.status(stranger)["serving"])
        own.freeze()
        with pytest.raises(enq.OutcomeUnknown, match=f"{stranger.address}.* another cluster"):
            client.lock("VBAK", "1")
        own.thaw()
        assert held.is_held()
    assert cluster.json("list", host=stranger)["locks"] == []
    assert "correct the list of hosts" in cluster.ctl("status").stderr
    assert "correct the list of hosts" in cluster.ctl("doctor", expect=1).stdout
    assert "correct the list of hosts" in cluster.ctl("migrate", "--pause-service", expect=1).stderr


def test_a_client_loses_its_session_when_its_whole_cluster_is_built_anew(cluster):
    server = cluster.start_store()
    with enq.Client(cluster.host_list) as client:
        held = client.lock("VBAK", "1")
        server.kill()
        shutil.rmtree(server.state_dir)
        server.start()
        with pytest.raises(enq.SessionLost):
            client.ping()
        with pytest.raises(enq.SessionLost):
            held.unlock()
        client.lock("VBAK", "1").unlock()


def test_the_identity_outlasts_an_accepted_loss(cluster):
    primary, standby, replicator = cluster.start_pair({"enq/max_lease": "1s"})
    before = cluster.status()["table_id"]
    for daemon in standby, primary, replicator:
        daemon.kill()
    shutil.rmtree(replicator.state_dir)
    for daemon in standby, primary, replicator:
        daemon.start()
    recover = ["recover", "--accept-loss"]
    wait_until(lambda: "add --old-is-dead" in cluster.ctl(*recover, expect=(1, 3)).stderr)
    wait_until(lambda: cluster.ctl(*recover, "--old-is-dead", expect=None).returncode == 0)
    after = cluster.status()["table_id"]
    assert after != before and after[:8] == before[:8]
