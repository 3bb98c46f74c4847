"""Both copies are on one host, which is then out of reach. The other has a standby and a spare."""

import pytest

from harness import wait_until

RECOVER = ["recover", "--accept-loss", "--old-is-dead"]


def arguments(cluster, *options):
    return sorted(row["argument"] for row in cluster.locks(*options))


@pytest.fixture
def hosts(cluster):
    """The daemons of the host with both copies, then those of the other."""
    primary, standby, replica = cluster.start_pair({"enq/max_lease": "1s"})
    cluster.ctl("lock", "VBAK", "1", "--owner", "job")
    spare = cluster.replicator()
    spare.wait_for_log("the copy is whole")
    return (replica, primary), (spare, standby)


def test_recover_refuses_while_a_host_that_it_was_not_told_of_may_serve(cluster, hosts):
    (replica, primary), (_, standby) = hosts
    replica.freeze()
    primary.freeze()

    def refusal():
        return cluster.ctl("--timeout", "2", *RECOVER, host=standby, expect=(1, 3)).stderr

    wait_until(lambda: f"power its host off and then add --vouch-for {primary.address}"
               in refusal(), "the refusal")
    primary.thaw()
    replica.thaw()
    cluster.wait_serving()
    assert arguments(cluster) == ["1"]


def test_the_backup_file_of_a_host_that_was_given_up_is_kept(cluster, hosts):
    (replica, primary), (spare, standby) = hosts
    table_id = cluster.status()["table_id"]
    spare.stop()
    cluster.ctl("lock", "VBAK", "2", "--owner", "job")
    replica.kill()
    primary.kill()
    spare.start()
    wait_until(lambda: cluster.status()["replicators"], "the spare")
    slip = cluster.ctl(*RECOVER, "--vouch-for", cluster.address(9), expect=2)
    assert "not one of the server hosts" in slip.stderr
    wait_until(lambda: cluster.ctl(*RECOVER, "--vouch-for", f"{primary.address}:3200", host=standby,
                                   expect=(0, 1)).returncode == 0, "the recovery")
    assert arguments(cluster) == ["1"]

    primary.start()
    replica.start().wait_for_log("is kept as")
    assert cluster.wait_serving(standbys=1) is standby
    kept = replica.state_dir / f"backup.{table_id}"
    assert arguments(cluster, "--file", kept) == ["1", "2"]
    assert arguments(cluster, "--file", kept, "VBAK", "2") == ["2"]
    for path, cause in (kept.with_name("absent"), "No such file"), (replica.log_path, "replicator"):
        assert cause in cluster.ctl("list", "--file", path, expect=2).stderr


def test_a_host_with_a_new_state_directory_must_be_vouched_for(cluster, hosts):
    (replica, primary), (spare, standby) = hosts
    cluster.ctl("replica", "adopt")
    spare.kill()
    standby.kill()
    (standby.state_dir / "record").unlink()
    standby.start()
    wait_until(lambda: cluster.status(standby).get("epoch"), "the record from the old replica")
    adopt = ["replica", "adopt", "--old-is-dead"]
    assert "new state directory" in cluster.ctl(*adopt, expect=1).stderr
    cluster.ctl(*adopt, "--vouch-for", standby.address)
    assert arguments(cluster) == ["1"]
