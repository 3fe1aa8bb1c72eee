"""How many seeded faults does the search fixer repair with proof, and how many as the code was?

    python -m tests.benchmarks.search_faults [--seed N] [--each N] [--only N ...] [--seconds S] [PACKAGE ...]

faults.py draws them. A draw is kept if it compiles, and breaks or hangs a test that passed.
"""

import argparse
import ast
import difflib
import itertools
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from pipeline.config.policy import Policy
from pipeline.config.settings import Settings
from pipeline.environment.environments import Environments
from pipeline.fixers.contract import Assignment
from pipeline.git.mirror import Identity, Mirror, Remote
from pipeline.proof.baseline import baseline
from pipeline.proof.prove import prove
from pipeline.runs.evidence import Outcome
from pipeline.sandbox.sandboxes import Sandboxes
from pipeline.wiring import make_fixer, stacks
from tests.benchmarks.faults import ONE_TOKEN, draw, kind_of, tokens_of
from tests.corpus.materialize import git, unpack
from tests.fixers.desk import Notebook

PYTEST = "python -m pip install pytest==8.3.5"
# By name: the release, the start of its source's paths, its setup and its tests.
DEVELOPMENT = {
    "cachetools": ("7.0.2", "src/", "true", "PYTHONPATH=src python -m unittest discover -s tests -t ."),
    "parse": ("1.20.2", "parse.py", PYTEST, "python -m pytest --tb=native -o addopts= tests"),
    "schema": ("0.7.7", "schema", PYTEST, "python -m pytest --tb=native"),
}
HELD_OUT = {
    "semver": ("3.0.4", "src/", PYTEST, "PYTHONPATH=src python -m pytest --tb=native -o addopts= tests"),
    "uritemplate": ("4.1.1", "uritemplate/", PYTEST, "python -m pytest --tb=native tests"),
    "isodate": ("0.7.2", "src/", PYTEST, "PYTHONPATH=src python -m pytest --tb=native tests"),
    "docopt-ng": ("0.9.0", "docopt/", PYTEST, "python -m pytest --tb=native -o addopts= tests"),
}
CACHE = Path.home() / ".cache" / "bug-corpus"
MOST_DRAWS = 20
TEST_SECONDS = 12
"""A suite that hangs is waited for this long."""


