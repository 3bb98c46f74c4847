import pathlib
import sys

import pytest

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "scenario"))

import network  # noqa: E402
from lab import EtcdLab, PairLab, TwoHostsLab  # noqa: E402

LOG_TAIL_CHARS = 6000
LAB = pytest.StashKey()


def use(request, lab):
    request.node.stash[LAB] = lab
    try:
        lab.start()
        yield lab
    finally:
        problems = lab.close()
    assert not problems, "\n".join(problems)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and LAB in item.stash:
        report.sections += [(str(each.log_path), each.log()[-LOG_TAIL_CHARS:])
                            for each in item.stash[LAB].processes]


@pytest.fixture
def namespaces():
    if reason := network.why_unavailable():
        pytest.skip(reason)


@pytest.fixture
def pair(namespaces, request, tmp_path):
    yield from use(request, PairLab(tmp_path))


@pytest.fixture
def two_hosts(namespaces, request, tmp_path):
    yield from use(request, TwoHostsLab(tmp_path))


@pytest.fixture
def trio(namespaces, request, tmp_path):
    yield from use(request, EtcdLab(tmp_path))
