"""The verdict, as a pure function of what the test runs showed."""

from collections.abc import Sequence

from pipeline.proof.compare import TESTS, counterparts, failed, only, passed
from pipeline.proof.findings import Findings, names
from pipeline.proof.reports.report import plain
from pipeline.proof.weakening import expectations, weakenings
from pipeline.runs.evidence import CaseKind, CaseResult, FlagName, Outcome, Proof, Verdict

_FAILURES_KEPT = 20
_ERRORS_KEPT = 200
_ERROR_LENGTH = 1500


def judge(findings: Findings) -> Proof:
    after = findings.after
    flaky = {*findings.flaky, *(test for test, case in after.cases.items() if case.retried)}
    broken = [test for test in newly_failing(findings) if test not in flaky]
    fixed = {test: case for test, case in newly_passing(findings).items() if test not in flaky}
    remaining = [test for test in still_failing(findings) if test not in flaky]
    flags = tuple(weakenings(findings))
    weakened = any(flag.name is FlagName.TESTS_WEAKENED for flag in flags)
    verdict, reason = _decide(findings, broken, remaining, list(fixed), weakened)
    shown = [(test, after.cases[test]) for test in broken + remaining] + list(fixed.items())
    accounted = {*broken, *remaining, *flaky}
    others = dict(shown[_FAILURES_KEPT:]) | {
        test: after.cases[test]
        for test in after.ids(Outcome.FAILED)
        if test in flaky or test not in accounted
    }
    return Proof(
        verdict=verdict,
        reason=reason,
        flags=flags,
        expectations=tuple(expectations(findings)),
        fixed=() if after.problem else tuple(fixed),
        broken=tuple(dict.fromkeys(broken + remaining)),
        already_failing=tuple(test for test in after.ids(Outcome.FAILED) if test not in accounted),
        flaky=tuple(sorted(flaky)),
        passed=len(after.ids(Outcome.PASSED)),
        failures={test: case.failure for test, case in shown[:_FAILURES_KEPT]},
        errors={test: case.failure[-_ERROR_LENGTH:] for test, case in list(others.items())[:_ERRORS_KEPT]},
        notes=(*findings.notes, *_caveats(findings)),
    )


def newly_failing(findings: Findings) -> list[str]:
    """Tests that fail with the patch, and either passed before it or came with it."""
    before = counterparts(findings.after, findings.before)

    def failed_before(test: str, case: CaseResult) -> bool:
        if not failed(before, test):
            return False
        # That nothing in a file loaded before excuses no test that the patch wrote there.
        edited = case.file in findings.changed_tests or (case.file is None and findings.changed_tests)
        return not (edited and before[test].kind is CaseKind.LOAD and case.kind is not CaseKind.LOAD)

    return [
        test
        for test in findings.after.ids(Outcome.FAILED)
        if not failed_before(test, findings.after.cases[test])
    ]


def still_failing(findings: Findings) -> list[str]:
    """What is left of the failures to repair. A file that now loads is repaired only if its tests pass."""
    asked = only(findings.before, [test for test in findings.must_fix if test in findings.before.cases])
    twins = counterparts(findings.after, asked)
    return [test for test in findings.after.ids(Outcome.FAILED) if test in findings.must_fix or test in twins]


def newly_passing(findings: Findings) -> dict[str, CaseResult]:
    """Tests that pass with the patch, and how each fails without its source change."""
    if not findings.source_changed:
        return {}
    after = findings.after
    before = counterparts(after, findings.before)
    without = before if findings.without_fix is None else counterparts(after, findings.without_fix)
    found = {}
    for test in after.ids(Outcome.PASSED):
        kind = after.cases[test].kind
        if kind is CaseKind.INLINE:
            unchanged = not findings.edited_inline and test in before and before[test].kind is CaseKind.INLINE
            if unchanged and failed(before, test) and failed(without, test):
                found[test] = without[test]
        elif kind is CaseKind.TEST and failed(without, test):
            found[test] = without[test]
    # A file that does not load takes all its tests with it. Those that used to pass say the least.
    telling = {test: case for test, case in found.items() if case.kind in TESTS or not passed(before, test)}
    return telling or {
        test: case for test, case in found.items() if after.cases[test].file in findings.changed_tests
    }


def _decide(
    findings: Findings, broken: list[str], remaining: list[str], fixed: list[str], weakened: bool
) -> tuple[Verdict, str]:
    before, after = findings.before, findings.after
    never_reported = after.problem == before.problem and not after.cases and not before.cases
    if after.problem and not never_reported:
        also = " They could not be before the patch either; `fixbox check` shows why." * bool(before.problem)
        return Verdict.FAILING, f"The test results cannot be believed. {after.problem}{also}"
    if broken:
        return Verdict.FAILING, f"The patch makes {_count(broken)} fail: {names(broken)}."
    if remaining:
        return (
            Verdict.FAILING,
            f"The patch leaves {_count(remaining)} that it had to repair failing: {names(remaining)}.",
        )
    ran = [
        case for case in after.cases.values() if case.kind in TESTS and case.outcome is not Outcome.SKIPPED
    ]
    suites = [case for case in after.cases.values() if case.kind is CaseKind.SUITE]
    if not ran and not any(suite.outcome is Outcome.PASSED for suite in suites):
        if suites:
            return (
                Verdict.UNTESTED,
                "The test command fails with and without the patch, and gives only an exit status.",
            )
        if after.ids(Outcome.FAILED):
            return Verdict.UNTESTED, "No test ran: the tests do not build or load, with or without the patch."
        return Verdict.UNTESTED, f"No test ran. {after.problem or ''}".strip()
    if fixed:
        verbs = ("fails", "passes") if len(fixed) == 1 else ("fail", "pass")
        rest = "but existing tests were weakened" if weakened else "and nothing broke"
        return Verdict.PROVEN, f"{_count(fixed)} {verbs[0]} without the fix and {verbs[1]} with it, {rest}."
    unrun = _never_run(findings)
    if unrun and not any(case.file in findings.changed_tests for case in ran):
        return Verdict.UNTESTED, f"Nothing broke, but none of the patch's own tests ran: {names(unrun)}."
    if not ran:
        return (
            Verdict.PASSING,
            "The test command passes, but it gives only an exit status, which proves no fix.",
        )
    if weakened:
        return Verdict.PASSING, "The tests pass, but existing ones were weakened, and none shows the change."
    return Verdict.PASSING, "Nothing broke, but no test shows the change."


def _never_run(findings: Findings) -> list[str]:
    cases = [case for case in findings.after.cases.values() if case.kind is not CaseKind.STATUS]
    files = {case.file for case in cases}
    if findings.after.problem or None in files or any(case.kind is CaseKind.LOAD for case in cases):
        return []  # the results do not say which files they came from
    return [plain(path) for path in findings.edits.gaining_tests if path not in files]


def _caveats(findings: Findings) -> list[str]:
    notes = []
    if unrun := _never_run(findings):
        notes.append(
            f"The test command does not reach the new tests in {names(unrun)}; "
            "if it should, set `test` or `projects` in .fixbox.toml."
        )
    if findings.before.problem and not findings.after.problem:
        notes.append(f"The tests did not finish before the patch. {findings.before.problem}")
    if any(case.kind is CaseKind.SUITE for case in findings.after.cases.values()):
        notes.append("Set `report` in .fixbox.toml to a JUnit or TAP file to get a result for each test.")
    return notes


def _count(tests: Sequence[str]) -> str:
    return "1 test" if len(tests) == 1 else f"{len(tests)} tests"
