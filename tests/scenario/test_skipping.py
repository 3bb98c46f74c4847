"""The test run itself: under CI=true it cannot pass by skipping."""

import os
import shutil
import subprocess
import sys

import pytest

import harness

SKIPS = {
    "in a test": "def test_it(): pytest.skip('no tool')",
    "by a mark": "@pytest.mark.skipif(True, reason='no tool')\ndef test_it(): pass",
    "as an expected failure": "def test_it(): pytest.xfail('no tool')",
    "of a module": "pytest.skip('no tool', allow_module_level=True)",
}


def run_pytest(folder, source, **environment):
    for name in ("conftest.py", "pytest.ini"):
        shutil.copy(harness.ROOT / "tests" / name, folder)
    (folder / "test_planted.py").write_text(f"import pytest\n{source}\n")
    (folder / "test_sound.py").write_text("def test_it(): pass\n")
    return subprocess.run([sys.executable, "-B", "-m", "pytest", "-q"], cwd=folder, text=True,
                          capture_output=True, env={"PATH": os.environ["PATH"], **environment})


@pytest.mark.parametrize("kind", SKIPS)
def test_a_skip_fails_only_under_ci(tmp_path, kind):
    assert run_pytest(tmp_path, SKIPS[kind]).returncode == 0
    strict = run_pytest(tmp_path, SKIPS[kind], CI="true")
    assert strict.returncode != 0
    assert "nothing may be skipped" in strict.stdout and "no tool" in strict.stdout


def test_an_opt_in_test_runs_only_when_asked_for(tmp_path):
    source = "@pytest.mark.opt_in('WANTED')\ndef test_it(): assert False"
    assert "1 passed, 1 deselected" in run_pytest(tmp_path, source, CI="true").stdout
    assert "1 failed, 1 passed" in run_pytest(tmp_path, source, CI="true", WANTED="1").stdout
