"""The cases of `fixbox eval`: reading them from a folder, and judging a patch by their hidden tests."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.config.files import decode, read_toml
from pipeline.environment.environments import Environment
from pipeline.errors import UsageError
from pipeline.git.local import LocalRepository
from pipeline.git.mirror import BadPatch
from pipeline.proof.baseline import baseline
from pipeline.proof.layout import is_test_path
from pipeline.proof.suite import run_suite
from pipeline.runs.evidence import CaseKind, Outcome, SuiteResult

LAYOUT = "a case is a folder with repo/, issue.md and tests.patch"


@dataclass(frozen=True)
class Case:
    name: str
    repository: Path
    commit: str
    report: str
    tests: bytes
    reference_fix: bytes | None
    commands: dict[str, str]
    fixed_at: int | None = None
    """When the real fix was committed, in Unix time, for a case from history."""


def read_cases(folder: Path) -> list[Case]:
    """All are read first, so that a slip in the last costs nothing."""
    if not folder.is_dir():
        raise UsageError(f"There is no folder {folder}; give a folder of cases ({LAYOUT}).")
    folders = [folder] if (folder / "repo").is_dir() else sorted(folder.glob("[!.]*/"))
    if (folder / ".git").exists() and not any((each / "issue.md").exists() for each in folders):
        raise UsageError(
            f"{folder} is a repository, with no cases; add --history to make them from its fixes."
        )
    if not folders:
        raise UsageError(f"{folder} holds no case; {LAYOUT}.")
    return [_read_case(each.resolve()) for each in folders]


def _read_case(folder: Path) -> Case:
    for name in ("repo", "issue.md", "tests.patch"):
        if not (folder / name).exists():
            raise UsageError(f"{folder} has no {name}; {LAYOUT}.")
    repository = LocalRepository.find(str(folder / "repo"))
    # Otherwise the fixer would be given the enclosing repository, judging tests and all.
    if repository.path != (folder / "repo").resolve():
        raise UsageError(
            f"{folder / 'repo'} is not a git repository of its own; run git init there, and commit."
        )
    report, fix = folder / "issue.md", folder / "fix.patch"
    return Case(
        name=folder.name,
        repository=repository.path,
        commit=repository.commit("HEAD"),
        report=decode(report.read_bytes(), str(report)),
        tests=(folder / "tests.patch").read_bytes(),
        reference_fix=fix.read_bytes() if fix.exists() else None,
        commands=_read_commands(folder / "case.toml"),
    )


def _read_commands(file: Path) -> dict[str, str]:
    commands = read_toml(file.read_bytes(), str(file)) if file.exists() else {}
    for key, value in commands.items():
        if key not in ("setup", "test") or not isinstance(value, str):
            raise UsageError(f"{file} has a bad `{key}`; it takes only the strings `setup` and `test`.")
    return commands


class Judge:
    """Made before the fixer runs, so that a case that can judge nothing costs nothing."""

    def __init__(self, case: Case, environment: Environment) -> None:
        self._environment, self._reference_fix = environment, case.reference_fix
        self._with_tests = self._applied(environment.base, case.tests, "tests.patch")
        self._before = self._run(self._with_tests)
        # A test that fails even with the reference fix, or without one on the base, says nothing of a patch.
        fixed = case.reference_fix and self._applied(self._with_tests, case.reference_fix, "fix.patch")
        self._excused = set(self._run(fixed or None).ids(Outcome.FAILED))
        self._targets = [test for test in self._before.ids(Outcome.FAILED) if test not in self._excused]
        if self._before.problem:
            raise UsageError(f"The judging tests cannot be read: {self._before.problem}")
        if not self._targets and case.fixed_at:
            raise UsageError(self._why_no_test_tells())
        if not self._targets:
            wanted = "passes with fix.patch" if fixed else "does not fail without it"
            raise UsageError(f"With tests.patch no test fails that {wanted}; check the case and its setup.")

    def flaw(self) -> str | None:
        """Why the case would misjudge. Its tests are run anew, so that a flaky one may show itself."""
        if self._reference_fix and (reason := self.objection(self._reference_fix, anew=True)):
            return f"Its own fix does not resolve it on a second run: {reason}"
        if not self.objection(b"", anew=True):
            return "An empty patch resolves it on a second run, so its tests are flaky."
        return None

    def objection(self, patch: bytes, *, anew: bool = False) -> str | None:
        """Why the patch does not resolve the case. Whatever it did to tests is undone first."""
        mirror, base = self._environment.mirror, self._environment.base
        tree = mirror.apply(base, patch)
        hidden = [
            *mirror.changed_entries(base, self._with_tests),
            *(
                path
                for path in mirror.changed_entries(base, tree)
                if is_test_path(path, self._environment.stacks)
            ),
        ]
        after = (self._run_anew if anew else self._run)(mirror.mix(tree, self._with_tests, hidden))
        passed = set(after.ids(Outcome.PASSED))
        # A file that did not load has no result of its own once it does.
        unmet = [
            t for t in self._targets if t not in passed and self._before.cases[t].kind is not CaseKind.LOAD
        ]
        unmet += [
            test for test in after.ids(Outcome.FAILED) if test not in self._excused and test not in unmet
        ]
        if unmet:
            return f"{unmet[0]} does not pass" + (f", nor do {len(unmet) - 1} more." if unmet[1:] else ".")
        # Counted, not matched by id: some ids hold the time.
        if len(passed) <= len(set(self._before.ids(Outcome.PASSED)) - self._excused):
            return "Tests that passed no longer run."
        return after.problem

    def _why_no_test_tells(self) -> str:
        failed = self._before.ids(Outcome.FAILED)
        if self._before.ids(Outcome.PASSED) or not failed:
            return "No test fails without the fix and passes with it."
        said = self._before.cases[failed[0]].failure.strip().rpartition("\n")[2][:200]
        return f"Its tests do not run here, even with the fix ({said}); try --setup and --test."

    def _applied(self, tree: str, patch: bytes, name: str) -> str:
        try:
            return self._environment.mirror.apply(tree, patch)
        except BadPatch as error:
            raise UsageError(f"{name} cannot be used: {error}") from None

    def _run(self, tree: str | None) -> SuiteResult:
        return baseline(self._environment, tree, progress=lambda _: None)

    def _run_anew(self, tree: str) -> SuiteResult:
        with self._environment.open() as workspace:
            workspace.show(tree)
            return run_suite(workspace, hanging=self._before.hanging)
