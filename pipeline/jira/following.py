"""Keeping a change in step with its ticket: its key, its text, and whether it may still be worked on."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pipeline.config.tightening import resolve_policy
from pipeline.jira.client.api import JiraNotFound
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import JiraIssue
from pipeline.jira.mapping import require_mapped
from pipeline.jira.markup.text import clean_markup
from pipeline.jira.people import People
from pipeline.jira.reading import listed_editor, ticket_digest
from pipeline.ports import Amended, Forge
from pipeline.requests.commands import Refusal
from pipeline.runs.change import ASKING, Change, Ticket
from pipeline.runs.run import Run
from pipeline.runs.states import UNFINISHED
from pipeline.runs.status import Ended, cancelled, closed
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


def changes_of(services: Services, ticket_id: str) -> list[Change]:
    """Its fixes, newest first, then its questions."""
    subject, changes = subject_of(ticket_id), services.store.changes
    return [*changes.all_on_subject(subject), *changes.all_on_subject(ASKING + subject)]


def ticket_of(edit: Edit) -> Ticket:
    assert edit.change.ticket
    return edit.change.ticket


def save_ticket(edit: Edit, ticket: Ticket) -> None:
    if ticket != edit.change.ticket:
        edit.save_change(replace(edit.change, ticket=ticket))


def ticket_objection(
    services: Services, jira: Jira, run: Run, change: Change, forge: Forge
) -> Ended | Amended | None:
    """Brings the change's record of its ticket up to date on the way."""
    issue = look_up(jira, change)
    allowed = resolve_policy(services.settings, change.repository.name).policy.ticket_text_in_public
    confidential = forge.is_public() and not allowed
    withdrawn = _withdrawn(jira, issue, services.store.runs.of_change(change.id))
    with services.store.edit(change.id) as edit:
        save_ticket(edit, replace(ticket_of(edit), confidential=confidential))
        _refresh(edit, jira, issue)
        # A briefing repeats what earlier runs were asked, and what they made of it.
        if _mark_withdrawn(edit, withdrawn) and run.brief.text:
            withdrawn.add(run.id)
    found = _objection(services, jira, run, issue, withdrawn)
    return found if isinstance(found, Ended) else _misplaced(services, run, change, issue) or found


def follow(services: Services, jira: Jira, change: Change) -> JiraIssue | None:
    """Look at the ticket again, and stop the runs that it no longer stands behind."""
    # Runs are listed first: one that starts later may have read newer text than we are about to.
    known = {run.id: run for run in services.store.runs.of_change(change.id) if run.state in UNFINISHED}
    issue = look_up(jira, change)
    withdrawn = _withdrawn(jira, issue, list(known.values()))
    objections = {id: _objection(services, jira, run, issue, withdrawn) for id, run in known.items()}
    with services.store.edit(change.id) as edit:
        _refresh(edit, jira, issue)
        for run in edit.runs():
            # A listed person's edit is for the run itself to take up.
            if run.state in UNFINISHED and isinstance(objection := objections.get(run.id), Ended):
                edit.move(run, objection)
    return issue


def look_up(jira: Jira, change: Change) -> JiraIssue | None:
    assert change.ticket
    try:
        return jira.issue(change.ticket.id)
    except JiraNotFound:
        return None


def _refresh(edit: Edit, jira: Jira, issue: JiraIssue | None) -> None:
    if issue:
        save_ticket(
            edit,
            replace(ticket_of(edit), key=issue.key, url=jira.url_of(issue), secured=bool(issue.security)),
        )


def _withdrawn(jira: Jira, issue: JiraIssue | None, runs: Sequence[Run]) -> set[str]:
    """The runs that used a comment which is public no more. One hidden from us looks deleted."""
    if issue is None or not any(run.request.comments for run in runs):
        return set()
    public = {comment.id for comment in jira.comments(issue) if not comment.restricted}
    return {run.id for run in runs if not public.issuperset(run.request.comments)}


def _mark_withdrawn(edit: Edit, withdrawn: Collection[str]) -> list[Run]:
    """Returns the finished runs of which that is news."""
    finished = (run for run in edit.runs() if run.state not in UNFINISHED)
    news = [run for run in finished if run.id in withdrawn and not run.request.withdrawn]
    return [edit.save(replace(run, request=replace(run.request, withdrawn=True))) for run in news]


def _misplaced(services: Services, run: Run, change: Change, issue: JiraIssue | None) -> Ended | None:
    """A retry can also come from the pages or the command line. Work that has begun follows its ticket."""
    if issue and run.request.report_hash and run.commits is None:
        try:
            require_mapped(services, issue, change)
        except Refusal as refusal:
            return closed(str(refusal))
    return None


def _objection(
    services: Services, jira: Jira, run: Run, issue: JiraIssue | None, withdrawn: Collection[str]
) -> Ended | Amended | None:
    if issue is None:
        return cancelled("The ticket was deleted, or Fixbox may no longer see it.")
    if issue.security:
        return closed(SECURED)
    if run.id in withdrawn:
        return closed(_WITHDRAWN)
    if run.request.report_hash is None:
        return None  # asked for on the pull request, or only a question
    if issue.is_done:
        return cancelled("The ticket was resolved.")
    if run.request.report_hash != ticket_digest(issue):
        issue = jira.issue(issue.id, history=True)
        read_at = run.request.report_read_at or run.created_at
        if editor := listed_editor(People(jira, services.settings.jira, issue), issue, read_at):
            return Amended(editor, ticket_digest(issue), clean_markup(issue.description))
        return closed(
            "The ticket was edited after the request, so nothing was pushed; "
            "read it again, then comment `/fixbox fix` or `/fixbox plan`."
        )
    return None
