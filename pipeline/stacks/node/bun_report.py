"""`bun test`. Its JUnit file has no failure's text and no file that did not load; its output has both."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from pipeline.proof.reports.report import Report, lines_of, plain
from pipeline.runs.evidence import CaseKind, Outcome

_FILE = re.compile(r"(?:::group::)?(\S.*[._](?:test|spec)\.[cm]?[jt]sx?|[\w./@-]+\.[cm]?[jt]sx?):")
_RESULT = re.compile(r"\((pass|fail|skip|todo)\) (.*?)(?: \(attempt (\d{1,6})\))?(?: \[[\d.]+m?s\])?")
_UNHANDLED = re.compile(r"(?ms)^# Unhandled error between tests\n-+\n(.*?)(?:^-{20,}$|\Z)")
_DEEPEST = 32


@dataclass
class _Said:
    """What the output says of one file."""

    lines: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    attempts: dict[str, int] = field(default_factory=dict)


def read_bun(junit: bytes | None, output: bytes, locate: Callable[[str], str]) -> Report:
    """`locate` turns a path as Bun gives it into one from the repository's root."""
    report, said = Report.sized_for((junit or b"") + output), _by_file(output)
    try:
        root = fromstring(plain((junit or b"<testsuites/>").decode(errors="replace")), forbid_dtd=True)
    except (ParseError, ValueError):
        return Report(problem="Bun's JUnit report is not well-formed XML.")
    for suite in root:
        name = suite.get("file") or suite.get("name", "")
        file, told, seen = locate(name), said.get(name, _Said()), Counter[str]()
        for title, case in _cases(suite, ()):
            seen[title] += 1
            failed = case.find("failure") is not None
            if failed and seen[title] < told.attempts.get(title, 0):
                continue  # it was tried again
            skipped = case.find("skipped") is not None
            outcome = Outcome.FAILED if failed else Outcome.SKIPPED if skipped else Outcome.PASSED
            failure, retried = told.failures.get(title, ""), not failed and title in told.attempts
            report.add(f"{file}::{title}", outcome, failure=failure, file=file, retried=retried)
    for name, told in said.items():
        if errors := _UNHANDLED.findall("\n".join(told.lines)):
            file = locate(name)
            report.add(file, Outcome.FAILED, failure="\n".join(errors), file=file, kind=CaseKind.LOAD)
    return report


def _cases(suite: Element, groups: tuple[str, ...]) -> Iterator[tuple[str, Element]]:
    for child in suite:
        names = (*groups, child.get("name", ""))
        if child.tag == "testcase":
            yield " > ".join(names), child
        elif child.tag == "testsuite" and len(names) < _DEEPEST:
            yield from _cases(child, names)


def _by_file(output: bytes) -> dict[str, _Said]:
    files: dict[str, _Said] = {}
    current, since, previous = _Said(), 0, ""
    for line in lines_of(output):
        if previous in ("", "::endgroup::") and len(line) < 1000 and (file := _FILE.fullmatch(line)):
            current = files.setdefault(file[1], _Said())
            since = len(current.lines)
        elif len(line) < 5000 and (result := _RESULT.fullmatch(line)):
            if result[1] == "fail":
                current.failures.setdefault(result[2], "\n".join(current.lines[since:]))
            if result[3]:
                current.attempts[result[2]] = int(result[3])
            since = len(current.lines)
        else:
            current.lines.append(line)
        previous = line
    return files
