"""`fixbox check`: is a repository ready, and what was detected?"""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer
from rich.console import Console

from cli import options as shared
from cli.terminal import err, out, print_json, text
from cli.workbench import set_up
from pipeline.environment.environments import Environment
from pipeline.environment.recipe import Project
from pipeline.errors import FixboxError, UsageError
from pipeline.git.local import LocalRepository
from pipeline.proof.baseline import baseline
from pipeline.runs.change import Options, Repository
from pipeline.runs.evidence import Outcome, SuiteResult
from pipeline.services import Runtime, Services
from pipeline.wiring import github_app, make_runtime, settings_with, wire

Findings = dict[str, Any]
FAILURES_SHOWN = 10


def check(
    repo: Annotated[
        str | None, typer.Argument(help="A local git repository, or OWNER/NAME with the App.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every repository that the App is installed on.")
    ] = False,
    sandbox: shared.Sandbox = None,
    setup: shared.Setup = None,
    test: shared.Test = None,
    json: shared.Json = False,
) -> None:
    """Set a repository up and run its tests, as a run would. Exits with 1 unless it is ready."""
    if every == (repo is not None):
        raise UsageError("Give either a repository or --all.")
    options = Options(sandbox=sandbox, setup=setup, test=test)
    services = wire(settings_with(options))
    runtime = make_runtime(services.settings, service=False)
    runtime.sandboxes.backend  # noqa: B018 - no sandbox is the machine's failure, not a repository's
    results = []
    for repository in [_named(services, repo)] if repo is not None else _installed(services):
        results.append(_examine(services, runtime, repository, options, alone=not every))
        if not json:
            _print(out(), results[-1], in_full=not every)
    ready = sum(result["ready"] for result in results)
    if json:
        print_json(results if every else results[0])
    elif every:
        out().print(f"\n{ready} of {len(results)} repositories are ready.")
    raise typer.Exit(0 if ready == len(results) else 1)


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

    findings: Findings = {"repository": repository.name, "ready": False, "problem": None, "projects": []}
    findings["toolchains"] = {}
    try:
        environment = set_up(runtime, services.open_forge(repository, options), progress)
        findings |= {
            "base": environment.base,
            "sandbox": environment.backend,
            "cached": environment.cached,
            "toolchains": environment.toolchains.versions(environment.recipe.projects),
            "services": list(environment.services),
            "projects": [asdict(project) for project in environment.recipe.projects],
            "notes": [*environment.toolchains.notes, *_notes(environment.recipe.projects)],
        }
        suite = baseline(environment, progress=progress)
    except FixboxError as error:
        if alone and isinstance(error, UsageError):
            raise
        return findings | {"problem": str(error)}
    problem = _problem(environment, suite)
    tests = {
        "passed": len(suite.ids(Outcome.PASSED)),
        "skipped": len(suite.ids(Outcome.SKIPPED)),
        "already_failing": suite.ids(Outcome.FAILED),
        "exit_status_only": suite.exit_status_only,
    }
    output = suite.output[-3000:] if problem else ""
    return findings | {"ready": problem is None, "problem": problem, "tests": tests, "output": output}


def _problem(environment: Environment, suite: SuiteResult) -> str | None:
    projects = environment.recipe.projects
    tested = [project for project in projects if project.test]
    if not tested:
        return _no_tests(projects[0])
    ran = [case for case in suite.cases.values() if case.outcome is Outcome.PASSED or case.kind == "test"]
    if suite.problem or not ran:
        check = f"{tested[0].setting('test')}, `setup` and `build`"
        return f"{suite.problem or 'No test could be run.'} Check {check}."
    return None


def _no_tests(project: Project) -> str:
    return f"No tests were found in {project.path}; set {project.setting('test')}."


def _notes(projects: Sequence[Project]) -> list[str]:
    """What goes untested in a repository that may still be ready. A monorepo's root needs no tests."""
    notes = [note for project in projects for note in project.notes]
    if any(project.test for project in projects):
        notes += [_no_tests(p) for p in projects if not p.test and p.path != "." and "test" not in p.given]
    return notes


def _print(console: Console, findings: Findings, *, in_full: bool) -> None:
    mark = text("ready    ", "bold green") if findings["ready"] else text("not ready", "bold red")
    console.print(mark, text(findings["repository"], "bold"))
    for project in findings["projects"] if in_full else ():
        source = f", detected from {', '.join(project['detected_from'])}" if project["detected_from"] else ""
        console.print(text(f"  {project['path']}: {project['stack']}{source}"))
        for key in ("setup", "build", "test"):
            if project[key]:
                given = " (set)" if key in project["given"] else ""
                console.print(
                    text(f"    {key:<6}", "dim"), text(project[key], "cyan"), text(given, "dim"), sep=""
                )
    if in_full and (toolchains := findings.get("toolchains")):
        console.print(
            text("  with " + ", ".join(f"{name} {version}" for name, version in toolchains.items()))
        )
    if tests := findings.get("tests"):
        failing = tests["already_failing"]
        console.print(
            f"  {tests['passed']} passed, {len(failing)} already failing, {tests['skipped']} skipped"
        )
        for test in failing[:FAILURES_SHOWN] if in_full else ():
            console.print(text(f"    {test}", "yellow"))
        if tests["exit_status_only"]:
            console.print(
                "  Only an exit status is read, so no fix can be proven; set `report` to a JUnit or TAP file."
            )
    for note in findings.get("notes", ()):
        console.print(text(f"  {note}", "yellow"))
    if in_full and findings.get("output"):
        console.print(text(findings["output"], "dim"))
    if findings["problem"]:
        console.print(text(f"  {findings['problem']}", "red"))
    if in_full:
        console.print(
            "To override, set `setup`, `build` or `test` in .fixbox.toml, or pass --setup or --test.",
            style="dim",
        )
