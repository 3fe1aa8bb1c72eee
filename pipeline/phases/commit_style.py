"""A commit's subject, in the style of the repository's own history."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

LONGEST_SUBJECT = 72

_TYPES = "feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert"
_CONVENTIONAL = re.compile(rf"(?:{_TYPES})(?:\([^()\n]*\))?!?: +", re.IGNORECASE)
_AREA = re.compile(r"[a-z][\w./,-]*: +")
_KEY = re.compile(r"(\[?)[A-Z][A-Z0-9_]+-\d+(\]?:?) +")
_TYPE_OF_VERB = {"add": "feat", "document": "docs", "test": "test", "refactor": "refactor"}


def in_style(subject: str, history: Sequence[str], *, path: str = "", ticket: str = "") -> str:
    """`path` is the file that matters most, for a history that names an area."""
    keys = Counter(found.groups() for each in history if (found := _KEY.match(each)))
    history = [_after(_KEY, each) for each in history]
    subject = re.sub(rf"[\[(]?\b{re.escape(ticket)}\b[\])]?:? ?", "", subject).strip() if ticket else subject
    if _usual(history, _CONVENTIONAL.match):
        kind = _TYPE_OF_VERB.get(subject.partition(" ")[0].lower(), "fix")
        prefix, words = _split(_CONVENTIONAL, subject)
        if not prefix:
            prefix, words = f"{kind}: ", after_fix(words)
        line = _clipped(prefix.lower() + _cased(words, history))
        # At the end, since a commit linter looks for the type at the start.
        return f"{line} ({ticket})" if ticket else line
    prefix, words = "", bare(subject, history)
    if _usual(history, _AREA.match):
        prefix, words = _split(_AREA, _after(_CONVENTIONAL, subject))
        file = PurePosixPath(path)
        area = file.parent.name or file.stem
        prefix, words = prefix or (area and f"{area}: "), _cased(words, history)
    before, after = keys.most_common(1)[0][0] if keys else ("", "")
    return (f"{before}{ticket}{after} " if ticket else "") + _clipped(prefix + words)


def bare(subject: str, history: Sequence[str]) -> str:
    """With no prefix, for a format that supplies its own."""
    return _clipped(_cased(_after(_CONVENTIONAL, subject), history))


def after_fix(words: str) -> str:
    """For a subject that follows the prefix `fix:`."""
    return re.sub(r"(?i)^fix (?=\S+ )", "correct ", words)


def _cased(words: str, history: Sequence[str]) -> str:
    bodies = [_after(_AREA, _after(_CONVENTIONAL, each)) for each in history]
    first, space, rest = words.rstrip(". ").partition(" ")
    if re.fullmatch(r"[A-Za-z][a-z]*", first):  # a name from the code keeps its case
        first = first.lower() if _usual(bodies, lambda each: each[:1].islower()) else first.capitalize()
    return first + space + rest + "." * _usual(history, lambda each: each.endswith("."))


def _usual(history: Sequence[str], fits: Callable[[str], object]) -> bool:
    return 2 * sum(bool(fits(each)) for each in history) > len(history)


def _split(pattern: re.Pattern[str], subject: str) -> tuple[str, str]:
    found = pattern.match(subject)
    return (found[0], subject[found.end() :]) if found else ("", subject)


def _after(pattern: re.Pattern[str], subject: str) -> str:
    return _split(pattern, subject)[1]


def _clipped(line: str) -> str:
    if len(line) <= LONGEST_SUBJECT:
        return line
    return line[:LONGEST_SUBJECT].rsplit(" ", 1)[0][: LONGEST_SUBJECT - 1].rstrip(" ,;:") + "…"
