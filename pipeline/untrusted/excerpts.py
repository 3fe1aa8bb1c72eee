"""The useful part of a long text: its start, its end, and the lines around each error."""

import re

_TROUBLE = re.compile(
    r"traceback|exception|\berror\b|error:|\bfail(?:ed|ure)?\b|fatal|panic|assert|caused by|segfault",
    re.IGNORECASE,
)
_FRAME = re.compile(r"\s+\S")
_LONGEST_LINE = 1000
_BEFORE, _AFTER, _FRAMES = 3, 5, 60
_MARKER_ROOM = 40


def useful_part(text: str, limit: int) -> str:
    """At most about `limit` characters, with a marker at each gap."""
    if len(text) <= limit:
        return text
    lines = [_shortened(line, max(_LONGEST_LINE, limit // 8)) for line in text.split("\n")]
    kept: set[int] = set()
    room = limit

    def keep(numbers: range, share: int) -> None:
        nonlocal room
        share = min(share, room) - _MARKER_ROOM
        for number in numbers:
            if number not in kept:
                if (cost := len(lines[number]) + 1) > share:
                    break
                kept.add(number)
                share, room = share - cost, room - cost

    keep(range(len(lines)), limit // 8)
    keep(range(len(lines) - 1, -1, -1), limit // 8)
    for number in _errors(lines):
        if room < _MARKER_ROOM:
            break
        keep(range(max(0, number - _BEFORE), _end_of_trace(lines, number)), limit // 3)
        room -= _MARKER_ROOM
    keep(range(len(lines) - 1, -1, -1), room // 2)
    keep(range(len(lines)), room)
    written, expected = [], 0
    for number in [*sorted(kept), len(lines)]:
        written += [f"[lines {expected + 1} to {number} are left out]"] if number > expected else []
        written += lines[number : number + 1]
        expected = number + 1
    return "\n".join(written)


def _errors(lines: list[str]) -> list[int]:
    """The first of each sort, so that one repeated error crowds out no other; from both ends inwards."""
    first: dict[str, int] = {}
    for number, line in enumerate(lines):
        if _TROUBLE.search(line):
            first.setdefault(re.sub(r"\d+", "", line), number)
    found = list(first.values())
    return list(dict.fromkeys(each for pair in zip(found, reversed(found), strict=True) for each in pair))


def _end_of_trace(lines: list[str], number: int) -> int:
    end = number + 1
    while end < min(len(lines), number + _FRAMES) and _FRAME.match(lines[end]):
        end += 1
    return min(len(lines), end + _AFTER)


def _shortened(line: str, limit: int) -> str:
    if len(line) <= limit:
        return line
    half = (limit - _MARKER_ROOM * 2) // 2
    return f"{line[:half]} [{len(line) - 2 * half:,} characters are left out] {line[-half:]}"
