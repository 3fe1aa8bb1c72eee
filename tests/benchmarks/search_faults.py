"""How many seeded single-token faults does the search fixer repair, with proof, in five minutes each?

    nice python -m tests.benchmarks.search_faults [--seed N] [--each N] [--only N ...] [PACKAGE ...]

Faults are drawn from the tokenizer's view of a file, and share no code or table with the fixer: a token is
replaced by another of its lexical kind. A draw is kept if it compiles and breaks a test that passed.
"""

import argparse
import builtins
import io
import json
import keyword
import random
import subprocess
import sys
import tempfile
import time
import tokenize
from datetime import UTC, datetime
from pathlib import Path

from pipeline.config.policy import Policy
from pipeline.config.settings import Settings
from pipeline.environment.environments import Environments
from pipeline.fixers.contract import Assignment
from pipeline.fixers.files import save
from pipeline.git.mirror import Identity, Mirror, Remote
from pipeline.proof.baseline import baseline
from pipeline.proof.prove import prove
from pipeline.proof.suite import run_suite
from pipeline.runs.evidence import Outcome
from pipeline.sandbox.sandboxes import Sandboxes
from pipeline.wiring import make_fixer, stacks
from tests.fixers.desk import Notebook

CORPUS = Path(__file__).parents[1] / "corpus"
PACKAGES = {
    "cachetools": "cachetools-autospec-warning",
    "humanize": "humanize-one-byte",
    "click": "click-invoke-defaults",
}
CLASSES = {
    "comparison": [["<", "<=", ">", ">=", "==", "!="]],
    "arithmetic": [["+", "-", "*", "/", "//", "%"], ["+=", "-=", "*="]],
    "logic": [["and", "or"], ["True", "False"], ["not", ""], ["break", "continue"]],
}
KINDS = [*CLASSES, "number", "variable", "attribute", "string"]
LIMIT_SECONDS = 300


def tokens_of(text):
    """Each one-line token with its kind, but for docstrings and other strings that start a statement."""
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        word = token.string
        kind = next((k for k, groups in CLASSES.items() if word and any(word in g for g in groups)), None)
        if token.type == tokenize.NUMBER:
            kind = "number"
        elif (
            token.type == tokenize.STRING and before.string.strip() and "\n" not in word and word[0] in "'\""
        ):
            kind = "string"
        elif (
            token.type == tokenize.NAME
            and not keyword.iskeyword(word)
            and before.string not in ("def", "class")
        ):
            named = after.string in ("=", ":") or hasattr(builtins, word) or "import " in token.line
            kind = "attribute" if before.string == "." else None if named else "variable"
        if kind:
            yield kind, token


def draw(rng, sources, kind):
    path, token = rng.choice([(p, t) for p, (_, tokens) in sources.items() for k, t in tokens if k == kind])
    text, tokens = sources[path]
    row, column = token.start
    if kind in CLASSES:
        others = next(set(group) for group in CLASSES[kind] if token.string in group)
    else:
        reach = 200 if kind == "number" else 10
        others = {t.string for k, t in tokens if k == kind and abs(t.start[0] - row) <= reach}
    wrong = rng.choice(sorted(others - {token.string}) or [token.string])
    lines = text.splitlines(keepends=True)
    rest = lines[row - 1][token.end[1] :]
    lines[row - 1] = lines[row - 1][:column] + wrong + (rest if wrong else rest.lstrip(" "))
    return path, "".join(lines), f"{path}:{row} {token.string} -> {wrong or '(nothing)'}"


