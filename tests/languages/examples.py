"""The gRPC examples as processes, and the faults that they must ride out."""

import collections
import contextlib
import os
import threading
import time

import harness

FOLDER = harness.BUILD / "examples"
LANGUAGES = ["java", "go", "node", "python"]
TTL_S = 10  # As in the examples.
Event = collections.namedtuple("Event", "at language verb token")


class Examples:
    """One process for each language. They print into one pipe, which puts their lines in order.

    `order` may name the {language}.
    """

    def __init__(self, site, order, seconds, languages=LANGUAGES):
        self.events, self.children, self.logs = [], {}, {}
        reader, writer = os.pipe()
        for language in languages:
            own_order = order.format(language=language)
            self.logs[language] = site.cluster.folder / f"{language}-{own_order}.log"
            with open(self.logs[language], "w") as log:
                self.children[language] = harness.spawn(
                    [f"./run-{language}", site.cluster.host_list, site.folder("app"), own_order,
                     seconds], cwd=FOLDER, stdout=writer, stderr=log,
                    env={"PATH": os.environ["PATH"]})  # No proxy, and no setting for gRPC.
        os.close(writer)
        self.reader = threading.Thread(target=self._read, args=[reader])
        self.reader.start()

    def _read(self, reader):
        with open(reader) as lines:
            for line in lines:
                language, verb, *_, token = line.split()
                self.events.append(Event(time.monotonic(), language, verb, int(token)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self.children.values():
            child.kill()
            child.wait()
        self.reader.join()

    def assert_running(self):
        """An example ends at the first error that reaches it."""
        for language, child in self.children.items():
            assert child.poll() is None, f"{language}: {self.logs[language].read_text()}"

    def grants(self, language):
        return [each for each in self.events if each.language == language and each.verb == "begins"]

    def wait_for_grants(self, count):
        """Until each has had the lock that many more times."""
        goals = {language: len(self.grants(language)) + count for language in self.children}

        def are_reached():
            self.assert_running()
            return all(len(self.grants(language)) >= goal for language, goal in goals.items())

        harness.wait_until(are_reached, f"{count} more grants each", 2 * harness.PATIENCE_S)

    def gaps_ms(self, since):
        """The longest time that each went from one grant to its next, once it has had 20 more."""
        self.wait_for_grants(20)

        def gap_ms(times):
            return 1000 * max(late - early for early, late in zip(times, times[1:]) if late > since)

        return {language: gap_ms([each.at for each in self.grants(language)])
                for language in self.children}


FAULTS = {
    "kill": lambda cluster, primary: primary.kill(),
    "switchover": lambda cluster, primary: cluster.ctl("switchover"),
    "freeze": lambda cluster, primary: primary.freeze(),
}


@contextlib.contextmanager
def fault(cluster, name):
    """The old primary stays killed or frozen for the block, and is a standby afterwards."""
    primary, epoch = cluster.wait_serving(standbys=1), cluster.status()["epoch"]
    FAULTS[name](cluster, primary)
    yield
    if primary.running:
        primary.thaw()
    else:
        primary.start()
    cluster.wait_serving(above_epoch=epoch, standbys=1)
