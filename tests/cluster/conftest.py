import contextlib

import pytest

pytest.register_assert_rewrite("hosts", "site_under_test")

import gaps  # noqa: E402
import hosts  # noqa: E402
import site_under_test  # noqa: E402

LOG_TAIL_CHARS = 3000
gap_rows = []


def pytest_configure(config):
    config.addinivalue_line("markers", "short: part of the subset that CI runs")
    config.addinivalue_line("markers", "nodes(*counts): the clusters to run on; by default both")


def pytest_generate_tests(metafunc):
    if "node_count" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("nodes")
        metafunc.parametrize("node_count", only.args if only else (2, 3))


def node_count_of(item):
    return item.callspec.params.get("node_count", 0) if hasattr(item, "callspec") else 0


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each cluster is formed once, and the short subset needs only the smaller one."""
    items.sort(key=node_count_of)
    for item in items:
        if node_count_of(item) == 3:
            item.own_markers = [mark for mark in item.own_markers if mark.name != "short"]


@pytest.fixture(scope="session")
def lab_works():
    if reason := hosts.why_no_lab():
        pytest.skip(reason)


@pytest.fixture(scope="module")
def site(lab_works):
    with contextlib.closing(site_under_test.Site(2)) as made:
        made.install()
        yield made


class SharedCluster:
    """Serves test after test, until one fails or wants another size."""

    cluster = None
    is_spoilt = False

    def get(self, node_count):
        if self.is_spoilt or (self.cluster and len(self.cluster.nodes) != node_count):
            self.drop()
        if self.cluster:
            self.cluster.bring_back()
        else:
            self.cluster = site_under_test.Cluster(node_count)
            self.cluster.form("crm" if node_count == 2 else "pcs")
        return self.cluster

    def drop(self):
        if self.cluster:
            self.cluster.close()
        self.cluster, self.is_spoilt = None, False


shared = SharedCluster()


@pytest.fixture
def cluster(lab_works, node_count):
    """A healthy cluster that holds 100 locks."""
    return shared.get(node_count)


@pytest.fixture
def under_load(cluster):
    """Checks every operation during its block, then the 100 locks, and reports the gap."""
    @contextlib.contextmanager
    def block(scenario):
        with cluster.checked_load() as verdict:
            yield
        cluster.assert_nothing_lost()
        gap_rows.append(gaps.row(scenario, cluster, verdict))
    return block


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed and shared.cluster:
        for name, log in shared.cluster.logs():
            report.sections.append((name, log[-LOG_TAIL_CHARS:]))
        shared.is_spoilt = True


def pytest_sessionfinish():
    shared.drop()


def pytest_terminal_summary(terminalreporter):
    for line in gaps.HEADING + gap_rows if gap_rows else []:
        terminalreporter.write_line(line)
