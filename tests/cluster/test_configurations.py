"""The two ready configurations that the other tests do not load."""

import contextlib

import pytest

from site_under_test import PROFILE, Cluster


@pytest.mark.parametrize("count, tool", [(2, "pcs"), (3, "crm")])
def test_it_loads_and_fails_over(lab_works, count, tool):
    with contextlib.closing(Cluster(count)) as cluster:
        cluster.form(tool)
        cluster.admin("crm_verify", "--live-check")
        server, replica = cluster.server_node(), cluster.replica_node()
        before = cluster.status()["epoch"]
        with cluster.checked_load():
            cluster.signal(server, "enqserver", "KILL")
            cluster.wait_serving(before)
        cluster.wait_healthy()
        assert cluster.server_node() == (replica if count == 2 else server)
        # crmsh 5 can wait only for a Pacemaker that systemd has started.
        move = ("pcs resource move enq-group" if tool == "pcs" else
                "crm --force resource move enq-group && crm_resource --wait")
        cluster.admin("crm_resource", "--cleanup")
        cluster.wait_healthy()
        server = cluster.server_node()
        cluster.admin("enqctl", f"pf={PROFILE}", "drill", "--rate", "1000", "--fault", move)
        cluster.wait_healthy()
        assert cluster.server_node() != server
        cluster.assert_nothing_lost()
