"""Compares two runs of a suite whose ids may not be the same from one run to the next."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from pipeline.proof.layout import within
from pipeline.runs.evidence import CaseKind, CaseResult, Outcome, SuiteResult

TESTS = (CaseKind.TEST, CaseKind.INLINE)


def counterparts(run: SuiteResult, other: SuiteResult) -> dict[str, CaseResult]:
    """For each test of `run`, how it did in `other`. A test that could not load there gets that failure."""
    found = {test: other.cases[test] for test in run.cases if test in other.cases}
    theirs = _by_function(other, other.cases.keys() - run.cases.keys())
    for function, ours in _by_function(run, run.cases.keys() - found.keys()).items():
        found |= {test: other.cases[twin] for test, twin in _pair(run, ours, other, theirs.get(function, []))}
    unloadable = [case for case in other.cases.values() if case.kind is CaseKind.LOAD]
    for test, case in run.cases.items():
        if test not in found and case.kind is not CaseKind.STATUS:
            for failure in unloadable:
                if covers(failure, case):
                    found[test] = failure
    return found


def covers(unloadable: CaseResult, case: CaseResult) -> bool:
    if unloadable.file is None or unloadable.project != case.project:
        return False
    in_a_file = case.file is not None and case.kind is not CaseKind.LOAD
    if in_a_file and not unloadable.holds_subfolders and unloadable.file != case.project:
        return posixpath.dirname(case.file or "") == unloadable.file
    return within(case.file or case.project, unloadable.file)


def lost_tests(before: SuiteResult, after: SuiteResult) -> list[str]:
    """Test functions of which fewer cases ran, and test files that failed to load and are now gone."""
    old, new = _ran(before), _ran(after)
    running = {test: case for test, case in after.cases.items() if case.outcome is not Outcome.SKIPPED}
    unloadable = [case for case in running.values() if case.kind is CaseKind.LOAD]
    lost: dict[str, None] = {}
    for test, case in before.cases.items():
        function = case.function or test
        if test in running or case.outcome is Outcome.SKIPPED:
            continue
        if case.kind is CaseKind.LOAD and not any(covers(case, one) for one in running.values()):
            lost[test] = None
        fewer = case.kind in TESTS and new[function] < old[function]
        if fewer and not any(covers(failure, case) for failure in unloadable):
            lost[test if old[function] == 1 else function] = None
    return list(lost)


def failed(cases: Mapping[str, CaseResult], test: str) -> bool:
    return test in cases and cases[test].outcome is Outcome.FAILED


def passed(cases: Mapping[str, CaseResult], test: str) -> bool:
    return test in cases and cases[test].outcome is Outcome.PASSED


def only(run: SuiteResult, tests: Iterable[str]) -> SuiteResult:
    return run.model_copy(update={"cases": {test: run.cases[test] for test in tests}})


def after_renames(run: SuiteResult, renamed: Mapping[str, str]) -> SuiteResult:
    """`run` as it would read with its files moved, so that moving a test is not deleting it."""
    cases = {}
    for test, case in run.cases.items():
        if case.file and case.file in renamed:
            old, new = case.file, renamed[case.file]
            function = case.function and _moved(case.function, old, new)
            test, case = _moved(test, old, new), case.model_copy(update={"file": new, "function": function})
        cases[test] = case
    return run.model_copy(update={"cases": cases})


def _moved(test: str, old: str, new: str) -> str:
    if test.startswith(old):
        return new + test.removeprefix(old)
    old_module, new_module = (posixpath.splitext(posixpath.basename(path))[0] for path in (old, new))
    return test.replace(f"{old_module}.", f"{new_module}.", 1)


def _ran(run: SuiteResult) -> Counter[str]:
    return Counter(
        case.function or test for test, case in run.cases.items() if case.outcome is not Outcome.SKIPPED
    )


def _by_function(run: SuiteResult, tests: Collection[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for test, case in run.cases.items():
        if test in tests:
            groups[case.function or test].append(test)
    return groups


def _pair(
    run: SuiteResult, ours: list[str], other: SuiteResult, theirs: list[str]
) -> Iterable[tuple[str, str]]:
    """Cases of one function whose ids differ: in order if as many, else only failure with failure."""
    if len(ours) == len(theirs):
        return zip(ours, theirs, strict=True)
    our_failures = [test for test in ours if failed(run.cases, test)]
    return zip(our_failures, [test for test in theirs if failed(other.cases, test)], strict=False)
