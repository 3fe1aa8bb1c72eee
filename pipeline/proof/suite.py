"""Builds a workspace's projects, runs their tests, and reads a result for each test."""

import time
from collections.abc import Sequence
from dataclasses import replace

from pipeline.environment.detection.shell import split_commands
from pipeline.environment.prepared import Prepared
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Stacks
from pipeline.environment.workspace import Workspace
from pipeline.proof.any_runner import run_other, run_with_report
from pipeline.proof.findings import names
from pipeline.proof.job import REPORT_BYTES, RunnerJob
from pipeline.proof.layout import is_test_path, within
from pipeline.proof.reports.report import Report, ReportTooLarge, plain
from pipeline.proof.stack import STOPPED, Runner, with_tests
from pipeline.runs.evidence import CaseKind, CaseResult, Outcome, SuiteResult


def run_suite(
    workspace: Workspace,
    *,
    projects: Sequence[Project] | None = None,
    files: Sequence[str] | None = None,
    tests: Sequence[str] | None = None,
    timeout: float | None = None,
    hanging: Sequence[str] = (),
) -> SuiteResult:
    """Runs whatever the workspace holds now. `files` count from the repository's root.

    A runner that can runs only `tests` of those files.
    `timeout` holds for each build and each test command. Tests in `hanging` are given little time.
    """
    started = time.monotonic()
    timeout = timeout or workspace.environment.policy.caps.test_seconds
    cases: dict[str, CaseResult] = {}
    problems, outputs, hung = [], [], []
    stacks = workspace.stacks
    chosen = workspace.recipe.projects if projects is None else projects
    for whole, project in [(each, step) for each in chosen for step in _test_steps(each, stacks)]:
        prefix = "" if project.path == "." or _named_by_file(project, stacks) else f"{project.path}: "
        own_files = None if files is None else [file for file in files if within(file, project.path)]
        if project.test is None or own_files == []:
            continue
        # A step that was handed files might run another step's.
        job = RunnerJob(workspace, project, project.test, own_files if project is whole else None, timeout)
        job.hanging = [test.removeprefix(prefix) for test in hanging if test.startswith(prefix)]
        if tests and project is whole:
            job.tests = [test.removeprefix(prefix) for test in tests if test.startswith(prefix)]
        report = _build_and_test(job)
        for test, case in report.cases.items():
            if _was_asked_for(replace(job, files=own_files), test, case):
                name = prefix + test
                while name in cases:  # Two steps may run one test, and neither may hide the other.
                    name += " (again)"
                cases[name] = _placed(case, project, prefix, stacks)
                hung += [name] if STOPPED in case.failure else []
        if report.problem:
            problems.append(report.problem if project.path == "." else f"{project.path}: {report.problem}")
        outputs.append(plain(job.result.output) if job.result else "")
    return SuiteResult(
        cases=cases,
        problem=" ".join(problems) or None,
        hanging=tuple(hung),
        exit_status_only=bool(cases) and all(case.kind is CaseKind.SUITE for case in cases.values()),
        output="\n".join(outputs),
        seconds=time.monotonic() - started,
    )


def _test_steps(project: Project, stacks: Stacks) -> list[Project]:
    """A detected script with several test steps runs each alone, under its own runner."""
    steps = split_commands(project.test or "", ("&&",))
    detected = (
        stacks.named(project.stack).has_test_steps and "test" not in project.given and not project.report
    )
    if not detected or project.runner != "other" or len(steps) < 2:
        return [project]
    steps = [step[1:-1] if step[0] + step[-1] == "()" else step for step in steps]
    return [
        replace(project, test=step, runner=stacks.runner_of(step), build=None if index else project.build)
        for index, step in enumerate(steps)
    ]


def _runner(project: Project, stacks: Stacks) -> Runner:
    if project.report:
        return Runner(run_with_report)
    known = (stack.runners[project.runner] for stack in with_tests(stacks) if project.runner in stack.runners)
    return next(known, Runner(run_other))


def _named_by_file(project: Project, stacks: Stacks) -> bool:
    return _runner(project, stacks).ids_start_with_file


def _build_and_test(job: RunnerJob) -> Report:
    project, runner = job.project, _runner(job.project, job.workspace.stacks)
    if project.build and job.run(project.build).status:
        return _nothing_loaded(job)
    try:
        report = runner.run(job)
    except ReportTooLarge:
        return Report(
            problem=f"The test report is over {REPORT_BYTES // 2**20} MB, or repeats very long names; "
            "make the tests print less."
        )
    assert job.result
    if report is None:
        if job.result.status:
            return _nothing_loaded(job)
        where = f" at {project.report}" if project.report else ""
        return Report(problem=f"The test command ended with status 0 and left no report{where}.")
    if job.result.status == 124 or (job.result.cap and report.problem):
        report.problem = job.result.cap or report.problem
    if job.result.status == 124 and job.result.cap:
        _name_hanging_tests(job, report)
    explained = report.problem or any(case.outcome is Outcome.FAILED for case in report.cases.values())
    if job.result.status and report.cases and not explained and runner.status_is_about_tests:
        name = _whole(job, "exit status")
        report.add(name, Outcome.FAILED, failure=job.result.output, kind=CaseKind.STATUS)
    return report


def _name_hanging_tests(job: RunnerJob, report: Report) -> None:
    """Some test is always under way when a slow suite is stopped. One that hangs has long been silent."""
    if not report.unfinished or job.seconds_silent() < job.timeout / 3:
        return
    for test in report.unfinished:
        report.cases[test] = report.cases[test].model_copy(update={"failure": f"{STOPPED}."})
    report.problem = f"{report.problem} It hung in {names(report.unfinished)}."


def can_stop(test: CaseResult, environment: Prepared) -> bool:
    return any(runner.stops_hanging_tests for runner in _runners_of(test, environment))


def can_choose_tests(test: CaseResult, environment: Prepared) -> bool:
    return any(runner.chooses_tests for runner in _runners_of(test, environment))


def _runners_of(test: CaseResult, environment: Prepared) -> list[Runner]:
    projects = (project for project in environment.recipe.projects if project.path == test.project)
    return [_runner(project, environment.stacks) for project in projects]


def _nothing_loaded(job: RunnerJob) -> Report:
    assert job.result
    report = Report(problem=job.result.cap)
    name = _whole(job, "building and loading the tests")
    report.add(name, Outcome.FAILED, failure=job.result.output, file=job.project.path, kind=CaseKind.LOAD)
    return report


def _whole(job: RunnerJob, what: str) -> str:
    """The id of a result that belongs to a project, and to no test in it."""
    return (
        f"{job.project.path}::({what})"
        if job.project.path != "." and _named_by_file(job.project, job.workspace.stacks)
        else f"({what})"
    )


def _was_asked_for(job: RunnerJob, test: str, case: CaseResult) -> bool:
    if job.files is None or case.file is None:
        return True
    return any(within(case.file, file) or within(file, case.file) for file in job.files)


def _placed(case: CaseResult, project: Project, prefix: str, stacks: Stacks) -> CaseResult:
    inline = case.kind is CaseKind.TEST and case.file is not None and not is_test_path(case.file, stacks)
    if project.path == "." and not inline:
        return case
    return case.model_copy(
        update={
            "project": project.path,
            "function": case.function and prefix + case.function,
            "kind": CaseKind.INLINE if inline else case.kind,
        }
    )
