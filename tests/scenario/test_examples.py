"""The Python examples in proto/examples."""

import os
import subprocess
import sys

import pytest

import binding
import harness

binding.import_enq()
SCHEMAS = harness.ROOT / "proto"
JOB = [sys.executable, SCHEMAS / "examples/post_records.py"]


def test_the_raw_client_needs_only_the_schemas(cluster, tmp_path):
    cluster.start_pair()
    harness.run(["protoc", "-I", SCHEMAS, "--python_out", tmp_path, *SCHEMAS.glob("*.proto")])
    output = harness.run([sys.executable, SCHEMAS / "examples/raw_client.py", cluster.host_list],
                         env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert output.stdout.splitlines() == [
        "alice: OK",
        "the retry has the same token: True",
        "bob: FOREIGN_LOCK, held by alice with count 1",
        "bob after one unlock: OK",
    ]
    assert cluster.locks() == []


@pytest.mark.parametrize("workers", [1, 5])
def test_the_job_is_exact_though_the_server_is_killed(cluster, workers):
    primary, standby, _ = cluster.start_pair()
    command = [*JOB, "--hosts", cluster.host_list, "--workers", workers]
    with harness.spawn(command, stdout=subprocess.PIPE, text=True, env=binding.ENVIRONMENT) as job:
        assert job.stdout.readline() == "10% posted\n"
        primary.kill()
        summary = job.stdout.readlines()[-1]
    assert job.returncode == 0
    assert summary.startswith("60000 records") and summary.endswith(" 0 balances wrong\n")
    assert cluster.wait_serving() is standby
    counters = cluster.json("stats")["counters"]
    assert counters["enqueue_requests"] > 0, "the job ended before the kill"


def test_the_job_goes_wrong_without_locks():
    output = harness.run([*JOB, "--no-locks"], expect=1, env=binding.ENVIRONMENT).stdout
    assert output.endswith("balances wrong\n") and " 0 balances wrong" not in output
