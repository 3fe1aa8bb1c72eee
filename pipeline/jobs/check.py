"""Checking a repository: set it up and run its tests as a run would, and keep what was found."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from pipeline.config.files import as_text
from pipeline.config.tightening import FILE_LIMIT, FILE_NAME
from pipeline.disk import ran_out
from pipeline.environment.environments import Environment
from pipeline.environment.recipe import Project
from pipeline.environment.setup_log import SetupLog
from pipeline.errors import CacheDamaged, DiskFull, FixboxError, Interrupted, UsageError
from pipeline.jobs.retrying import CRASHES, worth_retrying
from pipeline.jobs.room import minding_the_disk
from pipeline.jobs.workbench import set_up
from pipeline.ports import Forge
from pipeline.proof.baseline import baseline
from pipeline.proof.diagnosis import diagnose, no_tests_in
from pipeline.runs.change import Options
from pipeline.runs.evidence import Outcome, SuiteResult
from pipeline.services import Runtime, Services
from pipeline.store.checks import Check
from pipeline.store.jobs import Lease
from pipeline.telemetry.redaction import redact
from pipeline.telemetry.sentry import report

Findings = dict[str, Any]
"""As `fixbox check --json` prints them."""

_KEPT = 20
"""Of groups of failures, and of the tests in each."""


def check_as_asked(services: Services, lease: Lease) -> float | None:
    if (asked := services.store.checks.asked().get(lease.job.subject)) is None:
        return None
    if services.store.facts.is_paused(asked.name):
        return services.settings.worker.sweep_seconds

    def go_on() -> None:
        if services.stopping.is_set() or lease.lost.is_set() or services.store.facts.is_paused(asked.name):
            raise Interrupted("The worker is stopping, is paused, or has lost its lease.")

    forge = services.open_forge(asked, Options())
    findings = _failed(forge, f"It was set aside after {CRASHES} workers died on it; see their logs.")
    try:
        forge.fetch_branch(forge.default_branch(), go_on)
    except FixboxError as error:
        if worth_retrying(services, lease, error):  # an outage must not overwrite a good check
            raise
    try:
        if lease.crashes < CRASHES:
            with minding_the_disk(services.settings):
                findings = examine(services.runtime(None), forge, lambda _: go_on(), check=go_on)
    except Interrupted:
        raise
    except (DiskFull, CacheDamaged) as error:
        if worth_retrying(services, lease, error):
            raise
        findings = _failed(forge, str(error))
    except Exception as error:  # the page must not say "Checking" for ever
        report(error)
        findings = _failed(forge, f"Fixbox failed unexpectedly ({type(error).__name__}); run `fixbox check`.")
    keep_findings(services, forge, findings)
    return None


def keep_findings(services: Services, forge: Forge, findings: Findings) -> None:
    secrets = services.settings.secrets()

    def redacted(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: redacted(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [redacted(each) for each in value]
        return redact(value, secrets) if isinstance(value, str) else value

    if tests := findings.get("tests"):
        groups = [
            group | {"tests": group["tests"][:_KEPT], "count": len(group["tests"])}
            for group in tests["failures"][:_KEPT]
        ]
        failing = len(tests["already_failing"])
        findings = findings | {"tests": tests | {"failures": groups, "already_failing": failing}}
    file = None
    with suppress(FixboxError):  # the findings say why it could not be fetched
        file = forge.mirror.read(
            findings.get("base") or forge.fetch_branch(forge.default_branch()), FILE_NAME
        )
    policy_file = redacted(as_text(file[:FILE_LIMIT])) if file else None
    check = Check(
        repository=forge.repository, at=time.time(), findings=redacted(findings), policy_file=policy_file
    )
    services.store.checks.keep(check)


def _failed(forge: Forge, problem: str | None) -> Findings:
    found: Findings = {"repository": forge.repository.name, "status": "failed", "ready": False}
    return found | {"problem": problem, "toolchains": {}, "projects": [], "notes": []}


def examine(
    runtime: Runtime,
    forge: Forge,
    progress: Callable[[str], None],
    *,
    strict: bool = False,
    check: Callable[[], None] = lambda: None,
) -> Findings:
    """With `strict`, a mistake in the settings is raised rather than reported."""
    log, findings = SetupLog(progress), _failed(forge, None)
    try:
        environment = set_up(runtime, forge, progress, log=log, check=check)
        findings |= {
            "base": environment.base,
            "sandbox": environment.backend,
            "cached": environment.cached,
            "toolchains": environment.toolchains.versions(environment.recipe.projects),
            "services": list(environment.services),
        }
        suite = baseline(environment, progress=progress)
        findings |= _results(environment, suite)
        log.notes += _ran_nothing(environment.recipe.projects, suite)
        if any(not group["remedy"] for group in findings["tests"]["failures"]):
            log.notes += _maybe_older_than_in_ci(environment)
    except FixboxError as error:
        if strict and isinstance(error, UsageError):
            raise
        if isinstance(error, CacheDamaged) or ran_out(error, forge.settings.home):
            raise  # the machine's trouble is no finding about the repository
        findings["problem"] = str(error)
    projects = log.recipe.projects if log.recipe else ()
    notes = [*log.notes, *_without_tests(projects)]
    return findings | {"projects": [asdict(project) for project in projects], "notes": notes}


def _results(environment: Environment, suite: SuiteResult) -> Findings:
    diagnosis = diagnose(suite, environment.recipe, environment.stacks)
    return {
        "status": diagnosis.status,
        "ready": diagnosis.status == "ready",
        "problem": diagnosis.problem,
        "tests": {
            "passed": len(suite.ids(Outcome.PASSED)),
            "skipped": len(suite.ids(Outcome.SKIPPED)),
            "already_failing": suite.ids(Outcome.FAILED),
            "failures": [asdict(group) for group in diagnosis.failures],
            "exit_status_only": suite.exit_status_only,
        },
        "output": suite.output[-3000:] if suite.problem or diagnosis.status == "failed" else "",
    }


def _maybe_older_than_in_ci(environment: Environment) -> list[str]:
    """CI fetches a line's newest release, and no error says that a test needs it."""
    projects = environment.recipe.projects
    versions = environment.toolchains.versions(projects)
    return [
        f"The red tests ran on the {one.tool.title} {versions[name]} that the worker has; "
        f"if they pass in CI, set `toolchains.{name}` to CI's release."
        for name, one in environment.toolchains.of(projects).items()
        if not one.layer and any(wish.tool == name and wish.source for p in projects for wish in p.wishes)
    ]


def _without_tests(projects: Sequence[Project]) -> list[str]:
    """What goes untested in a repository that may still be ready. A monorepo's root needs no tests."""
    if not any(project.test for project in projects):
        return []
    return [no_tests_in(p) for p in projects if not p.test and p.path != "." and "test" not in p.given]


def _ran_nothing(projects: Sequence[Project], suite: SuiteResult) -> list[str]:
    ran = {case.project for case in suite.cases.values()}
    return [no_tests_in(project) for project in projects if ran and project.test and project.path not in ran]
