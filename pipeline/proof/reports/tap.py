"""The Test Anything Protocol, versions 12 to 14, and tape's dialect of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pipeline.proof.reports.report import Report, lines_of
from pipeline.runs.evidence import Outcome

_POINT = re.compile(r"((?:    )*)(not )?ok(?: +(\d+))?(?: +-)?(?: (.*))?")
_PLAN = re.compile(r"1\.\.(\d{1,9})(?: *#.*)?")
_DIRECTIVE = re.compile(r"(?:^|\s)# *(?:skip|todo)", re.IGNORECASE)
_TAPE_TOTAL = re.compile(r"# (?:tests|pass|fail) +\d+|# ok")
_DEEPEST = 32


@dataclass
class _Point:
    name: str
    outcome: Outcome
    depth: int = 0
    detail: list[str] = field(default_factory=list)


def looks_like_tap(data: bytes) -> bool:
    lines = lines_of(data)
    declared = any(line.startswith("TAP version ") or _PLAN.fullmatch(line) for line in lines)
    return declared and any(_POINT.fullmatch(line) for line in lines)


def read_tap(data: bytes, *, tape: bool = False) -> Report:
    """In tape's dialect a point is one assertion, and the comment above it names the test."""
    lines = lines_of(data)
    tape = tape or _ends_like_tape(lines)
    points: list[_Point] = []
    planned: int | None = None
    seen = 0
    bailed = False
    yaml_end: str | None = None
    for before, line in zip(["", *lines], lines, strict=False):
        if yaml_end is not None and (line.startswith(yaml_end[:-3]) or not line):
            if line.rstrip() == yaml_end:
                yaml_end = None
            else:
                points[-1].detail.append(line)
            continue
        yaml_end = None
        if line.strip() == "---" and line.startswith(" ") and _POINT.fullmatch(before):
            yaml_end = line.rstrip().replace("---", "...")
        elif match := _POINT.fullmatch(line):
            seen += not match[1]
            _add_point(points, match, line, tape=tape)
        elif match := _PLAN.fullmatch(line):
            planned = (planned or 0) + int(match[1])
        elif line.lstrip().lower().startswith("bail out!"):
            bailed = True
        elif tape and line.startswith("# ") and not _TAPE_TOTAL.fullmatch(line):
            skipped = line.startswith(("# SKIP ", "# TODO "))
            points.append(_Point(line[7:] if skipped else line[2:], Outcome.SKIPPED))
        elif points and line.lstrip().startswith("#"):
            points[-1].detail.append(line)

    if tape and planned is None and points:  # an exception ends tape, inside the test named last
        points[-1].outcome = Outcome.FAILED
        points[-1].detail += lines[-40:]
    report = Report.sized_for(data)
    for name, point in _full_names(points):
        report.add(name, point.outcome, failure="\n".join(point.detail))
    if bailed:
        report.problem = "The tests bailed out before the end."
    elif planned is None:
        report.problem = "The TAP report has no plan, so the tests ended early."
    elif planned != seen:
        report.problem = f"The TAP report plans {planned} tests and holds {seen}."
    return report


def _ends_like_tape(lines: list[str]) -> bool:
    return any(re.fullmatch(r"# pass  \d+", line) for line in lines)


def _add_point(points: list[_Point], match: re.Match[str], line: str, *, tape: bool) -> None:
    name, *directive = _DIRECTIVE.split(match[4] or "", maxsplit=1)
    outcome = Outcome.SKIPPED if directive else Outcome.FAILED if match[2] else Outcome.PASSED
    if not tape:
        name = re.sub(r"\\([#\\])", r"\1", name.partition(" # time=")[0]).strip()
        depth = min(len(match[1]) // 4, _DEEPEST)
        points.append(_Point(name or f"test {match[3] or len(points) + 1}", outcome, depth))
        return
    if not points:
        points.append(_Point("(anonymous)", Outcome.SKIPPED))
    test = points[-1]
    if outcome is Outcome.FAILED:
        test.detail.append(line)
    if outcome is not Outcome.SKIPPED and test.outcome is not Outcome.FAILED:
        test.outcome = outcome


def _full_names(points: list[_Point]) -> Iterator[tuple[str, _Point]]:
    """A subtest's parent comes after it."""
    named = []
    parents: list[_Point] = []
    for point in reversed(points):
        parents = [parent for parent in parents if parent.depth < point.depth] + [point]
        named.append(parents)
    return ((" > ".join(one.name for one in path), path[-1]) for path in reversed(named))
