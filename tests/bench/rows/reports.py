"""Heavy work for operators and replicas, which reads the whole table."""

import rig
from rig import bulk_client as bulk, harness
from rows import to_nowhere
from rows.heavy import Scene, heavy_row


@heavy_row(40)
def why(scene):
    scene.measure("`why` with a leading wildcard",
                  lambda: scene.ctl("why", bulk.NAME, "@" * 39 + "X", "--generic"))


@heavy_row(40)
def top(scene):
    scene.measure("`top`, with an owner for each lock", lambda: scene.ctl("top"))


@heavy_row(40)
def verify(scene):
    scene.measure("`verify`", lambda: scene.ctl("verify"))


@heavy_row(40)
def list_all(scene):
    scene.measure("`list`", lambda: to_nowhere(scene.cluster, "list"))


@heavy_row(40)
def snapshot(scene):
    def fill_spare():
        scene.cluster.replicator()
        harness.wait_until(lambda: [each["phase"] for each in scene.cluster.status()["replicators"]]
                           == ["in_sync"] * 2, "the spare", rig.LONG_S)

    scene.measure("A spare gets a snapshot", fill_spare)
    scene.cluster.replicators[-1].kill()


@heavy_row(None)
def overflow(scene):
    """Needs a cluster of its own, whose table is full soon after the wanted number of rows."""
    with rig.pair() as cluster:
        sample = 10_000
        Scene(cluster, sample).fill(20)
        bytes_each = cluster.json("stats")["bytes"]["now"] / sample
    table_kb = int(1.03 * scene.size * bytes_each / 1024)
    with rig.pair({**rig.ROOMY, "enque/table_size": table_kb}) as cluster:
        tight = Scene(cluster, scene.size)
        tight.measure("The table grows from empty", lambda: tight.fill(20))
        tight.measure("The first overflow, with an owner for each lock",
                      lambda: tight.fill(20, expect=4))
        assert cluster.json("top")["overflows"], "no overflow was recorded"
