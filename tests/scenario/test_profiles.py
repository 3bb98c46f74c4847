"""Profiles and KEY=VALUE, as the three programs read them."""

import json

import pytest

import harness

ASCS_PROFILE = """\
SAPSYSTEMNAME = TST
SAPSYSTEM = 08
DIR_EXECUTABLE = $(DIR_INSTANCE)/exe
Execute_00 = immediate touch {marker}
#-----------------------------------------------------------------------
enque/table_size = 64000
enque/server/threadcount = 2
enque/server/max_requests = 5000
enque/server/replication = true
"""


def settings_of(cluster, *arguments, **options):
    document = harness.run([harness.program("enqctl"), "--json", *arguments, "config"],
                           env=cluster.environment, **options).stdout
    return {each["key"]: each for each in json.loads(document)["settings"]}


def test_each_value_shows_its_origin_and_the_nearest_source_wins(cluster, tmp_path):
    (tmp_path / "DEFAULT.PFL").write_text("enq/lease = 1\nenq/max_lease = 5\nSAPSYSTEM = 01\n")
    (tmp_path / "p").write_text("\nenq/max_lease = 6\nSAPSYSTEM = 02\n")
    settings = settings_of(cluster, f"pf={tmp_path}/p", "SAPSYSTEM=03")
    seen = {key: (each["value"], each["file"], each["line"]) for key, each in settings.items()}
    assert seen["enq/lease"] == ("1", f"{tmp_path}/DEFAULT.PFL", 1)
    assert seen["enq/max_lease"] == ("6", f"{tmp_path}/p", 2)
    assert settings["SAPSYSTEM"]["source"] == "command line"
    assert (seen["enq/serverport"][0], settings["enq/serverport"]["source"]) == ("3203", "default")


def test_config_gives_single_values_and_suggests_keys(cluster, tmp_path):
    assert cluster.ctl("-I", "7", "config", "enq/serverport", "enq/lease").stdout == "3207\n30s\n"
    assert "did you mean enq/lease?" in cluster.ctl("config", "enq/leese", expect=2).stderr
    (tmp_path / "p").write_text("icm/invalid\nenq/serverprot = 3205\n")
    done = cluster.ctl(f"pf={tmp_path}/p", "config", expect=2)
    assert "enq/serverport" in done.stdout
    assert "line 1" in done.stderr and "line 2: enq/serverprot" in done.stderr
    assert "did you mean enq/serverport?" in done.stderr


@pytest.mark.parametrize("program", ["enqserver", "enqreplicator", "enqctl"])
def test_a_bad_setting_exits_2_and_names_the_key(cluster, tmp_path, program):
    command = [harness.program(program), *(["status"] if program == "enqctl" else []),
               f"enq/listen={cluster.hosts[0]}", f"enq/serverhost={cluster.hosts[0]}"]
    for argument, named in [("enque/table_size=big", "enque/table_size"),
                            ("enq/serverport=70000", "enq/serverport"),
                            ("enq/nonsense=1", "enq/nonsense"),
                            (f"pf={tmp_path}/absent", "absent"),
                            (f"pf={tmp_path}", "directory"),
                            ("pf=/dev/zero", "larger than")]:
        assert named in harness.run([*command, argument], expect=2, env=cluster.environment).stderr
    assert not (tmp_path / "xdg").exists()


def test_a_pair_runs_from_profiles_in_saps_style(cluster, tmp_path):
    host, marker = cluster.hosts[0], tmp_path / "executed"
    (tmp_path / "DEFAULT.PFL").write_text(
        f"enque/serverhost = {host}\nenque/serverinst = 08\nenq/listen = {host}\n= odd\n")
    (tmp_path / "ASCS08").write_text(ASCS_PROFILE.format(marker=marker), newline="\r\n")
    (tmp_path / "ERS18").write_text("SAPSYSTEM = 18\n")
    server = cluster.background("server", [harness.program("enqserver"), f"pf={tmp_path}/ASCS08"])
    cluster.background("replicator", [harness.program("enqreplicator"), f"pf={tmp_path}/ERS18"])
    harness.run([harness.program("enqctl"), f"pf={tmp_path}/ASCS08", "--timeout", "30", "lock", "T",
                 "1", "--owner", "a"])
    server.wait_for_log("DEFAULT.PFL, line 4")
    server.wait_for_log("port 3308 for replicators")
    assert not marker.exists()


def test_the_manual_lists_every_setting(cluster):
    manual = (harness.ROOT / "docs/configuration.md").read_text()
    assert [key for key in settings_of(cluster) if f"`{key}`" not in manual] == []


ENSA2_DEFAULTS = """\
enq/enable = TRUE
enq/serverhost = {host}
enq/serverinst = 00
enq/replicatorhost = ers-virtual
enq/replicatorinst = 10
enq/client/max_async_requests = 0
enque/process_location = REMOTESA
"""
ENSA2_INSTANCE = """\
SAPSYSTEM = 00
_ENQ = enq.sap$(SAPSYSTEMNAME)_$(INSTANCE_NAME)
Start_Program_01 = local $(_ENQ) pf=$(_PF)
enq/server/replication/enable = TRUE
"""


def ensa2_command(cluster, more=""):
    host = cluster.hosts[0]
    (cluster.folder / "DEFAULT.PFL").write_text(ENSA2_DEFAULTS.format(host=host))
    (cluster.folder / "ASCS00").write_text(ENSA2_INSTANCE + more)
    return [harness.program("enqserver"), f"pf={cluster.folder}/ASCS00", f"enq/listen={host}"]


@pytest.mark.parametrize("more", [
    "", "enque/server/replication = true\nenque/serverinst = 00\n",
    "enq/server/schema_0 = NAME=DEFAULT,MAX_LOCKS=500000\nenque/table_size = 1GB\n"])
def test_an_ensa2_profile_starts_in_silence(cluster, more):
    server = cluster.background("server", ensa2_command(cluster, more))
    server.wait_for_log("for replicators")
    assert "line" not in server.log()


@pytest.mark.parametrize("line, cause", [
    ("enq/enable = FALSE", "expected TRUE"),
    ("enq/server/schema_0 = NAME=DEFAULT,MAX_LOCKS=500000", "set enque/table_size"),
    ("enque/server/replication = false", "would override enq/server/replication/enable"),
    ("enque/serverhost = former", "would override enq/serverhost"),
    ("enq/server/replication/enabel = FALSE", "did you mean"),
    ("enq/serverport = sapdp00", "a whole number"),
    ("enque/table_size = 1073741824", "KB if no unit"),
])
def test_a_line_that_would_mean_something_else_than_to_sap_is_refused(cluster, line, cause):
    done = harness.run(ensa2_command(cluster, line), expect=2, env=cluster.environment)
    assert "ASCS00, line 5" in done.stderr and cause in done.stderr
