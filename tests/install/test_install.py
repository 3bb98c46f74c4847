"""Follows docs/install.md word for word, as a new user would."""

import contextlib
import re

import pytest

from hosts import ROOT, Hosts, wait_until, why_no_lab

AS_NOBODY = "setpriv --reuid nobody --regid nogroup --clear-groups env HOME=/nonexistent"
CTL = "enqctl pf=/etc/enq/enq.pfl"

# The hosts run no sshd, so these stand in: a command for n2 goes to a shell that waits there.
SSH = r"""#!/bin/sh
shift; rm -f "$LAB_DIR/status"; echo "$*" >"$LAB_DIR/ssh"
until [ -s "$LAB_DIR/status" ]; do sleep 0.05; done; exit "$(cat "$LAB_DIR/status")"
"""
SSHD = r"""
cd; while line=$(cat "$LAB_DIR/ssh"); do sh -c "$line"; echo $? >"$LAB_DIR/status"; done
"""
SCP = r"""#!/bin/sh -e
copy=$(mktemp -d -p "$LAB_DIR"); cp -r "$2" "$copy"; to=${3#*:}; ssh n2 cp -r "$copy/*" "${to:-.}"
"""

PROGRAM = r"""
#include <enq.h>
#include <stdio.h>
int main(void) { return puts(enq_version()) < 0; }
"""


class Reader(Hosts):
    def type(self, node, script):
        return self.shell(node, f"cd; {script}", timeout=1200).stdout

    def follow(self, heading):
        """Runs the commands of each section whose heading matches, and returns their output."""
        output = ""
        for section in (ROOT / "docs/install.md").read_text().split("\n## "):
            if re.match(heading, section):
                for where, script in re.findall(r"```sh\n# on (.*?)\n(.*?)```", section, re.S):
                    for node in where.split(" and "):
                        output += self.type(node, script.replace("URL", f"file://{ROOT}"))
        assert output
        return output

    def check_an_unprivileged_drill_and_a_c_program(self):
        self.type("n1", f"rm -r enq; cd /; {AS_NOBODY} enqctl drill --local")
        version = self.type("n1", f"echo '{PROGRAM}' >program.c;"
                                  "cc program.c $(pkg-config --cflags --libs enq); ./a.out")
        assert version == self.type("n1", "pkg-config --modversion enq")


@pytest.fixture
def reader():
    if reason := why_no_lab():
        pytest.skip(reason)
    with contextlib.closing(Reader(2, LAB_SYSTEMD="1", HOME="/var/home")) as made:
        for node in made.nodes:
            # A container image may forbid packages to stop services.
            made.shell(node, "mkdir /var/home; rm -f /usr/sbin/policy-rc.d")
        for name, script in ("ssh", SSH), ("scp", SCP):
            made.shell("n1", f"cat >/usr/local/bin/{name}; chmod +x /usr/local/bin/{name}",
                       input=script)
        made.on("n2", "mkfifo", made.folder / "lab/ssh")
        made.background("n2", "sh", "-c", SSHD)
        yield made


def test_from_packages_to_a_passed_drill(reader):
    assert "4711" in reader.follow(r"\d\.")
    assert reader.type("n1", "lintian --fail-on error,warning packages/*.changes") == ""
    check_the_units(reader)
    check_a_rolling_upgrade(reader)

    reader.type("n1", "apt-get install -y ./packages/*.deb")
    reader.check_an_unprivileged_drill_and_a_c_program()
    reader.type("n1", f"{AS_NOBODY} /usr/bin/python3 -c 'import enq'")
    assert reader.type("n1", "crm_resource --list-agents ocf:enq").split() == [
        "enqreplicator", "enqserver"]
    reader.type("n1", "apt-get purge -y enq enq-pacemaker libenq0; test -d /var/lib/enq/server00")
    assert not reader.pid("n1", "enqserver")


def check_the_units(reader):
    assert reader.type("n2", "systemctl show --value -p NRestarts enqserver") == "1\n"
    facts = reader.type("n2", "cat /proc/$(pidof enqserver)/status")
    assert "Seccomp:\t2" in facts and "Uid:\t0" not in facts


def check_a_rolling_upgrade(reader):
    """The steps of docs/upgrade.md for systemd, under a drill. Installing restarts nothing."""
    pids = reader.type("n2", "pidof enqserver enqreplicator")
    for node in reader.nodes:
        reader.type(node, "dpkg -i packages/enq_*.deb")
        reader.type(node, "echo enque/table_size=1024000 >>/etc/enq/enq.pfl")
    assert reader.type("n2", "pidof enqserver enqreplicator") == pids
    safe = f"until {CTL} --json status | jq -e .failover_safe; do sleep 0.1; done"
    steps = ["systemctl restart enqreplicator", "ssh n2 systemctl restart enqreplicator",
             "ssh n2 systemctl restart enqserver", f"{CTL} switchover",
             "systemctl restart enqserver"]
    reader.type("n1", f"{CTL} drill --fault 'set -e; {f'; {safe}; '.join(steps)}'")
    wait_until(lambda: reader.type("n1", f"{CTL} --json stats | jq .bytes.max") == "1048576000\n",
               "the new table size")


def test_from_source(reader):
    reader.follow("From source")
    reader.check_an_unprivileged_drill_and_a_c_program()
    reader.follow(r"3\.")
    reader.type("n1", "chown -R enq: /etc/enq; systemctl start enqserver; systemctl stop enqserver")