class Package:
    def __init__(self, name, folder):

        case = next(c for c in json.loads((CORPUS / "cases.json").read_text()) if c["id"] == PACKAGES[name])
        script = [sys.executable, CORPUS / "materialize.py", CORPUS / "cases.json", case["id"], folder / name]
        subprocess.run(script, check=True)
        self.name, self.policy = name, Policy(setup=case["setup"], test=case["test"])
        self.settings = Settings(home=folder / "home", sandbox={"backend": "bubblewrap"})
        self.environments = Environments(self.settings, Sandboxes(self.settings), stacks())
        self.mirror = Mirror(folder / f"{name}.git")
        self.base = self.mirror.fetch(Remote(str(folder / name / "repo")), "refs/heads/main")
        paths = [p for p in self.mirror.files(self.base) if p.startswith("src/") and p.endswith(".py")]
        texts = {path: self.mirror.read(self.base, path).decode() for path in paths}
        self.sources = {path: (text, list(tokens_of(text))) for path, text in texts.items()}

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
        """The commit of a fault that breaks a test, its file and its description."""

        environment = self.environment(self.base)
        passing = set(baseline(environment, progress=quiet).ids(Outcome.PASSED))
        with environment.open() as workspace:
            while True:
                path, text, description = draw(rng, self.sources, kind)
                try:
                    compile(text, path, "exec")
                except SyntaxError:
                    continue
                workspace.reset()
                save(workspace, path, text.encode())
                patch = workspace.patch()
                result = run_suite(workspace, timeout=120)
                if not result.problem and passing & set(result.ids(Outcome.FAILED)):
                    tree = self.mirror.apply(self.base, patch)
                    author, when = (
                        Identity("Benchmark", "b@example.invalid"),
                        datetime(2000, 1, 1, tzinfo=UTC),
                    )
                    return self.mirror.commit(tree, [self.base], "Seed", author, when), path, description

    def repair(self, commit, path):
        """Timed from the baseline to the verdict. The request says nothing of the fault."""
        started, environment = time.monotonic(), self.environment(commit)
        assignment = Assignment("Fix the build.", baseline(environment, progress=quiet), self.policy.budgets)
        journal = Notebook()
        with environment.open() as workspace:
            attempt = make_fixer(self.settings).fix(assignment, workspace, journal)
            patch = workspace.patch()
        proven = restored = False
        if patch:
            tree = self.mirror.apply(commit, patch)
            proof = prove(environment, tree, progress=quiet)
            # A repair of only some of the tests that the fault broke does not count.
            passing = baseline(self.environment(self.base), progress=quiet).ids(Outcome.PASSED)
            proven = proof.verdict == "proven" and not set(proof.already_failing) & set(passing)
            restored = self.mirror.read(tree, path).decode() == self.sources[path][0]
        seconds = time.monotonic() - started
        tried = [text for _, text in journal.notes if text.startswith("Tried")][-1:]
        return (
            proven and seconds <= LIMIT_SECONDS,
            restored,
            seconds,
            f"{attempt.text.split('. ')[0]} {tried}",
        )


def quiet(_):
    pass


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("packages", nargs="*", default=list(PACKAGES))
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--each", type=int, default=10, help="faults a package")
    parser.add_argument("--only", type=int, nargs="+", help="just these faults of each package, from 0")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.packages:
            package = Package(name, Path(folder))
            for number in options.only or range(options.each):
                kind = KINDS[(list(PACKAGES).index(name) * options.each + number) % len(KINDS)]
                commit, path, fault = package.seed(random.Random(f"{options.seed} {name} {number}"), kind)
                proven, restored, seconds, account = package.repair(commit, path)
                rows.append((proven, proven and restored, seconds))
                verdict = ("restored" if restored else "proven") if proven else "MISSED"
                print(f"{number} {verdict:8} {seconds:4.0f} s  {kind:10} {fault}\n    {account}", flush=True)
    times = sorted(seconds for proven, _, seconds in rows if proven) or [0]
    print(f"{sum(row[0] for row in rows)} of {len(rows)} proven within {LIMIT_SECONDS} s each")
    print(f"{sum(row[1] for row in rows)} restore the original line")
    print(f"seconds to a proof: median {times[len(times) // 2]:.0f}, longest {times[-1]:.0f}")


if __name__ == "__main__":
    main()
