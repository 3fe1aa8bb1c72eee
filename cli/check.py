"""`fixbox check`: is a repository ready, and what was detected?"""

import os
from functools import partial
from typing import Annotated

import typer

from cli import options as shared
from cli.check_output import print_findings, print_table
from cli.housekeeping import patiently
from cli.terminal import err, out, print_json, text
from pipeline.errors import UsageError
from pipeline.git.local import LocalRepository
from pipeline.jobs.check import examine, keep_findings
from pipeline.runs.change import Options, Repository
from pipeline.services import Services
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

    def progress(line: str) -> None:
        if alone:
            err().print(text(line, "dim"))

    results = []
    for repository in repositories:
        forge = services.open_forge(repository, options)
        results.append(patiently(services.settings, partial(examine, runtime, forge, progress, strict=alone)))
        if setup is None and test is None:  # or it is not what a run would meet
            keep_findings(services, forge, results[-1])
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
