"""Runs the proving tests again, so that luck proves nothing.

A test that passes at random half the time must give six results in a row as a real proof would: 1 in 64.
Run alone it gets one more, and if it needs its neighbours two more, which together stay under those odds.
"""

from collections.abc import Collection
from dataclasses import dataclass

from pipeline.proof.second_sandbox import PlannedRun
from pipeline.proof.suite import can_choose_tests
from pipeline.proof.trials import RERUNS, Trials, files_of
from pipeline.runs.evidence import Outcome, SuiteResult

_NEIGHBOURS_WORTH_SKIPPING = 20


@dataclass(frozen=True)
class Steady:
    tests: set[str]
    alone: bool
    """Whether they pass without the other tests of their files."""


def rerun_proving_tests(
    trials: Trials, patched: str, without_fix: str, after: SuiteResult, tests: Collection[str]
) -> Steady:
    def steady(chosen: Collection[str], *, more: int, alone: bool) -> set[str]:
        return trials.steady(without_fix, after, chosen, Outcome.FAILED, times=RERUNS + more, alone=alone)

    trials.plan(planned_reruns(trials, patched, without_fix, after, tests))
    if not _worth_running_alone(trials, after, tests):
        return Steady(
            steady(trials.steady(patched, after, tests, Outcome.PASSED), more=0, alone=False), False
        )
    passing = trials.steady(patched, after, tests, Outcome.PASSED, alone=True)
    with_neighbours = trials.steady(patched, after, set(tests) - passing, Outcome.PASSED, times=RERUNS + 1)
    with_neighbours = steady(with_neighbours, more=1, alone=False)
    return Steady(steady(passing, more=1, alone=True) | with_neighbours, not with_neighbours)


def planned_reruns(
    trials: Trials, patched: str, without_fix: str, seen: SuiteResult, tests: Collection[str], *also: str
) -> list[PlannedRun]:
    alone = _worth_running_alone(trials, seen, tests)
    trees = [patched] * RERUNS + [without_fix] * (RERUNS + alone) + list(also)
    return [PlannedRun.of(tree, files_of(seen, tests), tests if alone else None) for tree in trees]


def _worth_running_alone(trials: Trials, seen: SuiteResult, tests: Collection[str]) -> bool:
    files = files_of(seen, tests)
    if files is None or not all(
        can_choose_tests(seen.cases[test], trials.workspace.environment) for test in tests
    ):
        return False
    return sum(case.file in files for case in seen.cases.values()) - len(tests) >= _NEIGHBOURS_WORTH_SKIPPING
