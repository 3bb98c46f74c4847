import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402

LOG_TAIL_CHARS = 6000


def pytest_collection_modifyitems(config, items):
    marked = [item for item in items if item.get_closest_marker("unsanitized")]
    if marked and harness.is_sanitized():
        config.hook.pytest_deselected(items=marked)
        items[:] = [item for item in items if item not in marked]


@pytest.fixture
def cluster(tmp_path):
    """A harness.Cluster with nothing started. The test fails if any of its processes crashed."""
    made = harness.Cluster(tmp_path)
    yield made
    problems = made.close()
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    made = getattr(item, "funcargs", {}).get("cluster")
    if report.failed and made:
        for process in made.processes:
            report.sections.append((f"log of {process}", process.log()[-LOG_TAIL_CHARS:]))
