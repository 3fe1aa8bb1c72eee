"""Runs the tests on one tree after another, in a sandbox that is reset in between."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from pipeline.environment.recipe import Project
from pipeline.environment.workspace import Workspace
from pipeline.proof.compare import counterparts
from pipeline.proof.compiled import restore_compiled
from pipeline.proof.job import ROOT
from pipeline.proof.planted import Plant
from pipeline.proof.second_sandbox import PlannedRun, SecondSandbox
from pipeline.proof.suite import run_suite
from pipeline.runs.evidence import CaseKind, Outcome, SuiteResult

RERUNS = 2


@dataclass
class Trials:
    workspace: Workspace
    projects: Sequence[Project]
    progress: Callable[[str], None]
    hanging: Sequence[str] = ()
    """The tests that hung in the baseline, so that none is waited for again."""
    timeout: float | None = None
    compiled: bytes = b""
    second: SecondSandbox | None = None
    done: list[PlannedRun] = field(default_factory=list)

    def run(
        self,
        tree: str,
        files: Collection[str] | None = None,
        tests: Collection[str] | None = None,
        *,
        plants: Sequence[Plant] = (),
    ) -> SuiteResult:
        if files is not None and not files:
            return SuiteResult()
        wanted = PlannedRun.of(tree, files, tests)
        ahead = self.second.take(wanted, self.workspace) if self.second and not plants else None
        return ahead or self.run_in(self.workspace, wanted, plants)

    def plan(self, runs: Sequence[PlannedRun], then: Callable[[SuiteResult], None] = lambda _: None) -> None:
        """Says what `run` will probably be asked for. Nothing but speed depends on it."""
        if self.second:
            self.second.plan([wanted for wanted in runs if wanted.files != frozenset()], then)

    def run_in(self, workspace: Workspace, wanted: PlannedRun, plants: Sequence[Plant] = ()) -> SuiteResult:
        workspace.show(wanted.tree)
        for plant in plants:
            workspace.sandbox.write(f"{ROOT}/{plant.path}", plant.content)
        restore_compiled(workspace, self.compiled, [*workspace.shown, *(plant.path for plant in plants)])
        self.done.append(wanted)
        return run_suite(
            workspace,
            projects=self.projects,
            files=None if wanted.files is None else sorted(wanted.files),
            tests=None if wanted.tests is None else sorted(wanted.tests),
            timeout=self.timeout,
            hanging=self.hanging,
        )

    def steady(
        self,
        tree: str,
        seen: SuiteResult,
        tests: Collection[str],
        outcome: Outcome,
        *,
        times: int = RERUNS,
        whole: bool = False,
        alone: bool = False,
    ) -> set[str]:
        """Those of `tests`, named as in `seen`, that give `outcome` each time that they are run again.

        They run with the rest of their files, or of the `whole` suite, or `alone`.
        """
        left = set(tests)
        for _ in range(times):
            if left:
                files = None if whole else files_of(seen, left)
                again = counterparts(seen, self.run(tree, files, left if alone else None))
                left = {test for test in left if test in again and again[test].outcome is outcome}
        return left


def files_of(run: SuiteResult, tests: Collection[str]) -> set[str] | None:
    """The files to run for these tests, or None if only the whole suite is sure to hold them."""
    cases = [run.cases[test] for test in tests]
    if any(case.file is None or (case.kind is CaseKind.LOAD and case.file == case.project) for case in cases):
        return None
    return {case.file for case in cases if case.file}
