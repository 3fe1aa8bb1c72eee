"""Where in a diff each of a proof's hunks is remarked on."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from dashboard.diffs import Piece, changed_rows
from pipeline.runs.evidence import Hunk

Remarks = dict[int | None, list[tuple[int, Hunk]]]
"""A piece's numbered hunks, by the row that they stand above. None is the top of a file with no rows."""


def place_hunks(
    hunks: Sequence[Hunk], pieces: Sequence[Piece]
) -> tuple[dict[tuple[int, int], Remarks], dict[int, int]]:
    """The remarks by file number and part, and the part of each hunk. Hunks are numbered from 1."""
    of_file: dict[str, list[Piece]] = defaultdict(list)
    for piece in pieces:
        of_file[piece.file.path].append(piece)
    rows = {path: changed_rows(of_file[path][0].file) for path in of_file.keys() & {h.path for h in hunks}}
    remarks: dict[tuple[int, int], Remarks] = {}
    parts = {}
    for number, hunk in enumerate(hunks, 1):
        if hunk.path not in rows:
            continue
        own, changed = of_file[hunk.path], rows[hunk.path]
        piece, row = own[0], None
        if changed:
            _, index = changed[min(bisect_left(changed, (hunk.line, 0)), len(changed) - 1)]
            piece = own[bisect_right(own, index, key=lambda each: each.start) - 1]
            row = index - piece.start
        remarks.setdefault((piece.number, piece.part), {}).setdefault(row, []).append((number, hunk))
        parts[number] = piece.part
    return remarks, parts
