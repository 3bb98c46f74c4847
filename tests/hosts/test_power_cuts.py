"""All hosts lose power at once, under load. Nobody runs a command to bring them back."""

import json
import os
import pathlib
import random
import statistics
import sys
import time

import pytest

import binding
import power
from conftest import use
from harness import wait_until

binding.import_enq()  # The load needs it.

CUTS = int(os.environ.get("ENQ_HOSTS_POWER_CUTS", "2"))
SEED = int(os.environ.get("ENQ_HOSTS_SEED", "1"))


@pytest.fixture(params=[power.PairWithDisks, power.EtcdWithDisks], ids=["pair", "etcd"])
def lab(namespaces, request, tmp_path):
    if reason := power.why_unavailable():
        pytest.skip(reason)
    yield from use(request, request.param(tmp_path))


def await_audit(load, cut):
    """Returns the counts so far, once every client has checked its locks after that cut."""
    def reports():
        assert load.running, load.log()[-2000:]
        return load.log().splitlines()[cut:]

    line = wait_until(reports, "the clients to be served again")[0]
    assert line.startswith("{"), line
    return json.loads(line)


def test_a_power_cut_loses_no_durable_lock_and_needs_no_operator(lab):
    dice = random.Random(SEED)
    cuts_file = lab.folder / "cuts"
    cuts_file.write_text("0")
    load = lab.background("load", [
        *lab.network.hub.enter, sys.executable, pathlib.Path(__file__).with_name("durable_load.py"),
        lab.host_list, lab.folder / "setup/operators/admin", cuts_file])
    await_audit(load, 0)
    outages_s, dropped = [], 0
    for cut in range(1, CUTS + 1):
        time.sleep(dice.uniform(0, 0.5))
        table_id = lab.status()["table_id"]
        dropped += lab.cut_power(dice.sample(lab.hosts, len(lab.hosts)))
        cuts_file.write_text(str(cut))
        start = time.monotonic()
        lab.repair(*(process for host in lab.residents.values() for process in host))
        counts = await_audit(load, cut)
        outages_s.append(time.monotonic() - start)
        assert lab.status()["table_id"] != table_id
    load.kill()
    assert dropped > 0 and counts["durable locks checked"] > 0
    print(f"{CUTS} power cuts; {counts}; every client was granted a lock "
          f"{statistics.median(outages_s):.1f} s after the start, at most {max(outages_s):.1f} s")
