"""Requests to prove commits that Fixbox did not write."""

from pipeline.requests.report import TITLE_LIMIT
from pipeline.runs.request import Comparison, Request
from pipeline.untrusted.incoming import clean_plain
from pipeline.untrusted.outgoing import clip


def read_verification(title: str, asked: Comparison, *, by: str) -> tuple[str, Request]:
    """A change's title and its request. The title is its author's, and only people read it."""
    line = " ".join(clean_plain(title[: 10 * TITLE_LIMIT]).text.split())
    return clip(line, TITLE_LIMIT) or f"Commit {asked.head[:7]}", Request(
        kind="verify", by=by, verifies=asked
    )
