"""A request from a ticket, built from its text as it stood when a listed person asked."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from pipeline.errors import UsageError
from pipeline.jira.attachments import read_attachments
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import JiraComment, JiraIssue
from pipeline.jira.events import Person, TicketText
from pipeline.jira.markup.text import as_source, clean_markup
from pipeline.jira.people import People
from pipeline.requests.commands import Refusal
from pipeline.requests.report import TITLE_LIMIT, ReadRequest, with_context
from pipeline.runs.identifiers import text_digest
from pipeline.runs.request import Request
from pipeline.untrusted.context import build_context
from pipeline.untrusted.conversation import EDITED, QUOTE_IT, CleanReport, Gap, Posting, Voice
from pipeline.untrusted.dropped import Cleaned
from pipeline.untrusted.incoming import clean_plain

RECENT_EDIT = timedelta(minutes=1)
ANSWER_MARKER = "answer"

_READ_FIELDS = {"summary", "description", "component", "components", "project"}
# A fixer could quote a restricted comment, so it reads none.
_RESTRICTED = Gap("a restricted comment", "repeat what may be public in a comment that is")
_UNLISTED = Gap("a comment by someone who may not ask", QUOTE_IT)


def ticket_digest(issue: JiraIssue) -> str:
    return text_digest(issue.summary, as_source(issue.description))


def read_ticket(
    jira: Jira,
    people: People,
    issue: JiraIssue,
    by: Person,
    at: datetime,
    as_sent: TicketText | None,
    *,
    told_apart: Collection[str] = (),
    sees_images: bool = False,
) -> ReadRequest:
    """`issue` must come with its history. The comments `told_apart` are the request's own instructions."""
    revised_by_requester = _check_edits(people, issue, by, at)
    text = as_sent if as_sent and not revised_by_requester else issue.text
    heading = clean_plain(text.summary)
    try:
        description = clean_markup(text.description)
    except UsageError as error:
        raise Refusal(str(error)) from None
    comments = jira.comments(issue)
    earlier = [each for each in comments if each.created < at and each.id not in told_apart]
    remarks = [remark for each in earlier if (remark := _remark(jira, people, each, at))]
    public = {*told_apart, *(each.id for each in remarks if isinstance(each.voice, Voice))}
    files = read_attachments(
        jira,
        issue,
        until=at,
        read=[each.body for each in comments if each.id in public and not each.restricted],
        restricted=[each.body for each in comments if each.restricted],
    )
    report = CleanReport(heading, description, f"This is ticket {issue.key}.")
    context = build_context(report, remarks, exhibits=lambda _: files, sees_images=sees_images)
    own = {each.id for each in remarks if each.voice is Voice.OWN}
    request = Request(
        by=people.name_of(by),
        report=context.text,
        report_hash=ticket_digest(issue),
        report_read_at=at,
        comments=tuple(id for id in context.remarks if id not in own),
    )
    read = ReadRequest(
        " ".join(heading.text.split())[:TITLE_LIMIT] or issue.key,
        with_context(request, context),
        context.images,
    )
    return replace(read, only_a_title=not (description.text or context.remarks or issue.attachments))


def _remark(jira: Jira, people: People, comment: JiraComment, at: datetime) -> Posting | None:
    author, editor = comment.author.person, (comment.editor or comment.author).person
    name = people.name_of(author) if author else "someone"
    if jira.is_me(comment.author.account):
        if not (jira.has_marker(comment, ANSWER_MARKER) and editor == author):
            return None
        return Posting(
            comment.id, name, Cleaned(clean_markup(comment.body).text.rpartition("\n")[0]), Voice.OWN
        )
    if comment.restricted:
        return Posting(comment.id, name, Cleaned(f"number {comment.id}"), _RESTRICTED)
    if comment.written > at:
        return Posting(comment.id, name, Cleaned(f"number {comment.id}"), EDITED)
    listed = people.may_ask(author) and people.may_ask(editor)
    return Posting(comment.id, name, clean_markup(comment.body), Voice.WRITER if listed else _UNLISTED)


def _check_edits(people: People, issue: JiraIssue, by: Person, at: datetime) -> bool:
    """Refuses text that the requester may not have read. True if they changed it themselves since."""
    revised = False
    for entry in issue.history:
        if entry.created <= at - RECENT_EDIT or _READ_FIELDS.isdisjoint(i.field.lower() for i in entry.items):
            continue
        if entry.author.account == by.account:
            revised = revised or entry.created > at
        elif entry.created > at:
            raise Refusal(
                "The ticket was edited after the request; read it again, then comment `/fixbox fix`."
            )
        elif not people.may_ask(entry.author.person):
            raise Refusal(
                "Someone who may not ask Fixbox edited the ticket less than a minute before the request; "
                "read it again, and ask once more when a minute has passed."
            )
    return revised


def listed_editor(people: People, issue: JiraIssue, since: datetime) -> str | None:
    """Who last edited the text, if every edit since then is by someone who may ask."""
    editors = [
        entry.author.person
        for entry in sorted(issue.history, key=lambda entry: entry.created)
        if entry.created > since
        and any(item.field.lower() in ("summary", "description") for item in entry.items)
    ]
    last = editors[-1] if editors and all(map(people.may_ask, editors)) else None
    return people.name_of(last) if last else None
