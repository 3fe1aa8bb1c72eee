"""Runs the patched suite with a failing test planted in it, and says whether its report can be believed."""

import random
from collections.abc import Sequence

from pipeline.proof.compare import failed, lost_tests, only
from pipeline.proof.layout import is_test_configuration, is_test_path
from pipeline.proof.planted import Plant, plant_in
from pipeline.proof.split import Split
from pipeline.proof.stack import with_tests
from pipeline.proof.trials import Trials
from pipeline.runs.evidence import CaseKind, Outcome, SuiteResult

_FILES_TRIED = 8
_UNCHECKED = (
    "No failing test could be planted in this suite, so a harness that reports only passes would go unseen."
)


def run_patched(
    trials: Trials, base: str, tree: str, split: Split, before: SuiteResult
) -> tuple[SuiteResult, list[str]]:
    """The result without the planted tests, and notes for the reviewer."""
    plants = _plants(
        trials, tree, [path for path in split.tests if path not in split.deleted], before, most=3
    )
    old_files = [path for path in _old_test_files(trials, base, before) if path not in split.tests]
    plants += _plants(trials, tree, old_files, before, most=1)
    if before.exit_status_only or not plants:
        after = trials.run(tree)
        return after, [_UNCHECKED] if after.cases and not after.exit_status_only else []

    run = trials.run(tree, plants=plants)
    seen = _outcomes(run, plants)
    after = only(run, [test for test in run.cases if not any(plant.name in test for plant in plants)])
    if Outcome.PASSED in seen:
        return _disbelieved(after, "A planted test that must fail was reported as passing."), []
    doubtful = any(
        case.kind in (CaseKind.LOAD, CaseKind.SUITE, CaseKind.STATUS) and not failed(before.cases, test)
        for test, case in run.cases.items()
    )
    if doubtful or (not run.problem and _vanished(before, after, split)):
        # The planted failure itself may have cut a command short (`a && b`, --bail) or broken a file.
        after = trials.run(tree)
    if Outcome.FAILED in seen or after.problem or after.exit_status_only:
        return after, []
    if seen or (doubtful and after.ids(Outcome.FAILED)):  # skipped with its file, or its file did not load
        return after, [_UNCHECKED] if after.ids(Outcome.PASSED) else []

    # The repository's own settings may filter it out. If so, they do on the base too.
    on_base = _plants(trials, base, [plant.path for plant in plants], before, most=len(plants))
    if on_base and Outcome.FAILED in _outcomes(trials.run(base, plants=on_base), on_base):
        return _disbelieved(
            after, "A planted test that must fail is reported on the base, but not with the patch."
        ), []
    return after, [_UNCHECKED]


def _old_test_files(trials: Trials, base: str, before: SuiteResult) -> list[str]:
    """Files whose tests fail come first: they are what a false report would lie about."""
    ran = [
        case
        for case in before.cases.values()
        if case.kind is CaseKind.TEST and case.outcome is not Outcome.SKIPPED
    ]
    files = list({case.file for case in ran if case.file})
    if ran and not files:
        paths = trials.workspace.environment.mirror.files(base)
        files = [path for path in paths if is_test_path(path, trials.workspace.stacks)]
    random.SystemRandom().shuffle(files)
    failing = {case.file for case in ran if case.outcome is Outcome.FAILED}
    return sorted(files, key=lambda file: file not in failing)


def _plants(
    trials: Trials, tree: str, paths: Sequence[str], before: SuiteResult, *, most: int
) -> list[Plant]:
    plants: list[Plant] = []
    stacks = trials.workspace.stacks
    code = {path: stack for path in paths for stack in with_tests(stacks) if stack.is_source(path)}
    for path in [path for path in code if not is_test_configuration(path, stacks)][:_FILES_TRIED]:
        project = trials.workspace.recipe.project_of(path)
        if len(plants) < most and project is not None and project in trials.projects:
            data = trials.workspace.environment.mirror.read(tree, path) or b""
            if plant := plant_in(path, data, code[path], runner=project.runner, taken=before):
                plants.append(plant)
    return plants


def _outcomes(run: SuiteResult, plants: Sequence[Plant]) -> set[Outcome]:
    return {case.outcome for test, case in run.cases.items() if any(plant.name in test for plant in plants)}


def _vanished(before: SuiteResult, after: SuiteResult, split: Split) -> bool:
    """Whether tests are missing from files that the patch left alone."""
    lost = set(lost_tests(before, after))
    return any(
        test not in after.cases and case.file not in split.tests
        for test, case in before.cases.items()
        if test in lost or case.function in lost
    )


def _disbelieved(run: SuiteResult, problem: str) -> SuiteResult:
    return run.model_copy(update={"problem": problem})
