import pathlib
import sys

import pytest

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "scenario"))

import network  # noqa: E402
from lab import EtcdLab, PairLab  # noqa: E402

LOG_TAIL_CHARS = 6000


def use(cluster):
    try:
        cluster.start()
        yield cluster
    finally:
        for process in cluster.processes:
            print(f"---- {process.log_path}\n{process.log()[-LOG_TAIL_CHARS:]}", file=sys.stderr)
        problems = cluster.close()
    assert not problems, "\n".join(problems)


@pytest.fixture
def namespaces():
    if reason := network.why_unavailable():
        pytest.skip(reason)


@pytest.fixture
def pair(namespaces, tmp_path):
    yield from use(PairLab(tmp_path))


@pytest.fixture
def trio(namespaces, tmp_path):
    yield from use(EtcdLab(tmp_path))
