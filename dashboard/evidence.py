"""A file of a diff with the evidence placed on its lines: flags, hunks, tests and comments."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple

from markupsafe import Markup

from dashboard import diffs
from dashboard.drafts import LineComment
from dashboard.highlighting import highlighted
from pipeline.runs.evidence import Flag, Hunk, HunkStatus
from pipeline.runs.identifiers import text_digest

_LONGEST_MARKED = 12
_NEAR = 3


class Remark(NamedTuple):
    kind: Literal["hunk", "flag", "test", "comment"]
    anchor: str
    about: Hunk | Flag | LineComment | str


class CodeCell(NamedTuple):
    line: diffs.Line
    html: Markup
    flagged: bool


class CodeRow(NamedTuple):
    cells: tuple[CodeCell | None, ...]
    """One in a unified diff and for a heading; the old and the new side by side."""
    above: list[Remark]
    below: list[Remark]


@dataclass(eq=False)
class MarkedFile:
    number: int
    """Its position in the patch, which no ordering changes."""
    file: diffs.File
    context: int = 0
    on_top: list[Remark] = field(default_factory=list)
    above: defaultdict[int, list[Remark]] = field(default_factory=lambda: defaultdict(list))
    below: defaultdict[int, list[Remark]] = field(default_factory=lambda: defaultdict(list))
    flagged_rows: set[int] = field(default_factory=set)
    rows_of: dict[str, int | None] = field(default_factory=dict)
    """By anchor."""
    flags: int = 0
    statuses: list[HunkStatus] = field(default_factory=list)
    proves: bool = False
    alike: int = 0
    """How many files have the very same edit, if it is one of several."""
    leads: bool = False
    """It is the first of those."""
    shown: set[int] = field(default_factory=set)
    """The parts that are sent."""

    @cached_property
    def parts(self) -> list[range]:
        return diffs.cut(self.file.lines)

    @cached_property
    def _changed(self) -> list[tuple[int, int]]:
        return diffs.changed_rows(self.file)

    @cached_property
    def fingerprint(self) -> str:
        """The same wherever this file has these changes, so that it stays seen in a later run."""
        changed = (
            f"{line.kind} {line.text}" for line in self.file.lines if line.kind in ("added", "removed")
        )
        return text_digest(self.file.path, str(self.file.mode), self.file.blobs * self.file.binary, *changed)[
            :16
        ]

    @property
    def untested(self) -> int:
        return self.statuses.count(HunkStatus.NOT_NEEDED)

    def part_of(self, anchor: str) -> int:
        row = self.rows_of[anchor] or 0
        return next((at for at, part in enumerate(self.parts) if row in part), 0)

    def add_hunk(self, anchor: str, hunk: Hunk) -> None:
        self.statuses.append(hunk.status)
        changed = self._changed
        nearest = changed[min(bisect_left(changed, (hunk.line, 0)), len(changed) - 1)] if changed else None
        row = nearest[1] if nearest and abs(nearest[0] - hunk.line) <= hunk.lines + _NEAR else None
        self._add(Remark("hunk", anchor, hunk), self.above, row)

    def add_flag(self, anchor: str, flag: Flag) -> None:
        self.flags += 1
        rows = self._rows_at(flag.line) if flag.line else []
        self.flagged_rows.update(rows)
        self._add(Remark("flag", anchor, flag), self.below, rows[-1] if rows else None)

    def add_test(self, anchor: str, test: str, row: int, *, flagged: bool, proves: bool) -> None:
        self.proves |= proves
        self.flagged_rows.update([row] * flagged)
        self._add(Remark("test", anchor, test), self.above, row)

    def add_comment(self, comment: LineComment) -> None:
        """On its line, if that still reads as it did."""
        rows = (
            at
            for at, line in enumerate(self.file.lines)
            if getattr(line, comment.side) == comment.line
            and line.text[:300].encode(errors="replace").decode() == comment.code
        )
        self._add(Remark("comment", f"comment-{comment.id}", comment), self.below, next(rows, None))

    def _add(self, remark: Remark, where: dict[int, list[Remark]], row: int | None) -> None:
        self.rows_of[remark.anchor] = row
        (self.on_top if row is None else where[row]).append(remark)

    def _rows_at(self, number: int) -> list[int]:
        """The lines that were replaced there, or that one line where the edit is long."""
        lines = self.file.lines
        exact = [at for at, line in enumerate(lines) if line.new == number]
        # A removal is told by the line before it.
        near = [at for place, at in self._changed if place in (number, number + 1)]
        if not near or (exact and lines[exact[0]].kind == "same" and lines[near[0]].kind != "removed"):
            return exact
        start = end = exact[0] if exact and lines[exact[0]].kind == "added" else near[0]
        while start and lines[start - 1].kind in ("added", "removed"):
            start -= 1
        while end < len(lines) and lines[end].kind in ("added", "removed"):
            end += 1
        replaces = lines[start].kind == "removed" and end - start <= _LONGEST_MARKED
        return list(range(start, end)) if replaces else exact or near[:1]

    def rows(self, part: int, *, split: bool) -> Iterator[CodeRow]:
        span = self.parts[part]
        coloured = highlighted(self.file.path, self.file.lines[span.start : span.stop])
        cells = {
            at: CodeCell(line, html, at in self.flagged_rows)
            for at, (line, html) in zip(span, coloured, strict=True)
        }
        for row in self._side_by_side(span) if split else ((at,) for at in span):
            own = dict.fromkeys(at for at in row if at is not None)
            above, below = ([r for at in own for r in side.get(at, ())] for side in (self.above, self.below))
            yield CodeRow(tuple(None if at is None else cells[at] for at in row), above, below)

    def _side_by_side(self, span: range) -> Iterator[tuple[int | None, ...]]:
        lines = self.file.lines
        for changed, group in groupby(span, key=lambda at: lines[at].kind not in ("same", "hunk")):
            if not changed:
                yield from ((at, at) if lines[at].kind == "same" else (at,) for at in group)
                continue
            block = list(group)
            # A note on a missing line break belongs to the line before it.
            old = [at for at in block if lines[at - (lines[at].kind == "note")].kind == "removed"]
            yield from zip_longest(old, sorted({*block} - {*old}))
