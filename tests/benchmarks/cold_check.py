"""A cold `check` of a pip project, against a clone, a virtual environment, pip and pytest by hand.

Both sides get the same repository and registry, no cache and no settings, and must pass as many tests.
They take turns to go first, after one untimed download that warms the registry for both.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.warm import CASE
from tests.corpus.materialize import materialize

ROUNDS = int(os.environ.get("ROUNDS", "3"))


def timed(command, folder, **variables):
    folder.mkdir()
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    done = subprocess.run(
        command, shell=True, cwd=folder, env=env | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - began, done.stdout


def by_hand(source, folder):
    steps = f"git clone -q --no-local {source} . && {sys.executable} -m venv .venv"
    steps += " && .venv/bin/pip install -e '.[tests]' && .venv/bin/python -m pytest"
    seconds, output = timed(steps, folder, PIP_NO_CACHE_DIR="1", PIP_DISABLE_PIP_VERSION_CHECK="1")
    return seconds, int(re.findall(r"(\d+) passed", output)[-1])


def checked(source, folder):
    command = f"{Path(sys.executable).with_name('fixbox')} check {source} --json"
    seconds, output = timed(
        command, folder, FIXBOX_HOME=f"{folder}/home", FIXBOX_SANDBOX__BACKEND="bubblewrap"
    )
    result = json.loads(output)
    assert result["status"] == "ready", result
    return seconds, result["tests"]["passed"]


def main():
    cases = json.loads((Path(__file__).parents[1] / "corpus/cases.json").read_text())
    (case,) = (each for each in cases if each["id"] == CASE)
    with tempfile.TemporaryDirectory() as name:
        work, pairs = Path(name), []
        materialize(case, work / "case")
        timed(f"{sys.executable} -m pip download --no-cache-dir '{work}/case/repo[tests]'", work / "warming")
        for number in range(ROUNDS):
            sides = (checked, by_hand) if number % 2 == 0 else (by_hand, checked)
            results = {side: side(work / "case/repo", work / f"{side.__name__}-{number}") for side in sides}
            (ours, passed), (theirs, expected) = results[checked], results[by_hand]
            assert passed == expected, (passed, expected)
            pairs.append((ours, theirs, ours / theirs))
    ours, theirs, ratio = map(median, zip(*pairs, strict=True))
    print(f"cold check: {ours:.1f} s, {ratio:.2f} times {theirs:.1f} s by hand (target 0.6); {passed} tests")
