"""The resource agents, the plain script and the units, on a host with no cluster software."""

import time

import pytest

from hosts import wait_until
from site_under_test import PROFILE

both = pytest.mark.parametrize("program", ["enqserver", "enqreplicator"])
pytestmark = pytest.mark.short


def agent(site, program, action, *variables):
    return site.on("n1", "env", *variables, f"/usr/lib/ocf/resource.d/enq/{program}", action,
                   expect=None).returncode


def service(site, program, action, *profile):
    return site.on("n1", "enq-service", program.removeprefix("enq"), action, *profile,
                   expect=None).returncode


def pid_file(program):
    return f"/run/enq/{program}-etc-enq-enq.pfl.pid"


RECURRING = "OCF_RESKEY_CRM_meta_interval=2000"
IMPATIENT = "OCF_RESKEY_patience=1"


@both
def test_a_probe_of_an_idle_node_changes_nothing(site, program):
    def files():
        return site.on("n1", "find", "/run", "/var/lib/enq", "/var/log", "/etc/enq", "/dev/shm",
                       "-printf", "%p %s %C@\n").stdout

    before = files()
    assert agent(site, program, "monitor") == 7
    assert service(site, program, "status") == 3
    assert files() == before and not site.pid("n1", program)


@both
def test_ocf_tester(site, program):
    tester = site.on("n1", "ocf-tester", "-n", program, f"/usr/lib/ocf/resource.d/enq/{program}")
    assert "passed all tests" in tester.stdout


@both
def test_a_missing_binary(site, program):
    binary = f"{site.prefix}/bin/{program}"
    site.on("n1", "mv", binary, f"{binary}.away")
    codes = [agent(site, program, action) for action in ("monitor", "start", "stop")]
    codes += [service(site, program, action) for action in ("status", "start", "stop")]
    site.on("n1", "mv", f"{binary}.away", binary)
    assert codes == [7, 5, 0, 3, 5, 0]


@pytest.mark.parametrize("content", ["$(pidof sleep)", "-1", "\\0\\377 rubbish"])
def test_a_pid_file_is_never_trusted(site, content):
    site.shell("n1", f"""
        setsid -f setpriv --reuid enq sleep 60 >/dev/null 2>&1
        until pidof -q sleep; do :; done
        mkdir -p /run/enq; printf -- "{content}" >{pid_file("enqserver")}""")
    assert [agent(site, "enqserver", action) for action in ("monitor", "stop")] == [7, 0]
    site.signal("n1", "sleep", "TERM")  # Fails unless it still lives.


def test_a_daemon_is_found_without_its_pid_file(site):
    assert agent(site, "enqserver", "start") == 0
    pid = site.pid("n1", "enqserver")
    assert site.on("n1", "ps", "-o", "user=", "-p", pid).stdout.strip() == "enq"
    site.shell("n1", f"echo 1 >{pid_file('enqserver')}")
    assert [agent(site, "enqserver", action) for action in ("monitor", "start")] == [0, 0]
    assert site.pid("n1", "enqserver") == pid
    assert agent(site, "enqserver", "stop") == 0 and not site.pid("n1", "enqserver")


@both
def test_a_daemon_is_watched_and_stopped_while_its_user_cannot_be_looked_up(site, program):
    assert agent(site, program, "start") == 0
    site.shell("n1", "cp /etc/passwd /etc/passwd.kept; sed -i /^enq:/d /etc/passwd")
    codes = [agent(site, program, action, RECURRING)
             for action in ("monitor", "stop", "monitor", "start")]
    site.on("n1", "mv", "/etc/passwd.kept", "/etc/passwd")
    assert codes == [0, 0, 7, 5] and not site.pid("n1", program)


def test_a_crash_differs_from_a_stop(site):
    assert service(site, "enqreplicator", "start") == 0
    assert service(site, "enqreplicator", "status") == 0
    site.signal("n1", "enqreplicator", "KILL")
    wait_until(lambda: not site.pid("n1", "enqreplicator"), "the exit")
    assert service(site, "enqreplicator", "status") == 1
    assert agent(site, "enqreplicator", "monitor", RECURRING) == 1
    assert service(site, "enqreplicator", "stop") == 0
    assert agent(site, "enqreplicator", "monitor", RECURRING) == 7


def test_stop_finishes_on_a_hung_daemon(site):
    """A tracer holds the daemon, so that neither SIGCONT nor SIGTERM gets it going."""
    assert agent(site, "enqserver", "start") == 0
    tracer = site.background("n1", "python3", "-c", """if True:
        import ctypes, os, sys
        PTRACE_ATTACH = 16
        assert ctypes.CDLL(None).ptrace(PTRACE_ATTACH, int(sys.argv[1]), 0, 0) == 0
        os.wait()
        print(flush=True)
        while os.WIFSTOPPED(os.wait()[1]): pass""", site.pid("n1", "enqserver"))
    tracer.stdout.readline()
    assert agent(site, "enqserver", "monitor", RECURRING, IMPATIENT) == 1
    began = time.monotonic()
    assert agent(site, "enqserver", "stop", "OCF_RESKEY_CRM_meta_timeout=3000") == 0
    assert 1 <= time.monotonic() - began and not site.pid("n1", "enqserver")
    tracer.communicate()


def test_the_deep_monitor_takes_a_real_lock(site):
    """On a store, which serves with no cluster around it."""
    site.configure("n2", "enq/arbiter", "none")
    site.configure("n2", "enq/replication", "store")
    site.configure("n2", "enq/serverhost", "n2")
    script = f"""
        requests() {{ enqctl pf={PROFILE} --json stats | jq .counters.enqueue_requests; }}
        agent=/usr/lib/ocf/resource.d/enq/enqserver
        $agent start
        $agent monitor; requests
        OCF_CHECK_LEVEL=10 $agent monitor; requests
        enqctl pf={PROFILE} --json status | jq .locks
        $agent stop"""
    assert site.shell("n2", script).stdout.split() == ["0", "1", "0"]


@pytest.mark.parametrize("line, complaint", [("enq/arbiter = none", "enq/arbiter = cib"),
                                             ("enq/lease = soon", "enq/lease")])
def test_a_bad_profile_is_a_fault_of_this_node(site, line, complaint):
    site.shell("n1", f"(cat {PROFILE}; echo {line}) >/etc/enq/bad.pfl")
    start = site.on("n1", "env", "OCF_RESKEY_profile=/etc/enq/bad.pfl",
                    "/usr/lib/ocf/resource.d/enq/enqserver", "start", expect=2)
    assert "ocf-exit-reason:" in start.stderr and complaint in start.stderr


@both
def test_the_unit_is_valid_and_hardened(site, program):
    verify = site.on("n1", "systemd-analyze", "verify", "--man=no", f"{program}.service")
    assert program not in verify.stdout + verify.stderr
    site.on("n1", "systemd-analyze", "security", "--offline=true", "--threshold=20",
            f"{site.prefix}/lib/systemd/system/{program}.service")
