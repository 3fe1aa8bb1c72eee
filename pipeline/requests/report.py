"""A first request, from a bug report."""

from pipeline.requests.commands import Refusal
from pipeline.runs.identifiers import text_digest
from pipeline.runs.request import REPORT_LIMIT, Request
from pipeline.untrusted.incoming import clean_markdown, clean_plain

TITLE_LIMIT = 200


def read_report(title: str, body: str, *, by: str) -> tuple[str, Request]:
    """A change's title and its first request, from a report in Markdown."""
    if len(title) + len(body) > REPORT_LIMIT:
        raise Refusal(
            f"The report is over {REPORT_LIMIT:,} characters; shorten it to what shows the problem."
        )
    heading, text = clean_plain(title), clean_markdown(body)
    if not (heading.text.strip() or text.text.strip()):
        raise Refusal("The issue is empty; describe what goes wrong and what you expected.")
    line = " ".join((heading.text.strip() or text.text.strip().splitlines()[0].lstrip("# ")).split())
    report = f"# {heading.text}\n\n{text.text}" if heading.text.strip() else text.text
    request = Request(
        by=by,
        report=report.strip(),
        dropped=(*heading.dropped, *text.dropped),
        report_hash=text_digest(title, body),
    )
    return (line if len(line) <= TITLE_LIMIT else line[: TITLE_LIMIT - 1] + "…"), request
