"""A request from an issue or a pull request, built from its text as it stood when a writer asked."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.github.client.records import Issue
from pipeline.github.conversation import Discussion, Occasion
from pipeline.github.events import Subject
from pipeline.github.exhibits import RECENT_EDIT
from pipeline.github.forge import GitHubForge
from pipeline.requests.commands import Refusal
from pipeline.requests.report import ReadRequest, clean_report, title_of, with_context
from pipeline.runs.identifiers import text_digest
from pipeline.runs.request import Request
from pipeline.untrusted.dropped import Cleaned


def read_request(
    forge: GitHubForge,
    subject: Subject | Issue | None,
    by: str,
    occasion: Occasion,
    words: Sequence[Cleaned] = (),
) -> ReadRequest:
    """`subject` is None for a pull request of Fixbox's, whose description is its own writing.

    `words` are the request's own, whose links are followed too.
    """
    discussion, request, report = Discussion(forge, occasion), Request(by=by, on_pull=occasion.is_pull), None
    if subject:
        # An edit after the request may be covering for one just before it.
        if editor := forge.outside_editor(subject.number, occasion.at - RECENT_EDIT):
            raise Refusal(
                f"{editor}, who has no write access, edited this within a minute before the request, "
                "or since; read it again, and ask once more when a minute has passed."
            )
        noun = "pull request" if subject.is_pull else "issue"
        origin = f"This is {noun} #{subject.number}, opened by {subject.author}."
        report = replace(clean_report(subject.title, subject.body), origin=origin)
        request = replace(
            request, report_hash=text_digest(subject.title, subject.body), report_read_at=occasion.at
        )
    context = discussion.context(report, words)
    shown = {thread.id for thread in context.threads}
    request = replace(
        with_context(request, context),
        report=context.text if report else "",
        discussion=("" if report else context.text) if occasion.is_pull else None,
        threads=tuple(
            id for id in discussion.threads_opened_to_us(by) if id in shown or id == occasion.thread
        ),
    )
    dropped = (*request.dropped, *(each for text in words for each in text.dropped))
    return ReadRequest(title_of(report) if report else "", replace(request, dropped=dropped), context.images)
