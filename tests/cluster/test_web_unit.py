"""The unit enq-web under a real systemd, set up as docs/monitoring.md says."""

import contextlib
import re

from hosts import ROOT, wait_until
from site_under_test import Site

GET = "/usr/bin/python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read())'"
SECRET = "/var/lib/enq-web/secret"


def test_the_unit_serves_metrics_without_the_daemons_keys_and_comes_back(lab_works):
    manual = (ROOT / "docs/monitoring.md").read_text()
    steps = re.search(r"```sh\n(enqctl setup --client monitor\n.*?)```", manual, re.S)[1]
    with contextlib.closing(Site(2, LAB_SYSTEMD="1")) as site:
        site.install()
        for node in site.nodes:
            site.configure(node, "enq/arbiter", "none")
            site.configure(node, "enq/hostname", node)
            site.shell(node, "systemctl daemon-reload; systemctl start enqserver enqreplicator")
        site.shell("n1", 'ln -s site enq-cluster; ssh() { sh -c "$2"; };'
                         'scp() { cp -r "$2" "${3#*:}"; };' + steps)

        def serves():
            metrics = site.shell("hub", f"{GET} http://10.77.0.1:8032/metrics", expect=None).stdout
            return r"\nenq_health 0\n" in metrics

        wait_until(serves, "a healthy cluster's metrics")
        facts = site.shell("n1", "cat /proc/$(pidof enqctl-web)/status").stdout
        assert "Seccomp:\t2" in facts and "Uid:\t0" not in facts
        site.on("n1", "runuser", "-u", "enq-web", "cat", "/etc/enq/key.pem", expect=1)
        site.on("n1", "systemd-analyze", "security", "--threshold=20", "enq-web")
        site.on("n1", "systemctl", "kill", "--signal=KILL", "enq-web")
        wait_until(serves, "the restart")
        site.shell("n1", "rm /etc/enq-web/options; systemctl restart enq-web")
        wait_until(lambda: site.shell("n1", f"{GET} http://localhost:8032/ && test -s {SECRET}",
                                      expect=None).returncode == 0, "the page")
