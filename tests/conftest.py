"""Which tests run. One that is left out by design is deselected; under CI=true a skip fails."""

import os

import pytest


def is_left_out(item):
    return any(not os.environ.get(mark.args[0]) for mark in item.iter_markers("opt_in"))


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if is_left_out(item)])
    items[:] = [item for item in items if not is_left_out(item)]


def forbid_skip(report):
    if report.skipped and os.environ.get("CI") == "true":
        reason = vars(report).pop("wasxfail", None) or report.longrepr
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped under CI=true: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    forbid_skip((yield).get_result())
