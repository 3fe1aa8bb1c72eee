"""What people see on the ticket: one status comment, a link to the pull request, and its status."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pipeline.errors import TryLater
from pipeline.gates import wording
from pipeline.gates.merging import merge_gate
from pipeline.jira.client.api import JiraRefused
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import JiraIssue
from pipeline.jira.following import look_up, save_ticket, ticket_of
from pipeline.jira.markup.escaping import inert_jira, jira_block
from pipeline.jira.markup.text import inert_wiki, monospace
from pipeline.jira.recalling import traces_in
from pipeline.requests.recovering import packed_trace
from pipeline.runs.change import Change
from pipeline.runs.run import Run, current_run, last_request
from pipeline.runs.states import STOPPED, State
from pipeline.services import Services
from pipeline.store.jobs import Lease
from pipeline.untrusted.invisible import reveal_invisible
from pipeline.untrusted.outgoing import clip
from templates import render

STATUS = "status"
COMMENT_LIMIT = 32_000
"""Jira refuses a comment past 32,767 characters."""


def report_to_ticket(services: Services, jira: Jira, lease: Lease, change: Change) -> None:
    newest = services.store.changes.on_subject(change.subject)
    if newest is None or newest.id != change.id:
        return
    try:
        if issue := look_up(jira, change):
            _report(services, jira, lease, change, issue)
    except TryLater as error:
        _note_once(services, lease, f"The ticket is not up to date. {error}")
        raise


def _report(services: Services, jira: Jira, lease: Lease, change: Change, issue: JiraIssue) -> None:
    runs = services.store.runs.of_change(change.id)
    try:
        _link_and_move(services, jira, lease, change, runs, issue)
    finally:  # a workflow that keeps failing must not keep the news from the ticket
        # Entering the edit also stops a worker that has lost its lease from writing beside its successor.
        with services.store.edit(change.id, lease) as edit:
            change, runs = edit.change, edit.runs()
        if not _already_shown(jira, issue, current_run(runs)):
            trace = packed_trace(services.store, change, runs)
            jira.ensure_comment(issue, STATUS, status_text(services, change, runs), trace)


def _already_shown(jira: Jira, issue: JiraIssue, run: Run) -> bool:
    """Of a recovered run, the comment holds more detail than could be written now."""
    comments = jira.comments(issue) if run.is_as_recovered else []
    return any(trace.state_of(run.id) is run.state for each in comments for trace in traces_in(jira, each))


def status_text(services: Services, change: Change, runs: list[Run]) -> str:
    """A plan or patch that does not fit is never shown in part."""
    run = current_run(runs)
    patch = services.store.runs.attachment(run.id, "patch") if run.state is State.AWAITING_PUBLISH else None
    if run.state is State.AWAITING_PLAN:
        held, exact = inert_wiki(reveal_invisible(run.plan or "")), True
    else:
        held, exact = _patch_block(patch) if patch else ("", True)
    write = partial(
        render,
        "jira/status.txt",
        run=run,
        change=change,
        gate=merge_gate(change),
        exact=exact,
        paused=services.store.facts.is_paused(change.repository.name),
        wording=wording,
        url=services.run_url(run.id),
        prose=lambda text: inert_wiki(clip(text or "", 3000)),
        sentence=lambda text: inert_wiki(" ".join(clip(text, 600).split())),
        line=lambda text, limit=200: inert_jira(clip(text, limit)),
        block=lambda text: jira_block(clip(text, 2500)),
        span=lambda text: monospace(clip(text, 200)),
    )
    for text in (write(held=held, brief=False), write(held=None, brief=False)):
        if len(text.encode("utf-16-le")) <= 2 * COMMENT_LIMIT:
            return text
    return write(held=None, brief=True)


def _patch_block(patch: bytes) -> tuple[str, bool]:
    """Spelled out, never dropped: whoever approves must have seen every byte. And whether it is exact."""
    text = reveal_invisible(patch.decode(errors="backslashreplace").replace("\r\n", "\n"))
    block = jira_block(text.replace("\u2028", "<U+2028>").replace("\u2029", "<U+2029>"))
    return block, patch.rstrip(b"\n") in block.encode()


def _link_and_move(
    services: Services, jira: Jira, lease: Lease, change: Change, runs: list[Run], issue: JiraIssue
) -> None:
    assert change.ticket
    statuses = services.settings.jira.transitions_in(issue.project).model_dump()
    reported, problems = list(change.ticket.reported), []
    moves = [(f"{moment} {run.id}", statuses[moment]) for moment, run in _moments(change, runs)]
    due = [(mark, status) for mark, status in moves if status and mark not in reported]
    try:
        if change.pull and (mark := f"link {change.state}") not in reported:
            title = f"Pull request {change.repository.name}#{change.pull.number}"
            try:
                jira.ensure_link(issue, change.pull.url, title, resolved=change.state != "open")
            except JiraRefused as error:
                problems.append(f"Fixbox could not link the pull request. {error} It needs Link issues.")
            reported.append(mark)
        for mark, status in due:
            # A person who resolved the ticket, or took it straight to the last status, is not overruled.
            if not issue.is_done and issue.status.casefold() != due[-1][1].casefold():
                try:
                    jira.ensure_status(issue, status)
                    issue = issue.model_copy(update={"status": status})
                except JiraRefused as error:
                    problems.append(f"Fixbox could not move this ticket to {status}. {error}")
            reported.append(mark)
    finally:
        if tuple(reported) != change.ticket.reported:
            with services.store.edit(change.id, lease) as edit:
                save_ticket(
                    edit, replace(ticket_of(edit), reported=tuple(reported), problems=tuple(problems))
                )
                for problem in problems:
                    edit.note(runs[-1], "progress", problem)


def _moments(change: Change, runs: list[Run]) -> Iterator[tuple[str, Run]]:
    """All that the change has been through, in order, since a workflow may allow no short cut."""
    run = next((run for run in runs if run.published_at), last_request(runs))
    yield "start", run
    if run.published_at:
        yield "review", run
    if change.state == "merged":
        yield "merge", run
    elif change.state == "closed" or (run.state in STOPPED and not run.published_at):
        yield "failure", run


def _note_once(services: Services, lease: Lease, problem: str) -> None:
    with services.store.edit(lease.job.subject, lease) as edit:
        run, ticket = edit.runs()[-1], ticket_of(edit)
        if (mark := f"{problem} {run.id}") not in ticket.reported:
            save_ticket(edit, replace(ticket, reported=(*ticket.reported, mark)))
            edit.note(run, "progress", problem)
