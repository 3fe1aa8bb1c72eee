"""Which words of an edited line changed, and whether two files were given the very same edit."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, groupby

from dashboard.diffs import Line

Stretches = list[tuple[int, int]]

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_LONGEST_LINE = 1000
_MOST_WORDS = 80
_MOST_PAIRINGS = 100


def edited_stretches(lines: list[Line]) -> dict[int, Stretches]:
    """By index, for each line that is an edit of another rather than a new one."""
    stretches: dict[int, Stretches] = {}
    for removed, added in _blocks(lines):
        for old, new in _pairs(lines, removed, added):
            stretches[old], stretches[new] = _differences(lines[old].text, lines[new].text)
    return stretches


def edit_made(lines: list[Line]) -> frozenset[tuple[str, str]]:
    """Each text that gave way to another, wherever and however often. It leaves nothing that changed out."""
    edits: set[tuple[str, str]] = set()
    for removed, added in _blocks(lines):
        pairs = list(_pairs(lines, removed, added))
        if len(pairs) == len(removed) == len(added):
            for old, new in ((lines[old].text, lines[new].text) for old, new in pairs):
                changed = zip(*_differences(old, new), strict=True)
                edits |= {
                    (_name_before(old, *was) + old[slice(*was)], new[slice(*now)]) for was, now in changed
                }
        else:
            was, now = ("".join(f"{lines[at].text}\n" for at in side) for side in (removed, added))
            edits.add((was, now))
    return frozenset(edits)


def _name_before(line: str, start: int, end: int) -> str:
    """`True` to `False` is the same edit only where it is the same thing that is set."""
    is_a_name = re.search(r"[^\W\d]\w", re.sub(r"(?i)\b(true|false|none|null|nil)\b", "", line[start:end]))
    return "" if is_a_name else "".join(re.findall(r"\w+", line[:start])[-1:]) + " "


def _blocks(lines: list[Line]) -> Iterator[tuple[list[int], list[int]]]:
    for unchanged, group in groupby(range(len(lines)), key=lambda at: lines[at].kind in ("same", "hunk")):
        if not unchanged:
            block = list(group)
            removed, added = ([at for at in block if lines[at].kind == kind] for kind in ("removed", "added"))
            yield removed, added


def _pairs(lines: list[Line], removed: list[int], added: list[int]) -> Iterator[tuple[int, int]]:
    """Each removed line with the added line that it became, in order."""
    if len(removed) == len(added):
        pairs = zip(removed, added, strict=True)
        yield from (pair for pair in pairs if _likeness(*(lines[at].text for at in pair)) > 1 / 3)
    elif len(removed) * len(added) <= _MOST_PAIRINGS:
        for old in removed:
            likeness, new = max(
                ((_likeness(lines[old].text, lines[at].text), -at) for at in added), default=(0, 0)
            )
            if likeness > 1 / 2:
                yield old, -new
                added = [at for at in added if at > -new]


def _likeness(old: str, new: str) -> float:
    if max(len(old), len(new)) > _LONGEST_LINE:
        return 0
    kept = len(old.lstrip()) - sum(end - start for start, end in _differences(old.lstrip(), new.lstrip())[0])
    return kept / max(len(old.lstrip()), len(new.lstrip()), 1)


@lru_cache(maxsize=4096)
def _differences(old: str, new: str) -> tuple[Stretches, Stretches]:
    """As many for one line as for the other: each old stretch became the new one in the same position."""
    a, b = _WORD.findall(old), _WORD.findall(new)
    start = _common_start(a, b)
    end = _common_start(a[start:][::-1], b[start:][::-1])
    middles = a[start : len(a) - end], b[start : len(b) - end]
    edits = [(0, len(middles[0]), 0, len(middles[1]))]
    if 1 < min(map(len, middles)) <= max(map(len, middles)) <= _MOST_WORDS:
        edits = []
        for tag, *edit in SequenceMatcher(None, *middles, autojunk=False).get_opcodes():
            if tag == "equal":
                continue
            # One space or sign in common between two edits is chance, and would only break the mark up.
            joins = edits and len("".join(middles[0][edits[-1][1] : edit[0]])) <= 1
            first = edits.pop() if joins else edit
            edits.append((first[0], edit[1], first[2], edit[3]))
    at_a, at_b = ([0, *accumulate(map(len, side))][start:] for side in (a, b))
    return [(at_a[i], at_a[j]) for i, j, _, _ in edits], [(at_b[i], at_b[j]) for _, _, i, j in edits]


def _common_start(one: list[str], other: list[str]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
