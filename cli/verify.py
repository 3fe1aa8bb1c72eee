"""`fixbox verify`: the proof of commits that anyone wrote, in a local repository or a pull request."""

from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import typer

from cli import options as shared
from cli.commanding import start_change
from cli.local_run import conclude, drive, exit_status
from cli.terminal import err
from pipeline.errors import UsageError
from pipeline.git.comparing import find_range
from pipeline.git.local import LocalRepository
from pipeline.requests.verifying import read_verification
from pipeline.runs.change import Options, Repository
from pipeline.runs.request import Comparison
from pipeline.runs.reviews import OPERATOR
from pipeline.runs.states import State
from pipeline.wiring import settings_with, wire


class Requirement(StrEnum):
    PROVEN = "proven"


def verify(
    repo: Annotated[
        str, typer.Argument(metavar="REPO | PR_URL", help="A local git repository, or a pull request.")
    ] = ".",
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Compare with this. Default: the default branch.")
    ] = None,
    head: Annotated[str | None, typer.Option(metavar="REF", help="Prove this. Default: HEAD.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="The verdict alone, with no hunk tried.")] = False,
    require: Annotated[
        Requirement | None, typer.Option(case_sensitive=False, help="Exit with 1 unless the proof is strong.")
    ] = None,
    allow_dependencies: Annotated[
        bool, typer.Option("--allow-dependencies", help="Install the dependencies that the head changes.")
    ] = False,
    setup: shared.Setup = None,
    test: shared.Test = None,
    sandbox: shared.Sandbox = None,
    json: shared.Json = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the result as Markdown.")] = False,
) -> None:
    """Prove a branch or a pull request, with no model and no key. Nothing is changed or pushed.

    Exits with 0 for proven or passing, 1 for failing, and 3 for a flag or untested.
    For a GitHub pull request's URL, set GH_TOKEN; read access is enough.
    """
    if json and markdown:
        raise UsageError("Choose one of --json and --markdown; `fixbox show RUN --json` prints it later.")
    options, link = Options(setup=setup, test=test, sandbox=sandbox), None
    settings = settings_with(options)
    no_app = settings.github.model_copy(update={"app_id": None})  # it is never used here, and slow to load
    services = wire(settings.model_copy(update={"github": no_app}))
    if repo.lower().startswith(("http://", "https://")):
        if base is not None or head is not None:
            raise UsageError("A pull request has its own base and head; leave out --base and --head.")
        from cli.addresses import pull_at

        options = replace(options, personal_token=True)
        repository, title, link, asked = pull_at(services, repo, options)
    else:
        local = LocalRepository.find(repo)
        found = find_range(local, base, "HEAD" if head is None else head)
        repository, title = Repository(forge="local", name=str(local.path)), found.subject
        options = replace(options, base=found.target)
        asked = Comparison(head=found.head, target=found.target, tip=found.tip, merge_base=found.merge_base)
        if head in (None, "HEAD") and local.has_uncommitted_work(untracked=True):
            err().print("Your uncommitted changes and untracked files are not verified.", style="yellow")
    asked = replace(asked, quick=quick, dependencies_allowed=allow_dependencies)
    title, request = read_verification(title, asked, by=OPERATOR)
    started = start_change(services, repository, title, request, options, verified_pull=link)
    run, change = drive(services, started.change)
    if markdown:
        from pipeline.github.rendering import markdown as render

        print(render("verify.md", run, None, attended=True))
    if not markdown or run.state is State.FAILED:
        conclude(services.store, run, change, json=json)
    status = exit_status(run, require_proven=require is not None)
    if status == 1 and exit_status(run) != 1:
        err().print("This is less than the strong proof that `--require proven` asks for.", style="red")
    raise typer.Exit(status)
