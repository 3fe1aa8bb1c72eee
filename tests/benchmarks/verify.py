"""A warm `fixbox verify` of real fixes, start-up included, against a careful reviewer's own commands."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.backends import seconds
from tests.benchmarks.warm import by_hand, cold
from tests.corpus.materialize import materialize

CASES = ("marshmallow-url-scheme-case", "click-invoke-defaults")
ROUNDS = 3
COMMIT = "git -c user.name=Author -c user.email=author@example.com commit -qam"


def measure(case, work):
    materialize(case, work / "case")
    already_red = "".join(f" --deselect {test}" for test in case.get("failing_before", ()))
    case = case | {"test": case["test"] + already_red}
    fix, tests = (work / "case" / f"{part}.patch" for part in ("fix", "tests"))
    repo, clone = work / "case/repo", work / "clone"
    cold(case, repo, clone)
    by_hand(f"git apply {fix} {tests}", clone)
    by_hand(f"git checkout -qb fix && git apply {fix} {tests} && {COMMIT} Fix", repo)
    # A hunk that no test needs costs most, since it takes the whole suite to say so.
    by_hand(f"printf '\\n\\nUNUSED = 1\\n' >>{case['fix_files'][0]} && {COMMIT} Stowaway", repo)
    changed_tests = f"{case['test']} {' '.join(case['test_files'])}"
    reviewer = f"{case['test']} && git apply -R {fix} && ! {changed_tests} && git apply {fix}"
    env = os.environ | {"FIXBOX_HOME": str(work / "home"), "FIXBOX_SANDBOX__BACKEND": "bubblewrap"}

    def verify(*options):
        command = [Path(sys.executable).with_name("fixbox"), "verify", repo, "--base", "main", "--json"]
        run = json.loads(
            subprocess.run([*command, *options], env=env, capture_output=True, check=True).stdout
        )
        assert run["strength"] == "strong"
        assert options or {hunk["status"] for hunk in run["hunks"]} >= {"needed", "not_needed"}

    print(case["package"])
    verify("--quick")
    by_hand(reviewer, clone)
    steps = (lambda: by_hand(reviewer, clone), lambda: verify("--quick"), verify)
    own, quick, whole = map(
        median, zip(*([seconds(step) for step in steps] for _ in range(ROUNDS)), strict=True)
    )
    print(f"  --quick {quick:.2f} s, {quick / own:.2f} times the reviewer's {own:.2f} s (target 1.5)")
    print(f"  with hunks {whole:.2f} s, {whole / quick:.2f} times --quick (target 2)")


def main():
    for case in json.loads((Path(__file__).parents[1] / "corpus/cases.json").read_text()):
        if case["id"] in CASES:
            with tempfile.TemporaryDirectory() as name:
                measure(case, Path(name))
