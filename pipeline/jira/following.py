"""Keeping a change in step with its ticket: its key, its text, and whether it may still be worked on."""

from collections.abc import Collection, Sequence
from typing import Any

from pipeline.config.tightening import resolve_policy
from pipeline.jira.client.api import NotFound
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import Issue
from pipeline.jira.mapping import require_mapped
from pipeline.jira.reading import ticket_digest
from pipeline.phases.active_run import ActiveRun
from pipeline.ports import GitHubPlace
from pipeline.requests.start import Refusal
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.states import UNFINISHED, State
from pipeline.services import Services
from pipeline.store.editing import Edit

SECURED = (
    "The ticket has a security level, and nothing of a secured ticket may reach GitHub; "
    "describe the problem in an ordinary ticket."
)
_WITHDRAWN = (
    "A comment that the fixer was given has since been restricted or deleted, so nothing was pushed; "
    "comment `/fixbox fix` to start without it."
)


def subject_of(ticket_id: str) -> str:
    return f"jira:{ticket_id}"


def update_ticket(edit: Edit, **fields: Any) -> None:
    assert edit.change.ticket
    if (ticket := edit.change.ticket.model_copy(update=fields)) != edit.change.ticket:
        edit.update_change(ticket=ticket)


def ticket_stands(active: ActiveRun) -> bool:
    """Asked before work starts and again before a push. If not, the run is stopped with the reason."""
    jira, place = active.services.jira(), active.place
    issue = look_up(jira, active.change)
    assert isinstance(place, GitHubPlace)
    allowed = resolve_policy(active.services.settings, place.repository.name).policy.ticket_text_in_public
    # Asked afresh: the repository may have been made public while the fixer worked.
    confidential = not (place.api.info().private or allowed)
    withdrawn = _withdrawn(jira, issue, active.services.store.runs.of_change(active.change.id))
    with active.edit() as edit:
        update_ticket(edit, confidential=confidential)
        _refresh(edit, jira, issue)
        # A briefing repeats what earlier runs were asked, and what they made of it.
        if _mark_withdrawn(edit, withdrawn) and active.run.briefing:
            withdrawn.add(active.run.id)
    if objection := _objection(active.run, issue, withdrawn) or _misplaced(active, issue):
        active.move(*objection)
    return objection is None


def follow(services: Services, change: Change) -> Issue | None:
    """Look at the ticket again, and stop the runs that it no longer stands behind."""
    # Runs are listed first: one that starts later may have read newer text than we are about to.
    known = {run.id: run for run in services.store.runs.of_change(change.id) if run.state in UNFINISHED}
    issue = look_up(services.jira(), change)
    withdrawn = _withdrawn(services.jira(), issue, list(known.values()))
    with services.store.edit(change.id) as edit:
        _refresh(edit, services.jira(), issue)
        for run in edit.runs():
            if (
                run.id in known
                and run.state in UNFINISHED
                and (objection := _objection(run, issue, withdrawn))
            ):
                edit.move(run, *objection)
    return issue


def look_up(jira: Jira, change: Change) -> Issue | None:
    assert change.ticket
    try:
        return jira.issue(change.ticket.id)
    except NotFound:
        return None


def _refresh(edit: Edit, jira: Jira, issue: Issue | None) -> None:
    if issue:
        update_ticket(edit, key=issue.key, url=jira.url_of(issue), secured=bool(issue.security))


def _withdrawn(jira: Jira, issue: Issue | None, runs: Sequence[Run]) -> set[str]:
    """The runs that used a comment which is public no more. One hidden from us looks deleted."""
    if issue is None or not any(run.request.comments for run in runs):
        return set()
    public = {comment.id for comment in jira.comments(issue) if not comment.restricted}
    return {run.id for run in runs if not public.issuperset(run.request.comments)}


def _mark_withdrawn(edit: Edit, withdrawn: Collection[str]) -> bool:
    """True if that is news of any finished run."""
    finished = (run for run in edit.runs() if run.state not in UNFINISHED)
    news = [run for run in finished if run.id in withdrawn and not run.request.withdrawn]
    for run in news:
        edit.update(run, request=run.request.model_copy(update={"withdrawn": True}))
    return bool(news)


def _misplaced(active: ActiveRun, issue: Issue | None) -> tuple[State, str] | None:
    """A retry can also come from the pages or the command line. Work that has begun follows its ticket."""
    if issue and active.run.request.report_hash and active.run.base is None:
        try:
            require_mapped(active.services, issue, active.change)
        except Refusal as refusal:
            return State.CLOSED, str(refusal)
    return None


def _objection(run: Run, issue: Issue | None, withdrawn: Collection[str]) -> tuple[State, str] | None:
    if issue is None:
        return State.CANCELLED, "The ticket was deleted, or Fixbox may no longer see it."
    if issue.security:
        return State.CLOSED, SECURED
    if run.id in withdrawn:
        return State.CLOSED, _WITHDRAWN
    if run.request.report_hash is None:
        return None  # asked for on the pull request
    if issue.is_done:
        return State.CANCELLED, "The ticket was resolved."
    if run.request.report_hash != ticket_digest(issue):
        return State.CLOSED, (
            "The ticket was edited after the request, so nothing was pushed; "
            "read it again, then comment `/fixbox fix` or `/fixbox plan`."
        )
    return None
