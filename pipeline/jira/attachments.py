"""A ticket's small text attachments, and why each other one was skipped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from pipeline.config.files import decode
from pipeline.errors import UsageError
from pipeline.jira.client.api import JiraRefused
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import Attachment, JiraIssue
from pipeline.jira.events import Markup
from pipeline.jira.markup.text import as_source
from pipeline.runs.request import Omission
from pipeline.untrusted.incoming import clean_plain

MOST_FILES = 5
MOST_BYTES = 32 * 1024

_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/x-yaml", "application/yaml")
_TEXT_ENDINGS = (".txt", ".log", ".out", ".md", ".json", ".yml", ".yaml", ".toml", ".csv", ".diff", ".patch")


@dataclass
class Attachments:
    texts: list[tuple[str, str]] = field(default_factory=list)
    """Each file's name and its cleaned content."""
    skipped: list[str] = field(default_factory=list)
    dropped: list[Omission] = field(default_factory=list)


def read_attachments(
    jira: Jira,
    issue: JiraIssue,
    *,
    until: datetime,
    read: Sequence[Markup] = (),
    restricted: Sequence[Markup] = (),
) -> Attachments:
    """Jira lists a file on the ticket even if it came with one of the `restricted` comments."""
    found = Attachments()
    for attachment in sorted(issue.attachments, key=lambda item: item.created):
        if _named(attachment, restricted) and not _named(attachment, [issue.description, *read]):
            found.skipped.append(f"number {attachment.id} (named only in a restricted comment)")
            continue
        name = " ".join(clean_plain(attachment.filename[:255]).text.split())
        reason = _reason_to_skip(attachment, until, len(found.texts))
        if reason is None:
            try:
                content = clean_plain(decode(jira.download(attachment, MOST_BYTES), name))
            except JiraRefused:
                reason = "Jira would not hand it over"
            except UsageError:
                reason = "not readable as text"
            else:
                found.texts.append((name, content.text))
                found.dropped += content.dropped
        if reason:
            found.skipped.append(f"{name} ({reason})")
    return found


def _named(attachment: Attachment, texts: Sequence[Markup]) -> bool:
    name = re.escape(attachment.filename.replace("\\", ""))
    whole = re.compile(rf"(?<![\w.-]){name}(?![\w-]|\.\w)", re.IGNORECASE)
    return any(whole.search(as_source(text).replace("\\", "")) for text in texts)


def _reason_to_skip(attachment: Attachment, until: datetime, already_read: int) -> str | None:
    if attachment.created > until:
        return "attached after the request"
    if not (
        attachment.media_type.startswith(_TEXT_TYPES) or attachment.filename.lower().endswith(_TEXT_ENDINGS)
    ):
        return "not text"
    if attachment.size > MOST_BYTES:
        return f"over {MOST_BYTES // 1024} KB"
    return f"only {MOST_FILES} are read" if already_read >= MOST_FILES else None
