"""libenq as C programs see it."""

import os
import re

import pytest

import harness

LIBRARY = harness.program("proto/libenq/libenq.so")


def test_the_c_interface_against_a_pair(cluster):
    cluster.start_pair()
    harness.run([harness.program("tests/unit/client/live_test"), "--jobs", "1"],
                env={**os.environ, "ENQ_TEST_HOSTS": cluster.host_list})


def test_the_c_example(cluster):
    cluster.start_store()
    output = harness.run([harness.program("tests/unit/client/order_example"), cluster.host_list])
    assert "the update released 1 lock" in output.stdout
    assert cluster.locks() == []


def test_a_program_built_with_the_first_releases_header_runs(cluster):
    cluster.start_store()
    harness.run([harness.program("tests/unit/client/released_program"), cluster.host_list])


def test_it_exports_exactly_what_the_header_declares():
    header = re.sub(r"//.*", "", (harness.ROOT / "proto/libenq/enq.h").read_text())
    exported = harness.run(["nm", "-D", "--defined-only", "-j", LIBRARY]).stdout.split()
    assert set(exported) == set(re.findall(r"\b(enq_\w+)\(", header))


def test_it_has_a_soname_and_needs_no_event_library():
    dynamic = harness.run(["readelf", "-d", LIBRARY]).stdout
    assert "[libenq.so.0]" in dynamic and "libuv" not in dynamic


@pytest.mark.parametrize("first_user", ["libenq", "program"])
def test_a_program_may_return_from_main_during_a_tls_handshake(cluster, first_user):
    cluster.use_hosts(1)
    folder = cluster.folder / "setup"
    cluster.ctl("setup", "--dir", folder, cluster.host_list)
    cluster.ctl_arguments = [f"enq/tls/dir={folder}/operators/admin"]
    cluster.start_store({"enq/tls/dir": folder / "hosts" / cluster.host_list})
    for pause_us in range(9000, 14000, 200):
        harness.run([harness.program("tests/unit/client/exiting_program"), cluster.host_list,
                     first_user, pause_us], cwd=folder / "clients/app")
