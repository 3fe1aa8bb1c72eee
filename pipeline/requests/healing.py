"""Requests that Fixbox makes of itself, for a red build."""

from datetime import datetime

from pipeline.requests.commands import Done, Sender, Start
from pipeline.requests.dispatch import dispatch
from pipeline.runs.change import Change, Repository
from pipeline.runs.request import Request
from pipeline.services import Services

_BUILD_WATCHER = "the build watcher"


def pull_build_cause(repository: Repository, head: str) -> str:
    """One run for a commit, however many workflows, suites and checks report it red."""
    return f"build:{repository.id}:{head}"


def heal_pull(services: Services, change: Change, head: str, log: str, at: datetime) -> Done:
    request = Request(
        kind="repair", by=_BUILD_WATCHER, automatic=True, on_pull=True, instructions=log, failed_head=head
    )
    sender = Sender(_BUILD_WATCHER, change.repository.forge, at, pull_build_cause(change.repository, head))
    return dispatch(services, sender, Start(change, request))


def heal_branch(services: Services, repository: Repository, branch: str, head: str, log: str) -> Done:
    """One change for a broken branch, however many builds and pull requests point to it."""
    title = f"Repair the build of {branch}"
    draft = Change(source=repository.forge, repository=repository, subject=f"branch:{branch}", title=title)
    request = Request(kind="repair", by=_BUILD_WATCHER, automatic=True, instructions=log, failed_head=head)
    sender = Sender(_BUILD_WATCHER, repository.forge, cause=f"branch-build:{repository.id}:{head}")
    return dispatch(services, sender, Start(draft, request, only_if_idle=True))
