"""The verdict and its flags, from test results alone."""

import pytest

from pipeline.proof.findings import Findings
from pipeline.proof.verdict import judge
from pipeline.runs.evidence import CaseResult, SuiteResult

OUTCOMES = {"+": "passed", "-": "failed", "~": "skipped"}


def suite(tests, kind="test", problem=None):
    """`a+ b-` is a run in which a passed and b failed. Each test has a file of its own."""
    cases = {
        test[:-1]: CaseResult(outcome=OUTCOMES[test[-1]], file=f"{test[:-1]}.t", kind=kind)
        for test in tests.split()
    }
    return SuiteResult(cases=cases, problem=problem)


@pytest.mark.parametrize(
    ("before", "after", "more", "verdict"),
    [
        ("a-", "a+", {}, "proven"),
        ("a- b-", "a+ b-", {}, "proven"),
        ("a+", "a+ b+", {"without_fix": suite("b-")}, "proven"),
        ("a- b+", "a+ b-", {"flaky": ["b"]}, "proven"),
        ("a+", "a+", {}, "passing"),
        ("a+", "a+ b+", {"without_fix": suite("b+")}, "passing"),
        ("a-", "a+", {"source_changed": False}, "passing"),
        ("a-", "a+", {"flaky": ["a"]}, "passing"),
        ("a- b+", "a+ b-", {}, "failing"),
        ("a+", "a+ b-", {}, "failing"),
        ("a- b-", "a+ b-", {"must_fix": ["b"]}, "failing"),
        ("", "", {}, "untested"),
        ("a~", "a~", {}, "untested"),
    ],
)
def test_the_verdict(before, after, more, verdict):
    assert judge(Findings(suite(before), suite(after), **more)).verdict == verdict


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (suite("a-"), suite("a+", problem="It ended early."), "failing"),
        (suite("", problem="No report."), suite("", problem="No report."), "untested"),
        (suite("a-", "suite"), suite("a+", "suite"), "passing"),
        (suite("a-", "suite"), suite("a-", "suite"), "untested"),
        (suite("a-", "load"), suite("a-", "load"), "untested"),
    ],
)
def test_a_run_without_a_result_for_each_test_proves_nothing(before, after, verdict):
    assert judge(Findings(before, after)).verdict == verdict


@pytest.mark.parametrize(
    ("after", "more", "paths"),
    [
        (suite("a+ b+ c+"), {}, []),
        (suite("a+ b~"), {}, ["b.t", "c.t"]),
        (suite("a+ b+ c+"), {"old_tests": suite("a- b+ c-")}, ["a.t", "c.t"]),
        (suite("a+ b+ c+"), {"old_tests": suite("", problem="It hangs.")}, [None]),
        (suite("a+ b+ c+"), {"old_tests": suite("a- b+ c-"), "without_fix": suite("a- c+")}, ["c.t"]),
        (suite("a+ b+ c+"), {"edited_commands": ["z"]}, ["z"]),
        (suite("a+ b+ c+", "suite"), {"changed_tests": ["x", "y"]}, ["x", "y"]),
    ],
)
def test_each_file_with_a_weakened_test_is_flagged(after, more, paths):
    assert [flag.path for flag in judge(Findings(suite("a+ b+ c+"), after, **more)).flags] == paths
