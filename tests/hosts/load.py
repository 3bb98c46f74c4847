"""Concurrent clients whose history is checked: `enqctl drill`, with the faults left to the test."""

import json
import time


def now_ms():
    return time.time() * 1000


class Load:
    def __init__(self, lab, clients=4, rate=400):
        self.process = lab.background("load", lab.ctl_command(
            "--json", "drill", "--load-only", "--strict", "--clients", str(clients),
            "--rate", str(rate), "--patience", "120"))
        self.process.wait_for_log("The load is running")
        self.verdict = None

    def finish(self):
        """Stops the clients, and fails unless every promise was kept."""
        status = self.process.stop()
        log = self.process.log()
        assert status == 0, log[-4000:]
        verdict = self.verdict = json.loads(log[log.index('{"'):].splitlines()[0])
        assert verdict["acknowledged"] > 0
        assert verdict["lost"] == verdict["granted_twice"] == verdict["sessions_lost"] == 0
        return (f"{verdict['acknowledged']} operations acknowledged, {verdict['lost']} lost, "
                f"{verdict['granted_twice']} granted twice")

    def longest_gap_ms(self, start_ms, end_ms):
        """Of those that overlap this time; 0 if there was none of 20 ms or more."""
        return max((gap["ms"] for gap in self.verdict["gaps"]
                    if gap["end_unix_ms"] > start_ms and gap["start_unix_ms"] < end_ms), default=0)
