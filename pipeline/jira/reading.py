"""A request from a ticket, built from its text as it stood when a listed person asked."""

from datetime import datetime, timedelta
from typing import NamedTuple

from pipeline.errors import UsageError
from pipeline.jira.attachments import read_attachments
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import JiraComment, JiraIssue
from pipeline.jira.events import Person, TicketText
from pipeline.jira.markup.text import as_source, clean_markup, command_in
from pipeline.jira.people import People
from pipeline.requests.commands import Refusal
from pipeline.requests.report import TITLE_LIMIT
from pipeline.runs.identifiers import text_digest
from pipeline.runs.request import Omission, Request
from pipeline.untrusted.incoming import clean_plain
from pipeline.untrusted.markdown import fenced
from pipeline.untrusted.outgoing import clip
from templates import render

RECENT_EDIT = timedelta(minutes=1)
COMMENTS = 20
COMMENT_LIMIT = 6000

_READ_FIELDS = {"summary", "description", "component", "components", "project"}


class _KeptComment(NamedTuple):
    comment: JiraComment
    author: str
    text: str


def ticket_digest(issue: JiraIssue) -> str:
    return text_digest(issue.summary, as_source(issue.description))


def read_ticket(
    jira: Jira, people: People, issue: JiraIssue, by: Person, at: datetime, as_sent: TicketText | None
) -> tuple[str, Request]:
    """A change's title, and the request. `issue` must come with its history."""
    revised_by_requester = _check_edits(people, issue, by, at)
    text = as_sent if as_sent and not revised_by_requester else issue.text
    heading = clean_plain(text.summary)
    try:
        description = clean_markup(text.description)
    except UsageError as error:
        raise Refusal(str(error)) from None
    comments = jira.comments(issue)
    kept, withheld = _discussion(jira, people, comments, at)
    files = read_attachments(
        jira,
        issue,
        until=at,
        read=[each.comment.body for each in kept],
        restricted=[each.body for each in comments if each.restricted],
    )
    skipped = (Omission(kind="attachment", content=file) for file in files.skipped)
    title = " ".join(heading.text.split())[:TITLE_LIMIT] or issue.key
    report = render(
        "jira/report.md",
        title=title,
        description=description.text,
        files=[(name, fenced(content)) for name, content in files.texts],
        comments=[(each.author, each.text) for each in kept],
    )
    return title, Request(
        by=people.name_of(by),
        report=report,
        dropped=(*heading.dropped, *description.dropped, *files.dropped, *skipped, *withheld),
        report_hash=ticket_digest(issue),
        comments=tuple(each.comment.id for each in kept),
    )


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


def _discussion(
    jira: Jira, people: People, comments: list[JiraComment], at: datetime
) -> tuple[list[_KeptComment], list[Omission]]:
    """Who said what, and what was withheld. A fixer could quote a restricted comment, so it reads none."""
    kept: list[_KeptComment] = []
    withheld: list[Omission] = []
    earlier = [each for each in comments if each.created < at and not jira.is_me(each.author.account)]
    for comment in earlier[-COMMENTS:]:
        author, number = comment.author.person, f"number {comment.id}"
        if comment.restricted:
            withheld.append(Omission(kind="a restricted comment", content=number))
        elif comment.written > at:
            withheld.append(Omission(kind="a comment edited after the request", content=number))
        elif not (
            author and people.may_ask(author) and people.may_ask((comment.editor or comment.author).person)
        ):
            withheld.append(Omission(kind="a comment by someone who may not ask", content=number))
        elif not command_in((text := clean_markup(comment.body)).text):
            kept.append(_KeptComment(comment, people.name_of(author), clip(text.text, COMMENT_LIMIT)))
            withheld += text.dropped
    return kept, withheld
