"""Runs the tests on one tree after another in a single sandbox, reset in between."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pipeline.environment.recipe import Project
from pipeline.environment.workspace import Workspace
from pipeline.proof.compare import counterparts
from pipeline.proof.job import ROOT
from pipeline.proof.planted import Plant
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
    count: int = 0

    def run(
        self, tree: str, files: Collection[str] | None = None, *, plants: Sequence[Plant] = ()
    ) -> SuiteResult:
        if files is not None and not files:
            return SuiteResult()
        self.workspace.show(tree)
        for plant in plants:
            self.workspace.sandbox.write(f"{ROOT}/{plant.path}", plant.content)
        self.count += 1
        selected = None if files is None else sorted(files)
        return run_suite(
            self.workspace, projects=self.projects, files=selected, timeout=self.timeout, hanging=self.hanging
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
    ) -> set[str]:
        """Those of `tests`, named as in `seen`, that give `outcome` each time that they are run again."""
        left = set(tests)
        for _ in range(times):
            if left:
                again = counterparts(seen, self.run(tree, None if whole else files_of(seen, left)))
                left = {test for test in left if test in again and again[test].outcome is outcome}
        return left


def files_of(run: SuiteResult, tests: Collection[str]) -> set[str] | None:
    """The files to run for these tests, or None if only the whole suite is sure to hold them."""
    cases = [run.cases[test] for test in tests]
    if any(case.file is None or (case.kind is CaseKind.LOAD and case.file == case.project) for case in cases):
        return None
    return {case.file for case in cases if case.file}
