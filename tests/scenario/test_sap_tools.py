"""ensmon and enqt."""

import harness


def tool(cluster, name, *arguments, **options):
    profile = cluster.folder / "ASCS00"
    profile.write_text(f"SAPSYSTEM = 00\nenque/serverhost = {cluster.host_list}\n")
    return harness.run([harness.program(name), f"pf={profile}", *arguments],
                       env=cluster.environment, **options).stdout


def test_ensmon_exits_with_0_only_when_healthy(cluster):
    tool(cluster, "ensmon", "1", expect=3)
    primary, _, replicator = cluster.start_pair()
    assert "serves" in tool(cluster, "ensmon", "1")
    assert "in sync" in tool(cluster, "ensmon", "2")
    harness.run([harness.program("ensmon"), "-H", primary.address, "-I", "00", "2"])
    harness.run([harness.program("ensmon"), "-H", primary.address, "-I", "01", "2"], expect=3)
    replicator.freeze()
    for check in "12":
        assert "NOT OK" in tool(cluster, "ensmon", "--timeout", "1", check, expect=1)
    replicator.thaw()


def test_ensmon_takes_a_store_for_replication(cluster):
    cluster.start_store()
    assert "store" in tool(cluster, "ensmon", "2")


def test_help_and_bad_usage(cluster):
    for name in "ensmon", "enqt":
        assert f"Usage: {name}" in tool(cluster, name, "-help")
        for arguments in [], ["3"], ["11"], ["11", "x"], ["20", "1", "1"]:
            tool(cluster, name, *arguments, expect=2)


def test_the_usual_failover_test_with_enqt(cluster):
    primary, standby, replicator = cluster.start_pair()
    own = f"enq/state_dir={replicator.state_dir}"
    tool(cluster, "enqt", "11", "2500")
    assert tool(cluster, "enqt", own, "20", "0.01", "1", "2") == "Locks in the replica: 2500\n" * 2
    harness.wait_until(lambda: "2500" in tool(cluster, "enqt", "20", "1", "1", "1"))
    table_id = tool(cluster, "enqt", "97")
    assert cluster.status()["table_id"] in table_id
    primary.kill()
    assert cluster.wait_serving() is standby
    assert tool(cluster, "enqt", "97") == table_id and "2,500" in tool(cluster, "enqt", "31")
    assert "released 2000" in tool(cluster, "enqt", "12", "2000")
    assert "released 500" in tool(cluster, "enqt", "12", "2500")
    assert cluster.locks() == []


def test_the_replicas_count_is_never_a_false_zero(cluster):
    primary, standby, replicator = cluster.start_pair()
    tool(cluster, "enqt", "11", "100")
    watcher = cluster.background("enqt", [
        harness.program("enqt"), "-H", cluster.host_list, f"enq/state_dir={replicator.state_dir}",
        "20", "0.01", "1", "100000"])
    watcher.wait_for_log(": 100")
    replicator.kill()
    watcher.wait_for_log("unavailable")
    replicator.start()
    watcher.wait_for_log("unavailable\n.*: 100\n")
    primary.kill()
    assert cluster.wait_serving() is standby
    watcher.kill()
    assert {line.split()[-1] for line in watcher.log().splitlines()} == {"100", "unavailable"}
