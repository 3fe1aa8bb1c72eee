"""What was said about a request, whichever front end it was said in. `context.py` makes a text of it."""

from dataclasses import dataclass
from enum import Enum, auto

from pipeline.untrusted.dropped import Cleaned


@dataclass(frozen=True)
class Gap:
    """Why something cannot be read, and what would let it be."""

    kind: str
    remedy: str = ""


EDITED = Gap("a comment edited after the request", "ask again, now that it stands")
TOO_MANY = Gap("an attachment or link that did not fit the budget", "quote what matters of it")
NOT_TEXT = Gap("a file that is neither text nor an image", "attach it as text")
LARGEST_FILE = 25 * 2**20
TOO_LARGE = Gap("a file of over 25 MB", "attach the part that matters")
MOST_FILES = 8
QUOTE_IT = "quote it in your request"


class Voice(Enum):
    """In the order in which they get room."""

    WRITER = auto()
    VOUCHED = auto()
    """Someone else's words, which a writer has taken up."""
    OWN = auto()
    """One of Fixbox's answers."""


@dataclass(frozen=True)
class Posting:
    id: str
    author: str
    text: Cleaned
    """If it is withheld, as much as reviewers may see of it."""
    voice: Voice | Gap


@dataclass(frozen=True)
class ReviewThread:
    id: int
    number: int
    path: str
    lines: tuple[int, int] | None
    """None if it is about the whole file."""
    code: str
    """As it stood when the thread began, in a code block."""
    remarks: tuple[Posting, ...]
    outdated_since: str | None = None
    """If those lines have changed, the commit in which they had these numbers."""
    resolved: bool = False


@dataclass(frozen=True)
class Exhibit:
    """Something that the conversation points to: a file, an image, another issue, some lines of code."""

    name: str
    content: str | bytes | Gap
    """Text that is ready to be shown; or a file's bytes, as they were uploaded."""
    address: str | None = None


@dataclass(frozen=True)
class CleanReport:
    title: Cleaned
    body: Cleaned
    origin: str = ""
    """Such as `This is issue #12, opened by NAME.`"""
