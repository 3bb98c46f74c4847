"""Files that earlier versions wrote must keep opening.

A new format gets a folder of its own: ENQ_NEW_GOLDEN=format-3 pytest tests/scenario -k new_golden
"""

import json
import os
import pathlib
import shutil

import pytest

from harness import wait_until

GOLDEN = pathlib.Path(__file__).parent / "golden"
FORMATS = sorted(folder.name for folder in GOLDEN.glob("format-*"))
STORE = {"enq/replication": "store"}
FIELDS = ["name", "argument", "mode", "owner", "owner_count", "update_owner", "update_count",
          "user", "backup", "token"]


def contents(cluster):
    rows = [{field: row[field] for field in FIELDS} for row in cluster.locks()]
    return {"table_id": cluster.status()["table_id"],
            "locks": sorted(rows, key=lambda row: (row["token"], row["argument"]))}


def start_on(daemon, folder, without=None):
    shutil.copytree(folder, daemon.state_dir)
    daemon.state_dir.chmod(0o700)
    if without:
        (daemon.state_dir / without).unlink()
    daemon.start()


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("version", FORMATS)
def test_a_store_opens(cluster, version):
    cluster.use_hosts(1)
    start_on(cluster.server(STORE, start=False), GOLDEN / version / "store")
    cluster.wait_serving()
    assert contents(cluster) == expected(GOLDEN / version / "store")


@pytest.mark.parametrize("version", FORMATS)
def test_a_store_goes_on_in_the_latest_format(cluster, version):
    cluster.use_hosts(1)
    server = cluster.server(STORE, start=False)
    start_on(server, GOLDEN / version / "store")
    cluster.wait_serving()
    server.kill()
    header = (server.state_dir / "store").read_bytes()[:12]
    assert f"format-{int.from_bytes(header[8:], 'little')}" == FORMATS[-1]
    server.start()
    cluster.wait_serving()
    assert contents(cluster) == expected(GOLDEN / version / "store")


@pytest.mark.parametrize("version", FORMATS)
def test_a_backup_file_opens(cluster, version):
    cluster.use_hosts(1)
    start_on(cluster.server(STORE, start=False), GOLDEN / version / "store", without="store")
    wait_until(lambda: cluster.status().get("loss"), "a loss")
    cluster.ctl("recover", "--accept-loss")
    rows = expected(GOLDEN / version / "store")["locks"]
    # Detached locks joined the handed-over ones in format 2.
    kept = [row for row in rows if row["backup"] or version != "format-1"]
    assert contents(cluster)["locks"] == kept != []


@pytest.mark.parametrize("version", FORMATS)
def test_a_saved_copy_opens(cluster, version):
    cluster.use_hosts(1)
    pair = GOLDEN / version / "pair"
    start_on(cluster.server({"enq/hostname": "golden"}, start=False), pair / "server")
    start_on(cluster.replicator(start=False), pair / "replicator")
    cluster.wait_serving()
    assert contents(cluster) == expected(pair)


def make_every_kind_of_delta(cluster):
    def lock(*arguments, expect=0):
        return cluster.ctl("lock", *arguments, expect=expect)

    wait_until(lambda: lock("VBAK", "gone", "--owner", "a", expect=(0, 1)).returncode == 0)
    cluster.ctl("release", "--owner", "a")
    for mode in "SEXO":
        lock("VBAK", f"mode {mode}", "--owner", "a", "--mode", mode, "--user", "Jürgen")
    for scope in "2213":
        lock("MARA", "counted", "--owner", "b", "--update-owner", "c", "--scope", scope)
    lock("LIKP", "AB@@", "LIKP", "ü" * 150, "--generic", "--owner", "d")
    cluster.ctl("hand-over", "--update-owner", "d")
    cluster.ctl("bench", "--fill", "2000", "--owner", "greedy", expect=4)
    cluster.ctl("release", "--owner", "greedy")
    cluster.background("holder", cluster.ctl_command("run", "HELD", "1", "--", "sleep", "60"))
    wait_until(lambda: cluster.locks("--name", "HELD"))
    cluster.ctl("delete", "--name", "HELD", "--force", "--yes")
    wait_until(lambda: not cluster.processes[-1].running)


def keep(daemon, folder):
    assert daemon.stop() == 0
    shutil.copytree(daemon.state_dir, folder, ignore=shutil.ignore_patterns("*lock", "*.sock"))


if "ENQ_NEW_GOLDEN" in os.environ:
    @pytest.mark.parametrize("kind", ["store", "pair"])
    def test_new_golden(cluster, kind):
        folder = GOLDEN / os.environ["ENQ_NEW_GOLDEN"] / kind
        cluster.use_hosts(1)
        cluster.settings.update({"enque/table_size": 1024, "enq/quota_percent": 1,
                                 "enq/max_lease": "500ms", "enq/hostname": "golden"})
        if kind == "store":
            server = cluster.start_store()
            server.stop()
            (server.state_dir / "store").unlink()
            server.start()
            wait_until(lambda: cluster.status().get("loss"))
            cluster.ctl("recover", "--accept-loss")
            daemons = {folder: server}
        else:
            daemons = {folder / "server": cluster.server(),
                       folder / "replicator": cluster.replicator()}
        make_every_kind_of_delta(cluster)
        held = contents(cluster)
        for place, daemon in daemons.items():
            keep(daemon, place)
        (folder / "expected.json").write_text(json.dumps(held, indent=1) + "\n")
