"""A request, from its context."""

from dataclasses import dataclass, replace

from pipeline.requests.commands import Refusal
from pipeline.runs.identifiers import text_digest
from pipeline.runs.request import REPORT_LIMIT, Request
from pipeline.untrusted.context import Context, build_context
from pipeline.untrusted.conversation import CleanReport
from pipeline.untrusted.incoming import TOO_MUCH_MARKUP, clean_markdown, clean_plain

TITLE_LIMIT = 200


class EmptyReport(Refusal):
    pass


@dataclass(frozen=True)
class ReadRequest:
    title: str
    request: Request
    images: tuple[bytes, ...]
    only_a_title: bool = False


def clean_report(title: str, body: str, *, plain: bool = False) -> CleanReport:
    """`plain` is for text that was typed at Fixbox itself, where no markup hides anything."""
    if len(title) + len(body) > REPORT_LIMIT:
        raise Refusal(
            f"The report is over {REPORT_LIMIT:,} characters; shorten it to what shows the problem."
        )
    report = CleanReport(clean_plain(title), clean_plain(body.strip()) if plain else clean_markdown(body))
    if len(report.body.text) > REPORT_LIMIT or any(
        each.kind == TOO_MUCH_MARKUP for each in report.body.dropped
    ):
        raise Refusal(
            "The report has too much markup to read; shorten it, or put its tables and logs in code blocks."
        )
    if not (report.title.text.strip() or report.body.text.strip()):
        raise EmptyReport("The issue is empty; describe what goes wrong and what you expected.")
    return report


def title_of(report: CleanReport) -> str:
    first = report.title.text.strip() or report.body.text.strip().splitlines()[0].lstrip("# ")
    line = " ".join(first.split())
    return line if len(line) <= TITLE_LIMIT else line[: TITLE_LIMIT - 1] + "…"


def read_report(title: str, body: str, *, by: str, plain: bool = False) -> tuple[str, Request]:
    """A change's title and its first request, from a report that has no conversation around it."""
    report = clean_report(title, body, plain=plain)
    context = build_context(report)
    request = Request(by=by, report=context.text, report_hash=text_digest(title, body))
    return title_of(report), with_context(request, context)


def with_context(request: Request, context: Context) -> Request:
    """With the account of what the context holds and lacks. Its text is the caller's to place."""
    return replace(
        request,
        dropped=(*request.dropped, *context.omissions),
        screenshots=request.screenshots + len(context.images),
        numbered_threads=context.threads,
        body_hash=context.body_hash or request.body_hash,
    )
