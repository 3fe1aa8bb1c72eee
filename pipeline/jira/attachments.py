"""A ticket's text files and images, and why each other attachment is left out."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from pipeline.jira.client.api import JiraRefused
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import Attachment, JiraIssue
from pipeline.jira.events import Markup
from pipeline.jira.markup.text import as_source
from pipeline.untrusted.conversation import (
    LARGEST_FILE,
    MOST_FILES,
    NOT_TEXT,
    TOO_LARGE,
    TOO_MANY,
    Exhibit,
    Gap,
)

_READABLE = (
    "text/",
    "image/",
    "application/json",
    "application/xml",
    "application/x-yaml",
    "application/yaml",
)
_TEXT_ENDINGS = (".txt", ".log", ".out", ".md", ".json", ".yml", ".yaml", ".toml", ".csv", ".diff", ".patch")
_RESTRICTED = Gap("an attachment that only a restricted comment names", "name it in a public comment")
_LATE = Gap("an attachment that came after the request", "ask again")
_REFUSED = Gap("an attachment that Jira would not hand over", "paste what matters of it into a comment")


def read_attachments(
    jira: Jira,
    issue: JiraIssue,
    *,
    until: datetime,
    read: Sequence[Markup] = (),
    restricted: Sequence[Markup] = (),
) -> Iterator[Exhibit]:
    """Newest first. Jira lists a file on the ticket even if it came with one of the `restricted` comments."""
    fetched = 0
    for attachment in sorted(issue.attachments, key=lambda item: item.created, reverse=True):
        if _named(attachment, restricted) and not _named(attachment, [issue.description, *read]):
            yield Exhibit(f"number {attachment.id}", _RESTRICTED)
            continue
        content: bytes | Gap | None = _reason_to_skip(attachment, until, fetched)
        if content is None:
            fetched += 1
            try:
                content = jira.download(attachment, LARGEST_FILE)
            except JiraRefused:
                content = _REFUSED
        yield Exhibit(f"the file {attachment.filename}", content)


def _named(attachment: Attachment, texts: Sequence[Markup]) -> bool:
    name = re.escape(attachment.filename.replace("\\", ""))
    whole = re.compile(rf"(?<![\w.-]){name}(?![\w-]|\.\w)", re.IGNORECASE)
    return any(whole.search(as_source(text).replace("\\", "")) for text in texts)


def _reason_to_skip(attachment: Attachment, until: datetime, fetched: int) -> Gap | None:
    if attachment.created > until:
        return _LATE
    if not (
        attachment.media_type.startswith(_READABLE) or attachment.filename.lower().endswith(_TEXT_ENDINGS)
    ):
        return NOT_TEXT
    if attachment.size > LARGEST_FILE:
        return TOO_LARGE
    return TOO_MANY if fetched >= MOST_FILES else None
