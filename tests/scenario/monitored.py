"""Looks at a cluster in every way that an operator can, and runs the alert rules on its metrics."""

import json
import re
import struct
import time

import harness
from test_web import ALERTS, Web, promtool

MINUTES = 40  # Longer than any alert waits.
SEVERITIES = ["ok", "warning", "failed"]
ONLY_THE_DOCTORS = {"holders", "overflow", "network", "session", "lock", "unlock"}


def preload(cluster, name, **variables):
    """For every program that the test starts afterwards."""
    environment = cluster.environment
    library = harness.program(f"tests/scenario/lib{name}.so")
    environment.update(variables, LD_PRELOAD=f"{library} {environment.get('LD_PRELOAD', '')}")
    environment["ASAN_OPTIONS"] = f"{environment.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"


class Calendar:
    """The date of every program that the test starts afterwards."""

    def __init__(self, cluster):
        self.path, self.shift_s = cluster.folder / "clock-shift", 0
        self.path.write_bytes(bytes(8))
        preload(cluster, "shifted_clock", ENQ_CLOCK_SHIFT=str(self.path))

    def go_to_day(self, day):
        self.shift_s = day * 86400
        with open(self.path, "r+b") as file:
            file.write(struct.pack("q", self.shift_s))


class Scrape:
    def __init__(self, web, shift_s=0):
        self.text = web.get("/metrics").text if web.process.running else None
        self.at_s = time.time() + shift_s
        lines = [line.rsplit(" ", 1) for line in (self.text or "").splitlines() if line[0] != "#"]
        self.samples = {series: float(value) for series, value in lines}
        assert len(self.samples) == len(lines), "a series is there twice"
        self.counters = re.findall(r"# TYPE (\w+) counter", self.text or "")


def replay(before, after, is_cached):
    """A minute of `before`, and then `after` for as long as it takes. A counter rises each minute
    by as much as it did between the two."""
    series = {"up": f"1 {int(after.text is not None)}x{MINUTES}"}
    for name, value in after.samples.items():
        first = before.samples.get(name, value)
        values = f"{first} {value}x{MINUTES}"
        if name.split("{")[0] in after.counters:
            values = f"{first} {value}+{max(value - first, 0)}x{MINUTES}"
        elif name == "enq_survey_timestamp_seconds":  # promtool's time begins at 0.
            values = f"{round(value - after.at_s)}+{0 if is_cached else 60}x{MINUTES + 1}"
        series[name] = values
    target = 'job="enq",instance="web"'
    return [{"series": name.replace("{", f"{{{target},", 1) if "{" in name else
             f"{name}{{{target}}}", "values": values} for name, values in series.items()]


class Monitor:
    def __init__(self, cluster, calendar=None):
        self.cluster, self.calendar, self.web = cluster, calendar, Web(cluster)
        self.last = self.scrape()

    def scrape(self):
        return Scrape(self.web, self.calendar.shift_s if self.calendar else 0)

    def finds(self, **troubles):
        """Waits until these checks, and no others, have these states in `status`. The doctor and
        the metrics must then agree. Returns the status."""
        def worst(findings):
            return {each["check"]: each["state"] for each in sorted(
                findings, key=lambda each: SEVERITIES.index(each["state"]))
                if each["state"] != "ok" and each["check"] not in ONLY_THE_DOCTORS}

        def views():
            status = self.cluster.status()
            yield worst(status["findings"])
            yield worst(self.cluster.json("doctor", expect=None)["checks"])
            samples = self.scrape().samples
            yield worst({"check": series.split('"')[1], "state": SEVERITIES[int(value)]}
                        for series, value in samples.items() if series.startswith("enq_finding"))
            health = max(troubles.values(), key=SEVERITIES.index, default="ok")
            assert status["health"] == SEVERITIES[int(samples["enq_health"])] == health
            self.status = status

        def differing_view():
            self.differing = next((view for view in views() if view != troubles), None)
            return self.differing is None

        try:
            harness.wait_until(differing_view, str(troubles))
        except AssertionError as error:
            raise AssertionError(f"found {self.differing}\n{self.cluster.status()}") from error
        return self.status

    def fires(self, *alerts, is_cached=False):
        """Exactly these alerts fire if the cluster stays as it is now. Whether it is slow is up to
        the machine, unless the test makes it so."""
        def settled():
            scrape = self.scrape()
            warmth = {value for name, value in scrape.samples.items() if "standby_warmth" in name}
            return (warmth <= {2} or "EnqStandbyNotWarm" in alerts) and scrape

        before, self.last = self.last, harness.wait_until(settled, "warm standbys")
        others = "" if "EnqSlow" in alerts else ', alertname!="EnqSlow"'
        fired = f'group by (alertname) (max_over_time(ALERTS{{alertstate="firing"{others}}}[1h]))'
        path = self.cluster.folder / "alerts.json"
        path.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [{
            "interval": "1m", "input_series": replay(before, self.last, is_cached),
            "promql_expr_test": [{"expr": fired, "eval_time": f"{MINUTES}m", "exp_samples": [
                {"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts]}]}]}))
        promtool("test", "rules", path)
        return self.last.samples
