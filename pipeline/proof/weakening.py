"""Which of a patch's edits to the tests leave them checking less."""

from collections.abc import Sequence

from pipeline.proof.compare import counterparts, failed, lost_tests
from pipeline.proof.findings import Findings, names
from pipeline.runs.evidence import CaseKind, ChangedExpectation, Flag, FlagName, Outcome


def passing_only_as_edited(findings: Findings) -> list[str]:
    if findings.old_tests is None:
        return []
    now = counterparts(findings.old_tests, findings.after)
    lost = set(_lost(findings))
    return [
        test
        for test, case in findings.old_tests.cases.items()
        if case.outcome is Outcome.FAILED
        and case.kind is not CaseKind.SUITE
        and not failed(now, test)
        and test not in findings.flaky
        and lost.isdisjoint((test, case.function))
    ]


def _lost(findings: Findings) -> list[str]:
    lost = lost_tests(findings.before, findings.after)
    if findings.before.problem and findings.old_tests is not None:
        # A baseline that was cut short does not name every old test.
        lost += lost_tests(findings.old_tests, findings.after)
    return list(dict.fromkeys(lost))


def expectations(findings: Findings) -> list[ChangedExpectation]:
    return list(findings.edits.expectations)


def weakenings(findings: Findings) -> list[Flag]:
    """A flag for each file, so that each can be marked in the diff."""
    found: list[tuple[str | None, str]] = []
    if not findings.after.problem:
        for file, lost in _by_file(_lost(findings), findings).items():
            found.append((file, f"Deleted, skipped or deselected: {names(lost)}."))
    edited = _by_file(passing_only_as_edited(findings), findings)
    for file, tests in edited.items():
        found.append((file, f"Fails as it was written, and passes only as edited: {names(tests)}."))
    if not edited and findings.old_tests and findings.old_tests.problem and not findings.after.problem:
        problem = findings.old_tests.problem
        found.append((None, f"The tests as they were do not finish on the patched code. {problem}"))
    found += [(file, f"A test inside a source file was changed: {file}.") for file in findings.edited_inline]
    found += [
        (file, f"The command that runs the tests was changed: {file}.") for file in findings.edited_commands
    ]
    if any(case.kind is CaseKind.SUITE for case in findings.after.cases.values()):
        unseen = "Tests were edited, and an exit status cannot show that they still hold"
        found += [(file, f"{unseen}: {file}.") for file in findings.changed_tests]
    return [Flag(name=FlagName.TESTS_WEAKENED, detail=detail, path=file) for file, detail in found]


def _by_file(tests: Sequence[str], findings: Findings) -> dict[str | None, list[str]]:
    """`tests` are old tests or test functions. Some runners do not say which file one is in."""
    cases = findings.before.cases | (findings.old_tests.cases if findings.old_tests else {})
    files = {name: case.file for test, case in cases.items() for name in (test, case.function)}
    groups: dict[str | None, list[str]] = {}
    for test in tests:
        groups.setdefault(files.get(test), []).append(test)
    return groups
