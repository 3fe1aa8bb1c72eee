"""Which of a patch's edits to the tests leave them checking less, and which the fix called for.

The text says what became of each assertion. The runs say whether the fix is the reason: a test is rightly
changed if it passed on the base, fails as it was written on the patched code, and as edited needs the fix.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from pipeline.proof.compare import TESTS, counterparts, failed, lost_tests, passed
from pipeline.proof.findings import Findings, Loss, RoutineEdit, names
from pipeline.proof.reports.report import plain
from pipeline.runs.evidence import (
    CaseKind,
    CaseResult,
    ChangedExpectation,
    Flag,
    FlagName,
    Outcome,
    SuiteResult,
)
from pipeline.telemetry.redaction import redact

_MOST_SHOWN = 20
_PLACEHOLDER = re.compile(r"%[\w#]|\$\{[^}]*\}|\$[\w.]+")


def passing_only_as_edited(findings: Findings) -> list[str]:
    """The old tests that fail on the patched code as they were written, and are not rightly changed."""
    return _OldTests(findings).covered_up


def expectations(findings: Findings) -> list[ChangedExpectation]:
    old, edits = _OldTests(findings), findings.edits
    found = [
        change for edit in edits.routines if edit.path in findings.edited_inline for change in edit.changes
    ]
    for test in old.rightly_changed:
        case, edit = old.cases[test], old.edit_of(test)
        if edit and edit.changes:
            found += edit.changes
        elif old.as_written[test].kind is not CaseKind.LOAD:
            # The expected value stands in a variable, a table or a file of its own.
            own = [one for one in edits.lines if edit and one.path == edit.path and one.line in edit.lines]
            found += own or old.lines_outside_tests(case)
    flagged = {(edit.path, loss.line) for edit, loss in old.losses()}
    return [
        one.model_copy(update={"path": plain(one.path), "before": _cut(one.before), "after": _cut(one.after)})
        for one in sorted(dict.fromkeys(found), key=lambda one: (one.path, one.line))
        if (one.path, one.line) not in flagged
    ][:_MOST_SHOWN]


def weakenings(findings: Findings) -> list[Flag]:
    """A flag for each file or test, so that each can be marked in the diff."""
    old = _OldTests(findings)
    found: list[tuple[str | None, int | None, str]] = []
    of_tests = {
        "Deleted, skipped or deselected": [] if findings.after.problem else old.lost,
        "Fails as it was written, and passes only as edited": old.covered_up,
    }
    by_test = [
        Flag(
            name=FlagName.TESTS_WEAKENED,
            detail=f"{what}: {names(tests)}.",
            path=file,
            tests=tuple(map(_cut, tests[: 10 * _MOST_SHOWN])),
        )
        for what, all_of_them in of_tests.items()
        for file, tests in old.by_file(all_of_them).items()
    ]
    if (
        not old.covered_up
        and findings.old_tests
        and findings.old_tests.problem
        and not findings.after.problem
    ):
        problem = findings.old_tests.problem
        found.append((None, None, f"The tests as they were do not finish on the patched code. {problem}"))
    for edit, loss in list(old.losses())[: 5 * _MOST_SHOWN]:
        assertion = _cut(" ".join(loss.assertion.split()), 120)
        where = f"{edit.path}:{loss.line}, in {_cut(edit.name, 120)}"
        found.append((edit.path, loss.line, f"{where}: `{assertion}` {loss.what}."))
    found += [
        (file, None, f"A failing test inside a source file was changed: {file}.")
        for file in findings.edited_inline
        if old.mends_inline_test(file)
    ]
    found += [
        (file, None, f"The command that runs the tests was changed: {file}.")
        for file in findings.edited_commands
    ]
    if any(case.kind is CaseKind.SUITE for case in findings.after.cases.values()):
        unseen = "Tests were edited, and an exit status cannot show that they still hold"
        found += [(file, None, f"{unseen}: {file}.") for file in findings.changed_tests]
    flags = [Flag(name=FlagName.TESTS_WEAKENED, detail=text, path=at, line=line) for at, line, text in found]
    return [
        flag.model_copy(update={"detail": redact(plain(flag.detail))})
        for flag in (*by_test, *flags, *findings.edits.flags)
    ]


def _cut(text: str, most: int = 400) -> str:
    text = redact(plain(text))
    return text if len(text) <= most else f"{text[:most]}…"


def _fit(name: str, test: str) -> int:
    """How much of a test's id a name from the source accounts for, or -1 if it is another test's."""
    if name.isidentifier():
        return len(name) if name in re.findall(r"\w+", test) else -1
    position, test, parts = 0, test.replace("\\", ""), _PLACEHOLDER.split(name)
    for part in parts:
        if (position := test.find(part, position)) < 0:
            return -1
    return sum(map(len, parts))


def _ran(run: SuiteResult) -> Counter[str]:
    ran = (item for item in run.cases.items() if item[1].outcome is not Outcome.SKIPPED)
    return Counter(case.function or test for test, case in ran)


class _OldTests:
    """What became of the tests that were there before the patch."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.old_run = findings.old_tests or SuiteResult()
        self.cases = findings.before.cases | self.old_run.cases
        self.as_written = counterparts(findings.before, self.old_run) | self.old_run.cases
        self.on_base = counterparts(self.old_run, findings.before) | findings.before.cases
        self.by_name = {name: case for test, case in self.cases.items() for name in (case.function, test)}

    def by_file(self, tests: Sequence[str]) -> dict[str | None, list[str]]:
        """`tests` are tests or test functions. Where a runner names no file, the patch's text may."""
        groups: dict[str | None, list[str]] = {}
        for test in tests:
            file = self.by_name[test].file
            if file is None and (edit := self.edit_of(test)):
                file = edit.path
            groups.setdefault(file, []).append(test)
        return groups

    def edit_of(self, test: str) -> RoutineEdit | None:
        case = self.by_name[test]
        fits = [
            (fit, sum(word in test for word in edit.scope.split()), edit.successor != edit.name, -index)
            for index, edit in enumerate(self.findings.edits.routines)
            if case.file in (None, edit.origin)
            and (fit := _fit(edit.name, test.removeprefix(case.file or ""))) >= 0
        ]
        return self.findings.edits.routines[-max(fits)[-1]] if fits else None

    def lines_outside_tests(self, case: CaseResult) -> list[ChangedExpectation]:
        files = {one.file for one in self.findings.after.cases.values()} - {case.file}
        edits = self.findings.edits
        tests = [edit for edit in edits.routines if " " in edit.name or "test" in edit.name.lower()]
        return [
            line
            for line in edits.lines
            if line.path not in files
            and not any(edit.path == line.path and line.line in edit.lines for edit in tests)
        ]

    @cached_property
    def _missing(self) -> list[str]:
        findings = self.findings
        lost = lost_tests(findings.before, findings.after)
        if findings.before.problem:
            # A baseline that was cut short does not name every old test.
            lost += lost_tests(self.old_run, findings.after)
        return list(dict.fromkeys(lost))

    @cached_property
    def _heirs(self) -> dict[str, list[str]]:
        """For a test function that runs no more, the new ones that its text went to, if they run as often."""
        before, after = _ran(self.findings.before), _ran(self.findings.after)
        gained, heirs = after - before, {}
        for test in self._missing[:1000]:
            function, edit = self.by_name[test].function or test, self.edit_of(test)
            if edit is None or edit.successor is None:
                continue
            called = (edit.successor, *edit.rivals)
            found = [one for one in +gained if any(_fit(name, one) >= 0 for name in called)]
            owed = before[function] - after[function]
            if found and sum(gained[one] for one in found) >= owed:
                heirs[function] = found
                if edit.successor == edit.name:  # Else several tests may have become one.
                    gained[found[0]] -= owed
        return heirs

    def _without_fix(self, test: str) -> list[CaseResult]:
        """How the test, as edited, fails without the fix."""
        function = self.cases[test].function or test
        functions = self._heirs.get(function, [function])
        after = self.findings.after
        return [
            case
            for one, case in self._edited_without_fix.items()
            if case.outcome is Outcome.FAILED and (after.cases[one].function or one) in functions
        ]

    @cached_property
    def _edited_without_fix(self) -> dict[str, CaseResult]:
        return counterparts(self.findings.after, self.findings.without_fix or SuiteResult())

    @cached_property
    def rightly_changed(self) -> list[str]:
        return [
            test
            for test, case in self.as_written.items()
            if case.outcome is Outcome.FAILED
            and self.cases[test].kind in TESTS
            and passed(self.on_base, test)
            and (case.kind is CaseKind.LOAD or self._without_fix(test))
        ]

    @cached_property
    def lost(self) -> list[str]:
        changed = {self.cases[test].function or test for test in self.rightly_changed}
        still_red = {
            case.function or test
            for test, case in self.cases.items()
            if failed(self.as_written, test) and self.as_written[test].kind is not CaseKind.LOAD
        }

        def lives_on(test: str) -> bool:
            function, edit = self.by_name[test].function or test, self.edit_of(test)
            if function not in self._heirs or edit is None:
                return False
            return function in changed or (edit.kept and function not in still_red)

        return [test for test in self._missing if not lives_on(test)]

    @cached_property
    def covered_up(self) -> list[str]:
        now, missing = counterparts(self.old_run, self.findings.after), set(self._missing)
        excused = {*self.rightly_changed, *self.findings.flaky}
        found = [
            test
            for test, case in self.old_run.cases.items()
            if case.outcome is Outcome.FAILED
            and case.kind is not CaseKind.SUITE
            and not failed(now, test)
            and test not in excused
            and missing.isdisjoint((test, case.function))
            # Old tests that no longer build say only that a name or a signature changed.
            and (case.kind is not CaseKind.LOAD or test in self.findings.before.cases)
        ]
        mended = counterparts(self.findings.before, self.findings.after)
        return found + [
            test
            for test in self.findings.before.ids(Outcome.FAILED)
            if test not in self.old_run.cases
            and failed(self.as_written, test)
            and not failed(mended, test)
            and ((edit := self.edit_of(test)) is None or edit.edited or self.cases[test].kind not in TESTS)
        ]

    def losses(self) -> Iterator[tuple[RoutineEdit, Loss]]:
        """The first in each test or helper."""
        edits = [edit for edit in self.findings.edits.routines if edit.losses]
        shown = [
            self.edit_of(test)
            for test in (self.rightly_changed if edits else ())
            if any(case.kind is not CaseKind.LOAD for case in self._without_fix(test))
            and self.as_written[test].kind is not CaseKind.LOAD
        ]
        for edit in edits:
            if losses := [loss for loss in edit.losses if loss.final or edit not in shown]:
                yield edit, losses[0]

    def mends_inline_test(self, file: str) -> bool:
        """Whether a failing test in this source file was edited. No run can part that from the fix."""
        now = counterparts(self.findings.before, self.findings.after)
        return any(
            case.kind is CaseKind.INLINE
            and case.file in (None, file)
            and case.outcome is Outcome.FAILED
            and not failed(now, test)
            and ((edit := self.edit_of(test)) is None or edit.edited)
            for test, case in self.findings.before.cases.items()
        )
