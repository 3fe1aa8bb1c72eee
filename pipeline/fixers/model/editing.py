"""The edit tool's one rule: replace exactly one place, or change nothing and say why."""

import difflib
import re

from pipeline.fixers.model.encodings import declared_in, decoded, encoding_of, shown

_BREAK = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"


class EditRefused(Exception):
    """Its message goes to the model, fenced, since it may quote the file."""


def replace_once(data: bytes, old: str, new: str, given: str | None = None) -> tuple[bytes, int]:
    """The edited file and the line of the edit. Every byte outside the match stays as it was."""
    if not old:
        raise EditRefused("`old` is empty; quote the text to replace, or use `write` for a new file.")
    if old == new:
        raise EditRefused("`old` and `new` are the same.")
    encoding = _encoding_for(data, old + new, given)
    try:
        text = decoded(data, encoding)
    except UnicodeError:
        raise EditRefused(f"The file is marked as {encoding} but is not; change it with `bash`.") from None
    lines = re.split(_BREAK, old)
    # Models do not see line endings, and often miss trailing spaces.
    exact = _BREAK.join(map(re.escape, lines))
    loose = rf"[ \t]*{_BREAK}".join(
        [*(re.escape(line.rstrip(" \t")) for line in lines[:-1]), re.escape(lines[-1])]
    )
    for pattern in (re.compile(exact), re.compile(loose)):
        if match := pattern.search(text):
            break
    else:
        raise EditRefused(f"`old` is not in the file.{_why_not_found(text, lines, encoding)}")
    line = _line_at(text, match.start())
    if other := pattern.search(text, match.end()) or _overlapping(pattern, text, match):
        second = _line_at(text, other.start())
        raise EditRefused(
            f"`old` is at line {line} and again at line {second}; quote more of its surroundings."
        )
    new = re.sub(r"\r?\n", _line_ending(text, match.start()), new)
    return _encoded(text[: match.start()] + new + text[match.end() :], encoding), line


def rewritten(before: bytes, content: str, given: str | None = None) -> bytes:
    """The whole of a file anew, in the encoding that it had, unless its declaration is new or gone."""
    outline = content.encode("ascii", "ignore")
    declared = encoding_of(outline)
    if declared_in(before) and declared_in(before) != declared_in(outline):
        before = b""
    encoding = _encoding_for(before, content, given or (declared if declared != "utf-8" else None))
    marked = encoding and before[:4].decode(encoding, "ignore").startswith("\ufeff")
    return _encoded("\ufeff" + content.removeprefix("\ufeff") if marked else content, encoding)


def _encoding_for(data: bytes, typed: str, given: str | None) -> str | None:
    encoding = encoding_of(data, given)
    if given and encoding is None:
        raise EditRefused(f"The file cannot be read as {given[:40]}; name another `encoding`.")
    if encoding is None and not typed.isascii():
        raise EditRefused(
            "The file is not UTF-8 and does not name its encoding, so only ASCII can be written as it is."
            " Send the call again with the file's `encoding`, such as cp1252 or shift_jis."
        )
    return encoding


def _encoded(text: str, encoding: str | None) -> bytes:
    try:
        return text.encode(encoding or "utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        raise EditRefused(
            f"The file is in {encoding}, which has no {text[error.start]!r}; write it as an escape."
        ) from None


def _line_at(text: str, position: int) -> int:
    return (text.count("\n", 0, position) if "\n" in text else text.count("\r", 0, position)) + 1


def _line_ending(text: str, position: int) -> str:
    """That of the line which is edited, since a file may mix them."""
    if "\n" not in text:
        return "\r" if "\r" in text else "\n"
    at = following if (following := text.find("\n", position)) >= 0 else text.rfind("\n")
    return "\r\n" if text[:at].endswith("\r") else "\n"


def _overlapping(pattern: re.Pattern[str], text: str, match: re.Match[str]) -> re.Match[str] | None:
    other = pattern.search(text, match.start() + 1)
    return other if other and other.end() > match.end() else None


def _why_not_found(text: str, wanted: list[str], encoding: str | None) -> str:
    if "\0" in text:
        return " It is binary, or UTF-16 with no mark; for the latter, give `encoding` as utf-16-le or -be."
    if all(re.match(r" *\d+\t|$", line) for line in wanted):
        return " Leave out the line numbers that `read` shows."
    legacy = "" if encoding else " The file is not UTF-8; give its `encoding` to quote what shows as \\xNN."
    return legacy + _nearest(shown(text), wanted)


def _nearest(text: str, wanted: list[str]) -> str:
    lines = re.split(_BREAK, text)
    stripped = [line.strip()[:200] for line in lines]
    anchor = max(wanted, key=lambda line: len(line.strip()))
    close = difflib.get_close_matches(anchor.strip()[:200], stripped, n=1)
    if not close:
        return ""
    start = max(0, stripped.index(close[0]) - wanted.index(anchor) - 1)
    excerpt = "\n".join(lines[start : start + len(wanted) + 2])
    return f" The nearest text starts at line {start + 1}:\n{excerpt}"
