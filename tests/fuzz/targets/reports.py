"""Test reports, which the code under test can write as it pleases."""

import json

from pipeline.proof.reports.junit import read_junit
from pipeline.proof.reports.ledger import read_ledger
from pipeline.proof.reports.report import FAILURE_CHARACTERS, ReportTooLarge
from pipeline.proof.reports.tap import looks_like_tap, read_tap
from pipeline.runs.evidence import CaseResult, Outcome
from pipeline.stacks.cargo.report import read_libtest
from pipeline.stacks.go.report import read_go
from pipeline.stacks.node.bun_report import read_bun
from pipeline.stacks.node.jest_report import read_jest
from tests.fuzz.parser import Parser, texts_in

WORDS = [
    *"<>&\"'/=[]{}:,#.-\\ \n\r\t\0",
    *["<testsuite name='a'>", "</testsuite>", '<testcase name="a"/>', "<failure>", "</failure>", "<error "],
    *[
        "<skipped/>",
        "<![CDATA[",
        "]]>",
        "&#0;",
        "&#xd800;",
        "&amp;",
        "<!DOCTYPE a>",
        ' a="b"',
        "<flakyFailure/>",
    ],
    *[
        '<?xml version="1.0" encoding="utf-16"?>',
        "\x1b[31m",
        "\x1b[",
        "\ufeff",
        "\\ud800",
        "\\u0000",
        "\u0663",
    ],
    *[
        "ok",
        "not ok",
        "ok 1 - a\n",
        "    ",
        "1..2\n",
        "  ---\n",
        "  ...\n",
        " # SKIP",
        "Bail out!",
        "# pass  1",
    ],
    *[
        "started",
        "passed",
        "failed",
        "skipped",
        "planned",
        "unloadable",
        "fail",
        "run",
        "output",
        "build-output",
    ],
    *[
        "test a ... ",
        "FAILED",
        "ignored",
        "failures:\n",
        "running 1 test\n",
        " ... ",
        " (",
        "::",
        " - ",
        "9" * 30,
    ],
    *[
        "(fail) a",
        " (attempt 2)",
        " [1.0ms]",
        "a.test.js:\n",
        "# Unhandled error between tests\n-\n",
        "../",
        "a",
    ],
]
JUNIT = [
    '<testsuites><testsuite name="a"><testcase classname="b" name="c[1]"><failure message="d">e</failure>'
    '</testcase><testcase classname="b" name="c[1]"/><testsuite name="f"><testcase name="g 1"><skipped/>'
    "</testcase><error>h</error></testsuite></testsuite></testsuites>",
    '<testsuite><testcase name="a"><error message="<b>">\x1b[31m1 < 2 & &#1;</error>'
    "<system-out><![CDATA[c]]>]]></system-out></testcase></testsuite>",
]
TAP = [
    "TAP version 14\n    ok 1 - a\n    not ok 2 - b\n      ---\n      c: d\n      ...\n    1..2\n"
    "not ok 1 - e\n# f\nok 2 g \\# h # SKIP\n1..2\n",
    "TAP version 13\n# a\nok 1 b\n# SKIP c\n# d\nnot ok 2 e\n\n1..2\n# tests 2\n# pass  1\n# fail  1\n",
]
LEDGER = [
    {"event": "begin"},
    {"event": "planned", "count": 2},
    {"event": "unloadable", "id": "a.py", "file": "a.py", "failure": "b"},
    {"event": "started", "id": "c.py::d", "file": "c.py"},
    {"event": "failed", "id": "c.py::d", "failure": "e"},
    {"event": "started", "id": "c.py::f"},
    {"event": "end"},
]
GO = [
    {"Action": "build-output", "Output": "a.go:1: b\n"},
    {"Action": "fail", "Package": "a"},
    {"Action": "run", "Package": "b", "Test": "TestC/d"},
    {"Action": "output", "Package": "b", "Test": "TestC/d", "Output": "e\n"},
    {"Action": "pass", "Package": "b", "Test": "TestC"},
]
CARGO = (
    "     Running unittests src/lib.rs (target/debug/deps/a-0f)\nrunning 2 tests\ntest b ... ok\n"
    "test c - should panic ... FAILED\nfailures:\n---- c stdout ----\nd\nfailures:\n"
    "test result: FAILED. 1 passed; 1 failed; 0 ignored\n     Running tests/e.rs (target/debug/deps/e-0f)\n"
    "running 1 test\ntest f has been running for over 60 seconds\n"
    "   Doc-tests a\ntest g (line 1) ... ignored, h\n"
)
CASE = {"ancestorTitles": ["b"], "title": "c", "status": "failed", "failureMessages": ["d"]}
JEST = {
    "testResults": [{"name": "/w/a.js", "assertionResults": [CASE]}, {"name": "e.js", "status": "failed"}]
}
BUN = (
    '<testsuites><testsuite file="a.test.js"><testsuite name="b"><testcase name="c"><failure/></testcase>'
    '<testcase name="c"/></testsuite></testsuite></testsuites>\f\na.test.js:\nd\n(fail) b > c [1.0ms]\n'
    "(pass) b > c (attempt 2)\n\ne.test.js:\n# Unhandled error between tests\n---\nf\n" + "-" * 20
)


def _lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def _tap(data):
    looks_like_tap(data)
    return read_tap(data)


def _bun(data):
    junit, _, output = data.partition(b"\f")
    return read_bun(junit, output, str)


def _can_be_stored(data, report):
    for text in texts_in([report.cases, report.problem]):
        assert b"\0" not in text.encode()
    for case in report.cases.values():
        assert CaseResult.model_validate_json(case.model_dump_json()) == case
        assert len(case.failure) <= FAILURE_CHARACTERS + 10
    assert all(report.cases[name].outcome is Outcome.FAILED for name in report.unfinished)


def _reader(read, *seeds):
    # Each test's id repeats the names of the suites around it.
    return Parser(read, seeds, _can_be_stored, (ReportTooLarge,), growth=130, slack=2**21)


PARSERS = {
    "junit": _reader(read_junit, *JUNIT),
    "tap": _reader(_tap, *TAP),
    "tape": _reader(lambda data: read_tap(data, tape=True), TAP[1]),
    "ledger": _reader(read_ledger, _lines(LEDGER)),
    "go": _reader(lambda data: read_go(data, {"a": "a"}), _lines(GO) + "FAIL\tf [build failed]\n"),
    "cargo": _reader(lambda data: read_libtest(data, str), CARGO),
    "jest": _reader(lambda data: read_jest(data, "/w"), JEST),
    "bun": _reader(_bun, BUN),
}
