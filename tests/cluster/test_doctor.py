"""What doctor says of a cluster in which only one node runs a server."""

import json

import pytest

from hosts import wait_until
from site_under_test import PROFILE


def troubles(cluster):
    """Asks every node, not the floating address."""
    done = cluster.on("hub", "enqctl", f"pf={PROFILE}", "--json", "doctor", expect=None)
    found = {each["check"]: each["message"] for each in json.loads(done.stdout)["checks"]
             if each["state"] != "ok"}
    assert done.returncode == (1 if found else 0)
    return found


@pytest.mark.short
def test_a_node_that_runs_no_server_is_healthy(cluster):
    assert troubles(cluster) == {}
    cluster.ctl("doctor")
    assert cluster.status()["host_loss"] == "survived"


def test_a_node_that_takes_no_part_is_not(cluster):
    absent = cluster.other_nodes(cluster.server_node())[0]
    cluster.standby(absent)
    cluster.wait_healthy(cluster.other_nodes(absent))
    found = troubles(cluster)
    assert set(found) == {"server", "placement" if len(cluster.nodes) == 2 else "host_loss"}
    assert f"of {len(cluster.nodes)} nodes" in found["server"] and absent not in found["server"]
    cluster.standby(absent, on=False)
    wait_until(lambda: not troubles(cluster), "the doctor's all-clear")
