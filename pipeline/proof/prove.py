"""Decides whether a patch works, by running the tests on it in a fresh sandbox."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from pipeline.environment.environment import Environment
from pipeline.environment.recipe import Project
from pipeline.git.mirror import Mirror
from pipeline.proof.baseline import baseline, compiled_by_baseline
from pipeline.proof.compare import after_renames, counterparts, only, passed
from pipeline.proof.diagnosis import degraded_flags
from pipeline.proof.edits import read_edits
from pipeline.proof.findings import Findings
from pipeline.proof.harness import run_patched
from pipeline.proof.hunks import SHORTEST_BUDGET, HunkTrial
from pipeline.proof.inline import edited_inline_tests
from pipeline.proof.lines import edited_line
from pipeline.proof.projects import projects_to_run, which_projects
from pipeline.proof.reports.report import plain
from pipeline.proof.reruns import planned_reruns, rerun_proving_tests
from pipeline.proof.second_sandbox import PlannedRun, SecondSandbox
from pipeline.proof.source_change import ChangedFile, changed_files
from pipeline.proof.split import Split, split_patch
from pipeline.proof.strength import never_running_tree, with_strength
from pipeline.proof.trials import Trials, files_of
from pipeline.proof.verdict import judge, newly_failing, newly_passing
from pipeline.proof.weakening import passing_only_as_edited
from pipeline.runs.evidence import CaseKind, Flag, Outcome, Proof, SuiteResult, Verdict

_WORTH_A_SECOND_SANDBOX = 1.0
"""Seconds that the suite takes."""


@dataclass(frozen=True)
class _Trees:
    base: str
    patched: str
    without_fix: str
    old_tests: str


def prove(
    environment: Environment,
    tree: str,
    *,
    must_fix: Sequence[str] = (),
    quick: bool = False,
    progress: Callable[[str], None],
) -> Proof:
    """With `quick`, no hunk is tried."""
    mirror = environment.mirror
    base = mirror.tree(environment.base)
    split = split_patch(mirror, base, tree, environment.recipe.projects, environment.stacks)
    everything = baseline(environment, progress=lambda _: None)
    projects = projects_to_run(environment, split, everything, must_fix)
    paths = {project.path for project in projects}
    before = only(everything, [test for test, case in everything.cases.items() if case.project in paths])
    if not any(project.test for project in projects):
        return Proof(
            verdict=Verdict.UNTESTED, reason="No test ran: none was detected, so set `test` in .fixbox.toml."
        )

    started = time.monotonic()
    trees = _Trees(base, tree, base, tree)
    if split.tests:
        trees = _Trees(base, tree, mirror.mix(base, tree, split.tests), mirror.mix(tree, base, split.tests))
    files = changed_files(mirror, base, tree, split, environment.stacks)
    with _trials(environment, projects, everything, progress) as trials:
        _plan_ahead(trials, trees, split, before, files)
        progress("Running the tests with the patch")
        unhurried = replace(trials, timeout=None, second=None)
        after, notes = run_patched(unhurried, base, tree, split, after_renames(before, split.renamed))
        if len(environment.recipe.projects) > 1:
            notes.insert(0, which_projects(environment, split, projects))
            untouched = only(everything, [test for test in everything.cases if test not in before.cases])
            notes += [flag.detail for flag in degraded_flags(untouched, environment)]
        findings = Findings(
            before=after_renames(before, split.renamed),
            after=after,
            source_changed=bool(split.source),
            changed_tests=split.tests,
            edited_inline=edited_inline_tests(mirror, base, tree, split, before, environment.stacks),
            edits=read_edits(mirror, base, tree, split, environment.stacks),
            edited_commands=split.commands,
            must_fix=must_fix,
            notes=notes,
        )
        alone = False
        if not after.problem:
            trials.timeout = _patience(environment, max(after.seconds, everything.seconds))
            findings = _rerun_failures(trials, trees, findings)
        if judge(findings).verdict is Verdict.FAILING or after.exit_status_only:
            findings = replace(findings, without_fix=SuiteResult())
        else:
            findings = _run_without_fix(trials, trees, split, findings)
            findings = _run_old_tests(trials, trees, split, before, findings)
            findings, alone = _rerun_proving_tests(trials, trees, findings)
        proof = judge(findings)
        if proof.verdict is Verdict.PROVEN:
            proof = with_strength(
                proof, trials, trees.patched, trees.without_fix, files, findings, alone=alone
            )
        hunks = HunkTrial(trials, tree, files, after)
        if not quick and proof.verdict in (Verdict.PROVEN, Verdict.PASSING):
            hunks.run(
                proof, split.tests, alone=alone, seconds=max(time.monotonic() - started, SHORTEST_BUDGET)
            )
    flags = tuple(_with_line(flag, mirror, trees) for flag in proof.flags)
    if proof.verdict is not Verdict.FAILING:
        # A failure that the patch mends was the code's, however it looked.
        flags += degraded_flags(only(after, proof.already_failing), environment)
    found = {"flags": flags, "hunks": hunks.hunks(), "notes": (*proof.notes, *hunks.notes())}
    return proof.model_copy(update=found | {"suite_runs": len(trials.done)})


@contextmanager
def _trials(
    environment: Environment,
    projects: Sequence[Project],
    everything: SuiteResult,
    progress: Callable[[str], None],
) -> Iterator[Trials]:
    with environment.open() as workspace, ExitStack() as stack:
        patience = _patience(environment, everything.seconds)
        trials = Trials(
            workspace, projects, progress, everything.hanging, patience, compiled_by_baseline(environment)
        )
        if everything.seconds > _WORTH_A_SECOND_SANDBOX and len(os.sched_getaffinity(0)) > 1:
            trials.second = stack.enter_context(closing(SecondSandbox(environment, trials.run_in)))
        yield trials


def _patience(environment: Environment, suite_seconds: float) -> float:
    """A test may hang without the fix. It need not hang for the whole cap, three times."""
    return min(environment.policy.caps.test_seconds, 60 + 5 * suite_seconds)


def _plan_ahead(
    trials: Trials, trees: _Trees, split: Split, before: SuiteResult, source: Sequence[ChangedFile]
) -> None:
    """While the whole suite runs, the changed tests can run without the fix, and then again."""
    known = {case.file for case in before.cases.values()}
    edited = set(split.tests) - split.added
    if not split.source or None in known or not edited <= known:
        return
    stacks, mirror = trials.workspace.stacks, trials.workspace.environment.mirror
    added = {path for path in split.added - split.configuration if any(one.is_source(path) for one in stacks)}
    files = (edited - split.deleted) | (added & set(split.tests))

    def rerun(run: SuiteResult) -> None:
        if tests := [test for test in run.ids(Outcome.FAILED) if run.cases[test].kind is CaseKind.TEST]:
            crashing, functions = never_running_tree(mirror, trees.without_fix, source, None)
            also = [crashing] if functions else []
            trials.plan(planned_reruns(trials, trees.patched, trees.without_fix, run, tests, *also))

    trials.plan([PlannedRun.of(trees.without_fix, files)], then=rerun)
    trials.plan([PlannedRun.of(trees.old_tests, edited)])


def _with_line(flag: Flag, mirror: Mirror, trees: _Trees) -> Flag:
    if flag.path is None:
        return flag
    line = flag.line or edited_line(mirror, trees.base, trees.patched, flag.path)
    return flag.model_copy(update={"path": plain(flag.path), "line": line})


def _rerun_failures(trials: Trials, trees: _Trees, findings: Findings) -> Findings:
    after = findings.after
    suspects = set(newly_failing(findings))
    if not suspects:
        return findings
    trials.progress("Running the failed tests again")
    broken = trials.steady(trees.patched, after, suspects, Outcome.FAILED)
    if not broken and files_of(after, suspects) is not None:
        # Passing alone is not enough: the patch may break a test only when others run first.
        broken = trials.steady(trees.patched, after, suspects, Outcome.FAILED, whole=True)
    before = counterparts(after, findings.before)
    if broken and all(
        passed(before, test) and after.cases[test].file not in findings.changed_tests for test in broken
    ):
        # The baseline may be days old, or have been lucky.
        on_base = trials.steady(trees.base, after, broken, Outcome.FAILED, times=1)
        if on_base == broken and files_of(after, broken) is not None:
            on_base = trials.steady(trees.base, after, broken, Outcome.FAILED, times=1, whole=True)
        broken -= on_base if on_base == broken else set()
    return replace(findings, flaky={*findings.flaky, *(suspects - broken)})


def _run_without_fix(trials: Trials, trees: _Trees, split: Split, findings: Findings) -> Findings:
    if not split.tests or not split.source:
        return findings
    after, before = findings.after, counterparts(findings.after, findings.before)
    support = _support_files(split, findings.before, after)
    tests = [
        test
        for test in after.ids(Outcome.PASSED)
        if after.cases[test].file in (None, *split.tests) or not passed(before, test)
    ]
    trials.progress("Running the changed tests without the fix")
    files = None if support - split.added else files_of(after, tests)
    return replace(findings, without_fix=trials.run(trees.without_fix, files))


def _run_old_tests(
    trials: Trials, trees: _Trees, split: Split, before: SuiteResult, findings: Findings
) -> Findings:
    after, edited = findings.after, set(split.tests) - split.added
    tests = [test for test, case in before.cases.items() if edited and case.file in (None, *edited)]
    if split.tests:
        # A file that is only added can mend an old test too, by shadowing or patching what it imports.
        mended = set(after.ids(Outcome.PASSED)) - set(newly_passing(findings))
        tests += [test for test in before.ids(Outcome.FAILED) if test in mended]
    whole = split.configuration or _support_files(split, before, after) - split.added
    whole = whole or (edited if before.problem else set())  # it may never have reached their tests
    if not tests and not whole:
        return findings
    files = None if whole else files_of(before, tests)
    trials.progress("Running the edited tests as they were")
    run = trials.run(trees.old_tests, files) if split.source else before
    findings = replace(findings, old_tests=after_renames(run, split.renamed))
    suspects = {test for test in passing_only_as_edited(findings) if test in run.cases}
    steady = trials.steady(trees.old_tests, run, suspects, Outcome.FAILED, times=1, whole=files is None)
    return replace(findings, flaky={*findings.flaky, *(suspects - steady)})


def _rerun_proving_tests(trials: Trials, trees: _Trees, findings: Findings) -> tuple[Findings, bool]:
    """Also says whether they can run alone."""
    suspects = set(newly_passing(findings))
    if not suspects:
        return findings, False
    trials.progress("Running the proving tests again, with and without the fix")
    steady = rerun_proving_tests(trials, trees.patched, trees.without_fix, findings.after, suspects)
    return replace(findings, flaky={*findings.flaky, *(suspects - steady.tests)}), steady.alone


def _support_files(split: Split, *runs: SuiteResult) -> set[str]:
    """Changed helpers, data and configuration: they hold no test, and any test may depend on them."""
    return set(split.tests) - {case.file for run in runs for case in run.cases.values() if case.file}
