"""Search as people type it. What is stored and what is typed are folded alike, and every word must occur."""

import re
import unicodedata

from sqlalchemy import ColumnElement

from pipeline.store.database import storable

_PLAIN = str.maketrans(
    dict.fromkeys("'`\u2018\u2019\u201b\u02bc\u2032\"\u201c\u201d\u201e\xab\xbb", "")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    # Letters whose stroke Unicode does not take for an accent.
    | {"\xf8": "o", "\u0142": "l", "\u0111": "d", "\u0131": "i", "\xe6": "ae", "\u0153": "oe"}
)
_ADDRESS = re.compile(r"(?:https?://)?\S+?/([\w.-]+/[\w.-]+)/(?:issues|pulls?)/(\d+)\S*")
_RUN_ADDRESS = re.compile(r"https?://\S+/runs/([0-9a-f]+)\S*")
_TICKET_ADDRESS = re.compile(r"https?://\S+(?:/browse/|selectedissue=)([a-z]\w*-\d+)\S*")
_NUMBER = re.compile(r"(?<!\S)(?:pr|pull request|pull|issue) ?#?(\d+)(?!\S)")
_WHOLE = re.compile(r"\S*#\d+|[a-z]\w*-\d+")


def fold(text: str) -> str:
    """In one case, with no accents, quotation marks or invisible characters."""
    if text.isascii():
        return storable(text).lower().translate(_PLAIN)
    spread = unicodedata.normalize("NFKD", storable(text).replace("\xb4", "")).casefold()
    kept = "".join(
        char for char in spread if not unicodedata.combining(char) and unicodedata.category(char) != "Cf"
    )
    return unicodedata.normalize("NFC", kept).translate(_PLAIN)


def words(*texts: str | None) -> str:
    """What a row is found by. A number or a key also stands alone, so that it can be matched whole."""
    folded = fold(" ".join(filter(None, texts)))
    whole = re.findall(r"#\d+|\b[a-z]\w*-\d+", _NUMBER.sub(r"#\1", folded))
    return f" {' '.join(dict.fromkeys([*folded.split(), *whole]))} "


def terms(typed: str) -> list[str]:
    """The texts that must all occur. `#12` and `PAY-8` end with a space, which keeps out #120 and PAY-80."""
    text = " ".join(fold(typed).split())
    text = _TICKET_ADDRESS.sub(r"\1", _RUN_ADDRESS.sub(r"\1", _ADDRESS.sub(r"\1#\2", text)))
    found = (word.strip(",.;:!?()[]").removeprefix("@") or word for word in _NUMBER.sub(r"#\1", text).split())
    return [_whole(word) if _WHOLE.fullmatch(word) else word for word in found]


def _whole(word: str) -> str:
    """A key starts with a space too, which keeps out REPAY-8. A number may follow its repository's name."""
    return f"{word} " if "#" in word else f" {word} "


def matching(column: ColumnElement[str], typed: str) -> list[ColumnElement[bool]]:
    return [column.contains(term, autoescape=True) for term in terms(typed)]
