"""Runs each recipe of docs/recipes.md from the page's own text."""

import concurrent.futures
import contextlib
import os
import re
import runpy
import shlex
import sqlite3
import sys

import pytest

import binding
import harness
from web_server import Gunicorn

enq = binding.import_enq()
PAGE = (harness.ROOT / "docs/recipes.md").read_text()
FILES = {name: text for text, name in re.findall(r"```python\n(# (\S+)\n.*?)```", PAGE, re.S)}


@pytest.fixture
def folder(tmp_path):
    """Has every file of the page."""
    (made := tmp_path / "recipes").mkdir()
    for name, text in FILES.items():
        (made / name).write_text(text)
    return made


def line_under(title):
    section = PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]
    [line] = re.findall(r"```(?:sh|crontab)\n(.*?)\n```", section, re.S)
    return line


def command_under(title):
    return [sys.executable if word == "python3" else word
            for word in shlex.split(line_under(title))]


def environment(cluster):
    return {**cluster.environment, **binding.ENVIRONMENT, "ENQ_HOSTS": cluster.host_list}


def test_no_code_on_the_page_goes_untested():
    assert list(FILES) == ["editing.py", "invoices.py", "exports.py", "accounts.py",
                           "test_editing.py"]
    assert PAGE.count("```") == 2 * (len(FILES) + 4)


def test_an_edit_dialog(cluster, folder):
    cluster.start_store()
    editing = runpy.run_path(folder / "editing.py")

    def request(function, *arguments):
        """Each comes to a worker that ends afterwards."""
        with enq.Client(cluster.host_list) as client:
            return editing[function](client, *arguments)

    token = request("begin", "4711", "s1", "ann")
    assert request("begin", "4711", "s1", "ann") == token
    request("keep_open", "4711", "s1", token)
    with pytest.raises(ZeroDivisionError):
        request("save", "4711", "s1", token, lambda _: 1 / 0)
    with pytest.raises(enq.Refused) as refusal:
        request("begin", "4711", "s2", "bob")
    assert refusal.value.holder.labels.user == "ann" and 0 < refusal.value.holder.time_left <= 900
    with pytest.raises(enq.Invalid):
        request("begin", "471" + enq.WILDCARD, "s2", "bob")
    written = []
    request("save", "4711", "s1", token, written.append)
    assert (written, cluster.locks()) == ([token], [])

    later_token = request("begin", "4711", "s1", "ann")
    for function, *more in ["keep_open"], ["cancel"], ["save", pytest.fail]:
        with pytest.raises(enq.LockLost):
            request(function, "4711", "s1", token, *more)
    request("cancel", "4711", "s1", later_token)
    assert cluster.locks() == []


def test_a_pre_fork_server(cluster, folder):
    cluster.start_store()
    server = Gunicorn(cluster, 50, command_under("A pre-fork server"), 4, folder)
    with concurrent.futures.ThreadPoolExecutor(8) as browsers:
        texts = list(browsers.map(lambda _: server.request("GET", "/").text, range(200)))
    assert sorted(map(int, texts)) == list(range(1, 201))
    assert cluster.locks() == []


def test_asyncio(cluster, folder):
    cluster.start_store()
    command, options = command_under("asyncio"), {"cwd": folder, "env": environment(cluster)}
    lines = harness.run(command, **options).stdout.splitlines()
    assert [line for line in lines if "acme" in line] == ["begin acme", "end acme"] * 2
    assert len(lines) == 6 and cluster.locks() == []

    job = cluster.background("exports", [*command[:2], 600, "acme", "initech"], **options)
    job.wait_for_log("(?s)begin.*begin")
    with enq.Client(cluster.host_list) as operator:
        [row] = operator.rows(argument="acme")
    cluster.ctl("release", "--owner", row.owner, "--force")
    assert job.wait() == 1
    assert "LockLost" in job.log() and "end acme" not in job.log() and cluster.locks() == []


def test_a_nightly_job(cluster, folder):
    cluster.start_store()
    (folder / "nightly.sh").write_text('#!/bin/sh\necho "$ENQ_TOKEN" >>runs\n')
    (folder / "nightly.sh").chmod(0o755)
    path = f"{harness.program('enqctl').parent}:{os.environ['PATH']}"

    def cron(_):
        result = harness.run(["sh", "-c", line_under("A nightly job").split(maxsplit=5)[5]],
                             cwd=folder, env={**environment(cluster), "PATH": path})
        return result.stdout + result.stderr

    with concurrent.futures.ThreadPoolExecutor(2) as hosts:
        assert [*hosts.map(cron, range(2)), cron("a late host")] == [""] * 3
    [row] = cluster.locks()
    assert (folder / "runs").read_text() == f"{row['token']}\n"
    assert 22 < row["time_left_ms"] / 3_600_000 <= 23


def test_fencing_with_sql(cluster, folder):
    cluster.start_store()
    accounts = runpy.run_path(folder / "accounts.py")
    with (enq.Client(cluster.host_list) as client,
          contextlib.closing(sqlite3.connect(":memory:")) as database):
        database.execute(accounts["SCHEMA"])
        database.execute("INSERT INTO accounts (id, balance) VALUES ('a', 100)")

        def change(compute):
            accounts["change_balance"](client, database, "a", compute)

        def paused_while(next_holder):
            def compute(balance):
                [row] = client.rows()
                client.release(row.owner)
                next_holder()
                return balance + 1
            return compute

        def only_read():
            with contextlib.suppress(ZeroDivisionError):
                change(lambda _: 1 / 0)

        def balance():
            return database.execute("SELECT balance FROM accounts").fetchone()[0]

        for next_holder in lambda: change(lambda old: old + 10), only_read:
            with pytest.raises(accounts["Overtaken"]):
                change(paused_while(next_holder))
            assert balance() == 110
        with pytest.raises(enq.LockLost):
            change(paused_while(lambda: None))
        assert balance() == 111


def test_testing_your_code(folder):
    # An installed package names its plugin itself, which test_python.py checks.
    output = harness.run([*command_under("Testing your code"), "--basetemp", folder / "temp"],
                         cwd=folder, env={**binding.ENVIRONMENT, "PYTEST_PLUGINS": "pytest_enq",
                                          "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                                          "ENQ_SERVER": str(harness.program("enqserver"))}).stdout
    assert " 3 passed in " in output
