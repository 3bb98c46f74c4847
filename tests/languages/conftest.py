import pathlib
import sys

TESTS = pathlib.Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "scenario")]

from scenario.conftest import cluster, pytest_runtest_makereport  # noqa: E402, F401
