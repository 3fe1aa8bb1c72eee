"""Reports that code under test wrote to exhaust their reader."""

import json

import pytest

from pipeline.proof.reports.junit import read_junit
from pipeline.proof.reports.ledger import read_ledger
from pipeline.proof.reports.report import ReportTooLarge
from pipeline.proof.reports.tap import read_tap
from pipeline.stacks.cargo.report import read_libtest
from pipeline.stacks.go.report import read_go
from pipeline.stacks.node.bun_report import read_bun
from pipeline.stacks.node.jest_report import read_jest
from tests.limits import capped

LONG = "a" * 100_000
CASES = "".join(f'<testcase name="{number}"/>' for number in range(5000))
REPEATED_NAMES = {
    "junit": (read_junit, f'<testsuite name="{LONG}">{CASES}</testsuite>'),
    "tap": (read_tap, "    ok\n" * 5000 + f"ok {LONG}\n"),
    "jest": (
        lambda data: read_jest(data, "/"),
        json.dumps({"testResults": [{"name": LONG, "assertionResults": [{}] * 5000}]}),
    ),
    "bun": (
        lambda data: read_bun(data, b"", str),
        f'<testsuites><testsuite file="{LONG}">{CASES}</testsuite></testsuites>',
    ),
    "cargo": (
        lambda data: read_libtest(data, str),
        f" Doc-tests {LONG}\n" + "".join(f"test {number} ... ok\n" for number in range(5000)),
    ),
}


@pytest.mark.parametrize("name", REPEATED_NAMES)
def test_a_long_name_over_many_tests_is_refused(name):
    read, text = REPEATED_NAMES[name]
    with pytest.raises(ReportTooLarge):
        capped(read, text.encode())


def test_many_packages_that_do_not_build_share_the_compilers_words():
    data = "".join(f"FAIL\tp{number} [build failed]\n" for number in range(200)) + "error\n" * 10_000
    cases = capped(read_go, data.encode(), {}).cases
    assert len(cases) == 200 and all("error" in case.failure for case in cases.values())


def test_bun_errors_that_never_end_are_read_once():
    output = "a.test.js:\n" + "# Unhandled error between tests\n-\n" * 20_000
    assert list(capped(read_bun, None, output.encode(), str).cases) == ["a.test.js"]


def test_a_plan_too_large_to_print_is_no_plan():
    planned = b'{"event": "planned", "count": ' + b"9" * 4300 + b"}\n"
    assert read_ledger(planned * 2 + b'{"event": "end"}').cases == {}
