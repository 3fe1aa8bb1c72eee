"""The lines that `cargo test` prints for each test, checked against each binary's own counts.

Stable Rust has no other report.
"""

import re
from collections.abc import Callable

from pipeline.proof.reports.report import Report, lines_of
from pipeline.runs.evidence import CaseKind, Outcome

_TARGET = re.compile(r" +(?:Running (unittests )?(\S+) \(.*/([^/]+)-[0-9a-f]+\)|Doc-tests (\S+))")
_PLAN = re.compile(r"running (\d{1,9}) tests?")
_TEST = re.compile(r"test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (.*)")
_SLOW = re.compile(r"test (.+) has been running for over \d+ seconds")
_FAILURE = re.compile(r"---- (.+) stdout ----")
_TOTALS = re.compile(r"test result: \w+\. \d+ passed; (\d{1,9}) failed;.*")


def read_libtest(data: bytes, locate: Callable[[str], str | None]) -> Report:
    """`locate` finds a test target's file from its path within its crate."""
    targets: list[tuple[re.Match[str], list[str]]] = []
    for line in lines_of(data):
        if match := _TARGET.fullmatch(line):
            targets.append((match, []))
        elif targets:
            targets[-1][1].append(line)
    report = Report.sized_for(data)
    for header, lines in targets:
        inline = bool(header[1] or header[4])
        label = f"{header[4]} (doc)" if header[4] else f"{header[3]} ({header[2]})" if inline else header[2]
        results, whole = _read_target(lines)
        for name, (outcome, failure) in results.items():
            report.add(
                f"{label}::{name}",
                outcome,
                failure=failure,
                file=None if inline else locate(header[2]),
                kind=CaseKind.INLINE if inline else CaseKind.TEST,
                function=f"{label}::{re.sub(r' .line [0-9]+.$', '', name)}",
            )
        for name in {match[1] for line in lines if (match := _SLOW.fullmatch(line))} - results.keys():
            file, kind = (None, CaseKind.INLINE) if inline else (locate(header[2]), CaseKind.TEST)
            report.unfinished.append(report.add(f"{label}::{name}", Outcome.FAILED, file=file, kind=kind))
        if not whole:
            report.problem = f"The tests of {label} ended early, or their counts do not add up."
    return report


def _read_target(lines: list[str]) -> tuple[dict[str, tuple[Outcome, str]], bool]:
    outcomes: dict[str, Outcome | None] = {}
    failures: dict[str, list[str]] = {}
    printing: list[str] | None = None
    planned = failed = unfinished = 0
    for line in lines:
        if match := _TOTALS.fullmatch(line):
            failed, unfinished, printing = failed + int(match[1]), unfinished - 1, None
        elif match := _FAILURE.fullmatch(line):
            printing = failures.setdefault(match[1], [])
        elif line == "failures:":
            printing = []
        elif printing is not None:
            printing.append(line)
        elif match := _PLAN.fullmatch(line):
            planned, unfinished = planned + int(match[1]), unfinished + 1
        elif match := _TEST.fullmatch(line):
            word = match[2].partition(",")[0]
            outcomes[match[1]] = {
                "ok": Outcome.PASSED,
                "FAILED": Outcome.FAILED,
                "ignored": Outcome.SKIPPED,
            }.get(word)
    results = {}
    for name, outcome in outcomes.items():
        # A child process can write into the middle of a line, and hide the outcome.
        outcome = outcome or (Outcome.FAILED if name in failures or unfinished else Outcome.PASSED)
        results[name] = outcome, "\n".join(failures.get(name, ()))
    counted = sum(outcome is Outcome.FAILED for outcome, _ in results.values())
    return results, not unfinished and (planned, failed) == (len(results), counted)
