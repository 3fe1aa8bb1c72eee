"""Handing commands to the dispatcher. Whoever can run `fixbox` on this database is the operator."""

import shlex
from dataclasses import replace

from pipeline.errors import UsageError
from pipeline.requests.commands import Command, Done, Sender, Start
from pipeline.requests.dispatch import dispatch
from pipeline.runs.change import COMMAND_LINE, Change, Options, PullLink, Repository
from pipeline.runs.identifiers import new_id
from pipeline.runs.request import Request
from pipeline.runs.reviews import OPERATOR
from pipeline.runs.run import Run
from pipeline.services import Services


def command_as_operator(services: Services, command: Command) -> Done:
    return dispatch(services, Sender(OPERATOR, COMMAND_LINE), command)


def start_change(
    services: Services,
    repository: Repository,
    title: str,
    request: Request,
    options: Options,
    *,
    plan: bool = False,
    issue: int | None = None,
    verified_pull: PullLink | None = None,
    images: tuple[bytes, ...] = (),
) -> Run:
    require_unpaused(services, repository.name)
    subject = f"{COMMAND_LINE}:{new_id()}"
    draft = Change(
        source=COMMAND_LINE,
        repository=repository,
        subject=subject,
        title=title,
        issue=issue,
        verified_pull=verified_pull,
        options=options,
    )
    return command_as_operator(services, Start(draft, replace(request, plan_first=plan), images=images)).run


def require_unpaused(services: Services, repository: str | None = None) -> None:
    if services.store.facts.paused:
        raise UsageError("Fixbox is paused, so nothing was started; run `fixbox resume` first.")
    if repository and services.store.facts.is_paused(repository):
        raise UsageError(
            f"{repository} is paused, so nothing was started; "
            f"run `fixbox resume --repository {shlex.quote(repository)}` first."
        )
