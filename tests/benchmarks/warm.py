"""A warm run of a corpus case with an instant model, against doing the same things by hand."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.backends import seconds
from tests.corpus.materialize import materialize
from tests.fakes.model import apply_patch, say
from tests.world import World

CASE = "marshmallow-url-scheme-case"
ROUNDS = 5


def by_hand(command, folder):
    env = os.environ | {"PATH": f"{folder}/.venv/bin:{os.environ['PATH']}"}
    subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, check=True)


def cold(case, source, folder):
    subprocess.run(["git", "clone", "-q", "--no-local", source, folder], check=True)
    by_hand(f"{sys.executable} -m venv .venv && {case['setup']} && {case['test']}", folder)


def warm(world, repository, case, patches):
    """Seconds from the label to the first model request, and to the pull request."""
    asked = []
    world.model.script(lambda _: asked.append(time.time()) or apply_patch(*patches), say("Fixed."))
    issue, opened = repository.open_issue(case["title"], case["report"]), len(repository.pulls)
    world.settle()
    began = time.time()
    issue.label()
    while len(repository.pulls) == opened:
        assert time.time() < began + 600, world.run(repository).reason
        time.sleep(0.02)
    ended = time.time()
    world.settle()
    return asked[0] - began, ended - began


def main():
    cases = json.loads((Path(__file__).parents[1] / "corpus/cases.json").read_text())
    (case,) = (each for each in cases if each["id"] == CASE)
    with tempfile.TemporaryDirectory() as name, World(Path(name, "world")) as world:
        work = Path(name)
        materialize(case, work / "case")
        patches = [work / "case" / f"{part}.patch" for part in ("fix", "tests")]
        colds = [seconds(lambda n=n: cold(case, work / "case/repo", work / f"cold-{n}")) for n in range(3)]
        by_hand(f"git apply {patches[0]} {patches[1]}", bare := work / "cold-0")

        repository = world.start().repository(source=work / "case/repo")
        contents, rows = [patch.read_bytes() for patch in patches], []
        warm(world, repository, case, contents)
        # The whole suite, the changed files without the fix and as they were, then only the proving tests.
        proof = world.run(repository).proof
        files, proving = (f"{case['test']} {shlex.join(each)}" for each in (case["test_files"], proof.fixed))
        same_tests = " && ".join([case["test"], files, files, *[proving] * (proof.suite_runs - 3)])
        by_hand(same_tests, bare)
        for _ in range(ROUNDS):
            ours = warm(world, repository, case, contents)
            rows.append((*ours, seconds(lambda: by_hand(same_tests, bare))))
        first, whole, tests = map(median, zip(*rows, strict=True))
        phases = {phase: round(spent, 2) for phase, spent in world.run(repository).seconds.items()}
    print(
        f"first model request: {first:.2f} s, 1/{median(colds) / first:.0f} of {median(colds):.1f} s cold"
        " (target 1/50)"
    )
    print(
        f"whole run: {whole:.2f} s, {whole / tests:.2f} times its {proof.suite_runs} test runs bare"
        f" (target 1.25); {phases}"
    )
