"""`fixbox check`: is a repository ready, and what was detected?"""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

import typer

from cli import options as shared
from cli.check_output import Findings, print_findings, print_table
from cli.terminal import err, out, print_json, text
from cli.workbench import set_up
from pipeline.environment.environments import Environment
from pipeline.environment.recipe import Project
from pipeline.environment.setup_log import SetupLog
from pipeline.errors import FixboxError, UsageError
from pipeline.git.local import LocalRepository
from pipeline.proof.baseline import baseline
from pipeline.proof.diagnosis import diagnose, no_tests_in
from pipeline.runs.change import Options, Repository
from pipeline.runs.evidence import Outcome, SuiteResult
from pipeline.services import Runtime, Services
from pipeline.wiring import github_app, make_runtime, settings_with, wire


def check(
    repos: Annotated[
        list[str] | None,
        typer.Argument(metavar="[REPO]...", help="Local git repositories, or OWNER/NAME with the App."),
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every repository that the App is installed on.")
    ] = False,
    sandbox: shared.Sandbox = None,
    setup: shared.Setup = None,
    test: shared.Test = None,
    json: shared.Json = False,
) -> None:
    """Set repositories up and run their tests, as a run would. Exits with 1 unless all are ready."""
    if every == bool(repos):
        raise UsageError("Give either a repository or --all.")
    options = Options(sandbox=sandbox, setup=setup, test=test)
    services = wire(settings_with(options))
    runtime = make_runtime(services.settings, service=False)
    runtime.sandboxes.backend  # noqa: B018 - no sandbox is the machine's failure, not a repository's
    repositories = [_named(services, name) for name in repos] if repos else _installed(services)
    alone = not every and len(repositories) == 1
    results = []
    for repository in repositories:
        results.append(_examine(services, runtime, repository, options, alone=alone))
        if not json:
            print_findings(out(), results[-1], in_full=alone)
    if json:
        print_json(results[0] if alone else results)
    elif not alone:
        print_table(out(), results)
    raise typer.Exit(0 if all(result["ready"] for result in results) else 1)


def _named(services: Services, name: str) -> Repository:
    if (
        github_app(services)
        and name.count("/") == 1
        and not name.startswith((".", "/"))
        and not os.path.isdir(name)
    ):
        return services.locate(name)
    return Repository(forge="local", name=str(LocalRepository.find(name).path))


def _installed(services: Services) -> list[Repository]:
    if (github := github_app(services)) is None:
        raise UsageError("--all needs the GitHub App; run `fixbox github setup`.")
    return [
        Repository(forge="github", name=info.full_name, id=info.id, installation=installation.id)
        for installation in github.installations()
        if not installation.suspended
        for info in github.repositories(installation.id)
        if not info.archived
    ]


def _examine(
    services: Services, runtime: Runtime, repository: Repository, options: Options, *, alone: bool
) -> Findings:
    def progress(line: str) -> None:
        if alone:
            err().print(text(line, "dim"))

    log = SetupLog(progress)
    findings: Findings = {"repository": repository.name, "status": "failed", "ready": False, "problem": None}
    findings["toolchains"] = {}
    try:
        environment = set_up(runtime, services.open_forge(repository, options), progress, log=log)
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
        if alone and isinstance(error, UsageError):
            raise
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
