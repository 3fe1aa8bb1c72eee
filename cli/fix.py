"""`fixbox fix`: one run, on a local repository or a GitHub issue."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cli import options as shared
from cli.commanding import start_change
from cli.local_run import conclude, drive, start_local
from cli.terminal import err
from pipeline.config.files import decode
from pipeline.errors import UsageError
from pipeline.fixers.model.start_up import endpoints
from pipeline.git.local import LocalRepository
from pipeline.runs.change import Options, Repository
from pipeline.runs.identifiers import now
from pipeline.runs.request import REPORT_LIMIT
from pipeline.runs.run import Run
from pipeline.services import Services
from pipeline.wiring import settings_with, wire


def fix(
    repo: Annotated[
        str, typer.Argument(metavar="REPO | ISSUE_URL", help="A local git repository, or an issue.")
    ],
    issue: Annotated[str | None, typer.Option(metavar="TEXT", help="The bug report.")] = None,
    issue_file: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A file with the report; - for standard input.")
    ] = None,
    pr: Annotated[
        bool, typer.Option("--pr", help="For an issue's URL: push, and open the pull request.")
    ] = False,
    plan: Annotated[bool, typer.Option("--plan", help="Make a plan, and wait for its approval.")] = False,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Start from this, not the current branch.")
    ] = None,
    setup: shared.Setup = None,
    test: shared.Test = None,
    sandbox: shared.Sandbox = None,
    model: shared.Model = None,
    model_url: shared.ModelUrl = None,
    json: shared.Json = False,
) -> None:
    """Fix a bug, ending on a fixbox/ branch. Your checkout, index and current branch stay untouched.

    For a GitHub issue's URL, set GH_TOKEN; no App or server is needed.
    """
    options = Options(base=base, setup=setup, test=test, sandbox=sandbox, model=model, model_url=model_url)
    services = wire(settings_with(options))
    list(endpoints(services.settings))  # a missing key is better heard of now than after the installs
    if repo.lower().startswith(("http://", "https://")):
        if issue is not None or issue_file:
            raise UsageError("An issue's URL is the report; leave out --issue and --issue-file.")
        options = replace(options, personal_token=True, open_pull=pr)
        run = _start_from_url(services, repo, options, plan)
    else:
        if pr:
            raise UsageError("--pr needs a GitHub issue's URL in place of a local repository.")
        local = LocalRepository.find(repo)
        options = replace(options, base=local.name_of(base) if base else local.current_branch())
        title, body = split_report(_report(issue, issue_file))
        run = start_local(services, str(local.path), title, body, options, plan=plan, typed=issue is not None)
        if not base and local.has_uncommitted_work():
            err().print("Your uncommitted changes are not part of this run.", style="yellow")
    raise conclude(services.store, *drive(services, run.change), json=json)


def _report(text: str | None, file: Path | None) -> str:
    if (text is None) == (file is None):
        raise UsageError("Describe the bug with either --issue TEXT or --issue-file PATH.")
    if text is not None:
        return decode(text.encode(errors="surrogateescape"), "--issue")
    most = 4 * REPORT_LIMIT + 4  # the widest encoding, and its mark
    try:
        with sys.stdin.buffer if str(file) == "-" else open(str(file), "rb") as stream:
            data = stream.read(most + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {file} ({error.strerror}); check --issue-file.") from None
    if len(data) > most:
        raise UsageError(f"{file} is over {REPORT_LIMIT:,} characters; shorten it to what shows the problem.")
    return decode(data, str(file))


def split_report(report: str) -> tuple[str, str]:
    """A first line that is a plain heading is the title. Otherwise the whole text is the body."""
    first, _, rest = report.strip().partition("\n")
    heading = re.fullmatch(r"#+[ \t]+([^<!\[]+)", first)
    return (heading[1].strip(), rest.strip("\n")) if heading else ("", report)


def _start_from_url(services: Services, url: str, options: Options, plan: bool) -> Run:
    from cli.addresses import ISSUE, forge_at, unreadable
    from pipeline.github.client.errors import NotFound
    from pipeline.github.conversation import Occasion
    from pipeline.github.reading import read_request

    forge, number = forge_at(services, url, options, ISSUE)
    try:
        info, issue = forge.info, forge.api.issues.get(number)
    except NotFound:
        raise unreadable(forge, number) from None
    if issue.is_pull:
        raise UsageError(f"{forge.repository.name}#{number} is a pull request; give an issue's URL.")
    read = read_request(forge, issue, forge.own_login, Occasion(number, is_pull=False, at=now()))
    repository = Repository(forge="github", name=info.full_name, id=info.id)
    return start_change(
        services,
        repository,
        read.title,
        read.request,
        options,
        plan=plan,
        issue=issue.number,
        images=read.images,
    )