class Package:
    def __init__(self, name, folder):
        version, prefix, setup, test = (DEVELOPMENT | HELD_OUT)[name]
        archives = CACHE / f"{name}-{version}"
        if not archives.exists():
            download = ["download", "-q", "--no-deps", "--no-binary", name, "-d", archives]
            subprocess.run([sys.executable, "-m", "pip", *download, f"{name}=={version}"], check=True)
        repo = folder / name
        unpack(next(archives.iterdir()), repo)
        for command in ("init -q -b main", "add -A -f", "commit -q --allow-empty -m Release"):
            git(repo, *command.split())
        self.name, self.policy = name, Policy(setup=setup, test=test, follow_ci=False)
        self.settings = Settings(home=folder / "home", sandbox={"backend": "bubblewrap"})
        self.environments = Environments(self.settings, Sandboxes(self.settings), stacks())
        self.mirror = Mirror(folder / f"{name}.git")
        self.base = self.mirror.fetch(Remote(str(repo)), "refs/heads/main")
        paths = [p for p in self.mirror.files(self.base) if p.startswith(prefix) and p.endswith(".py")]
        texts = {path: self.mirror.read(self.base, path).decode() for path in paths}
        self.sources = {path: (text, list(tokens_of(text))) for path, text in texts.items()}
        self.healthy = baseline(self.environment(self.base), progress=quiet)
        self.passing = set(self.healthy.ids(Outcome.PASSED))
        caps = self.policy.caps.model_copy(update={"test_seconds": TEST_SECONDS})
        self.policy = self.policy.model_copy(update={"caps": caps})

    def environment(self, commit):
        return self.environments.prepare(
            repository=self.name,
            mirror=self.mirror,
            remote=None,
            base=commit,
            branch="fixbox/benchmark",
            policy=self.policy,
            origin="default",
        )

    def seed(self, rng, kind):
        """An environment with a fault that breaks a test, its file and its description."""
        tries = itertools.count()
        while True:
            if next(tries) == MOST_DRAWS:  # A small package may have no such fault that a test notices.
                kind = "variable" if kind in ONE_TOKEN else "missing"
            path, text, description = draw(rng, self.sources, kind)
            try:
                compile(text, path, "exec")
            except SyntaxError:
                continue
            if same_code(text, self.sources[path][0]):
                continue
            tree = self.mirror.with_files(self.base, {path: text.encode()})
            # With no parent, so that the right code is nowhere in the fixer's sandbox.
            author, when = Identity("Benchmark", "b@example.invalid"), datetime(2000, 1, 1, tzinfo=UTC)
            environment = self.environment(self.mirror.commit(tree, [], "Seed", author, when))
            result = baseline(environment, progress=quiet)
            if set(result.ids(Outcome.FAILED)) - set(self.healthy.ids(Outcome.FAILED)):
                return environment, path, description + " (hangs)" * bool(result.hanging)

    def repair(self, environment, path, seconds):
        """The request says nothing of the fault."""
        assignment = Assignment("Fix the build.", baseline(environment, progress=quiet), self.policy.budgets)
        journal = Notebook()
        journal.seconds = 2 * seconds  # The search takes half of what a run has left.
        with environment.open() as workspace:
            attempt = make_fixer(self.settings).fix(assignment, workspace, journal)
            patch = workspace.patch()
        account = str([text for _, text in journal.notes if text.startswith("Tried")][-1:])
        if not patch:
            return "MISSED", f"{attempt.text.strip()[:60]} {account}"
        tree = self.mirror.apply(environment.base, patch)
        proof = prove(environment, tree, quick=True, progress=quiet)
        [edited] = self.mirror.changed_entries(environment.base, tree)
        text = self.mirror.read(tree, edited).decode()
        restored = edited == path and same_code(text, self.sources[path][0])
        if not restored:
            right = self.mirror.read(self.base, edited).decode().splitlines()
            account += "\n    ".join(["", *list(difflib.unified_diff(right, text.splitlines(), n=0))[2:]])
        # A repair of only some of the tests that the fault broke does not count.
        unrepaired = set(proof.already_failing) - set(self.healthy.ids(Outcome.FAILED))
        if proof.verdict != "proven" or unrepaired or proof.passed < len(self.passing):
            return "MISSED", f"{proof.verdict}, {len(unrepaired)} unrepaired {account}"
        return "restored" if restored else "proven", account


def same_code(one, other):
    return ast.dump(ast.parse(one)) == ast.dump(ast.parse(other))


def quiet(_):
    pass


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("packages", nargs="*", default=list(HELD_OUT))
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--each", type=int, default=15, help="faults a package")
    parser.add_argument("--only", type=int, nargs="+", help="just these faults, by their number in the run")
    parser.add_argument("--seconds", type=float, default=45, help="the longest search")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for place, name in enumerate(options.packages):
            numbers = range(place * options.each, (place + 1) * options.each)
            numbers = [number for number in numbers if number in (options.only or numbers)]
            if not numbers and options.each:
                continue
            package = Package(name, Path(folder))
            print(f"{name}: {len(package.passing)} tests pass in {package.healthy.seconds:.1f} s", flush=True)
            for number in numbers:
                kind = kind_of(number)
                environment, path, fault = package.seed(
                    random.Random(f"{options.seed} {name} {number}"), kind
                )
                started = time.monotonic()
                outcome, account = package.repair(environment, path, options.seconds)
                rows.append((outcome, time.monotonic() - started))
                print(f"{number} {outcome:8} {rows[-1][1]:3.0f} s  {kind} {fault}  {account}", flush=True)
    times = sorted(seconds for outcome, seconds in rows if outcome != "MISSED")
    print(f"{len(times)} of {len(rows)} proven, searching for at most {options.seconds:.0f} s each")
    print(f"{sum(outcome == 'restored' for outcome, _ in rows)} restore the original syntax tree")
    if times:
        print(f"seconds to a proof: median {times[len(times) // 2]:.0f}, longest {times[-1]:.0f}")


if __name__ == "__main__":
    main()
