"""A canonical git diff as files and numbered lines, cut into parts that a browser shows at once."""

import re
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

PART_LINES = 400
PART_CHARACTERS = 30_000

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})(?:,\d+)? @@")
_QUOTED = re.compile(r'"((?:[^"\\]|\\[abfnrtv"\\]|\\[0-3][0-7]{2})*)"')

Kind = Literal["added", "removed", "same", "hunk", "note"]


class Line(NamedTuple):
    kind: Kind
    text: str
    old: int | None = None
    new: int | None = None


@dataclass
class File:
    path: str
    old_path: str | None = None
    status: Literal["added", "modified", "deleted", "renamed"] = "modified"
    mode: str | None = None
    old_mode: str | None = None
    binary: bool = False
    blobs: str = ""
    added: int = 0
    removed: int = 0
    lines: list[Line] = field(default_factory=list)


def parse(diff: bytes) -> list[File]:
    # Only "\n" ends a line: `splitlines` would let a form feed or U+2028 forge one.
    text = "\n" + diff.decode(errors="surrogateescape").removesuffix("\n")
    return [_file(*section.split("\n")) for section in text.split("\ndiff --git ")[1:]]


def _file(names: str, *rows: str) -> File:
    quoted = _QUOTED.match(names)
    # Both names are the same, except in a rename, whose own headers follow.
    file = File(_unquoted(quoted[0] if quoted else names[: len(names) // 2]).removeprefix("a/"))
    lines = file.lines
    old = new = 0
    for row in rows:
        sign = row[:1]
        if sign == "@" and (hunk := _HUNK.match(row)):
            old, new = int(hunk[1]), int(hunk[2])
            lines.append(Line("hunk", row))
        elif not lines:
            if row.startswith(("GIT binary patch", "Binary files ")):
                file.binary = True
                break
            _read_header(file, row)
        elif sign == "+":
            lines.append(Line("added", row[1:], None, new))
            new, file.added = new + 1, file.added + 1
        elif sign == "-":
            lines.append(Line("removed", row[1:], old))
            old, file.removed = old + 1, file.removed + 1
        elif sign == "\\":
            lines.append(Line("note", row[2:]))
        else:
            lines.append(Line("same", row[1:], old, new))
            old, new = old + 1, new + 1
    return file


def _read_header(file: File, row: str) -> None:
    last = row.rpartition(" ")[2]
    if row.startswith("new file mode "):
        file.status, file.mode = "added", last
    elif row.startswith("deleted file mode "):
        file.status, file.old_mode = "deleted", last
    elif row.startswith("old mode "):
        file.old_mode = last
    elif row.startswith("new mode "):
        file.mode = last
    elif row.startswith("index "):
        file.blobs = row
        if row.count(" ") == 2:
            file.mode = file.old_mode = last
    elif row.startswith("rename from "):
        file.status, file.old_path = "renamed", _unquoted(row.removeprefix("rename from "))
    elif row.startswith("rename to "):
        file.path = _unquoted(row.removeprefix("rename to "))


def _unquoted(name: str) -> str:
    if quoted := _QUOTED.fullmatch(name):
        # Git quotes as C does, byte by byte.
        raw = quoted[1].encode(errors="surrogateescape").decode("unicode_escape").encode("latin-1")
        return raw.decode(errors="surrogateescape")
    return name


def cut(lines: list[Line]) -> list[range]:
    """Every line is in exactly one part."""
    starts, characters = [0], 0
    for index, line in enumerate(lines):
        if index - starts[-1] >= PART_LINES or (characters and characters + len(line.text) > PART_CHARACTERS):
            starts.append(index)
            characters = 0
        characters += len(line.text)
    return [range(start, end) for start, end in pairwise([*starts, len(lines)])]


def with_context(file: File, before: bytes, context: int) -> File:
    """With this many unchanged lines around each change. `before` is the whole file as it was."""
    old = before.decode(errors="surrogateescape").removesuffix("\n").split("\n") if before else []
    whole: list[Line] = []
    seen = shift = 0
    for line in (*file.lines, Line("hunk", f"@@ -{len(old) + 1} +1 @@")):
        if line.kind == "hunk" and (heading := _HUNK.match(line.text)):
            skipped = range(seen + 1, min(int(heading[1]), len(old) + 1))
            whole += [Line("same", old[number - 1], number, number + shift) for number in skipped]
        else:
            whole.append(line)
            shift += (line.kind == "added") - (line.kind == "removed")
        seen = next((each.old for each in whole[-1:] if each.old), seen)
    lines: list[Line] = []
    stretches = [list(group) for _, group in groupby(whole, key=lambda line: line.kind == "same")]
    for at, stretch in enumerate(stretches):
        lead, tail = (context if keeps else 0 for keeps in (at > 0, at < len(stretches) - 1))
        if stretch[0].kind == "same" and (hidden := len(stretch) - lead - tail) > 0:
            gap = Line("hunk", f"{hidden:,} unchanged line{'s' * (hidden > 1)}")
            stretch = [*stretch[:lead], gap, *stretch[lead + hidden :]]
        lines += stretch
    return replace(file, lines=lines)


def changed_rows(file: File) -> list[tuple[int, int]]:
    """For each added or removed row, the line of the patched file at which it stands, and its index."""
    rows, position = [], 1
    for index, line in enumerate(file.lines):
        if line.kind == "hunk" and (heading := _HUNK.match(line.text)):
            position = max(int(heading[2]), 1)
        elif line.kind in ("added", "removed"):
            rows.append((position, index))
        if line.new:
            position = line.new + 1
    return rows
