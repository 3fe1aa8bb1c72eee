import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.proof.inline import inline_tests
from pipeline.proof.reports.junit import read_junit
from pipeline.proof.reports.ledger import read_ledger
from pipeline.proof.reports.tap import read_tap
from pipeline.runs.evidence import SuiteResult
from pipeline.stacks.cargo.report import read_libtest
from pipeline.stacks.go.report import read_go
from pipeline.stacks.node.jest_report import read_jest
from pipeline.wiring import stacks
from tests.proof.bench import outcomes


def write_junit(tests):
    suites = ElementTree.Element("testsuites")
    for name, outcome in tests:
        suite = ElementTree.SubElement(suites, "testsuite")  # within one suite, a repeat is a retry
        case = ElementTree.SubElement(suite, "testcase", name=name)
        if outcome != "passed":
            ElementTree.SubElement(case, "failure" if outcome == "failed" else "skipped").text = "<why>"
    return ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)


def write_tap(tests):
    forms = {
        "passed": "ok {} - {}",
        "failed": "not ok {} - {}\n  ---\n  got: |\n    ok 9 - quoted\n    1..9\n  ...",
        "skipped": "ok {} - {} # SKIP",
    }
    escaped = [(name.replace("\\", "\\\\").replace("#", "\\#"), outcome) for name, outcome in tests]
    lines = [forms[outcome].format(number, name) for number, (name, outcome) in enumerate(escaped, 1)]
    return "\n".join(["TAP version 14", *lines, f"1..{len(tests)}"]).encode()


def write_ledger(tests):
    events = [{"event": event, "id": name} for name, outcome in tests for event in ("started", outcome)]
    events = [{"event": "begin"}, {"event": "planned", "count": len(tests)}, *events, {"event": "end"}]
    return "\n".join(map(json.dumps, events)).encode()


def write_jest(tests):
    results = [{"title": name, "status": outcome.replace("skipped", "pending")} for name, outcome in tests]
    return json.dumps({"testResults": [{"name": "/w/a.test.js", "assertionResults": results}]}).encode()


def write_go(tests):
    events = [
        {"Action": action, "Package": "p", "Test": f"Test{number}/{name}"}
        for number, (name, outcome) in enumerate(tests)
        for action in ("run", outcome[:4])
    ]
    return "\n".join(map(json.dumps, events)).encode()


def write_libtest(tests):
    words = {"passed": "ok", "failed": "FAILED", "skipped": "ignored, later"}
    lines = ["     Running tests/a.rs (target/debug/deps/a-0f)", f"running {len(tests)} tests"]
    lines += [f"test t{number} ... {words[outcome]}" for number, (_, outcome) in enumerate(tests)]
    failed = sum(outcome == "failed" for _, outcome in tests)
    return "\n".join([*lines, f"test result: ok. 0 passed; {failed} failed; 0 ignored"]).encode()


FORMATS = {
    "junit": (write_junit, read_junit),
    "tap": (write_tap, read_tap),
    "ledger": (write_ledger, read_ledger),
    "jest": (write_jest, lambda data: read_jest(data, "/w")),
    "go": (write_go, lambda data: read_go(data, {})),
    "libtest": (write_libtest, lambda data: read_libtest(data, str)),
}
NAMES = st.text("ab 2#\\<&\"'[]:é語", min_size=1, max_size=6).map(lambda name: f"n{name}x")
TESTS = st.lists(st.tuples(NAMES, st.sampled_from(["passed", "failed", "skipped"])), max_size=6)
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "failed", "started", "planned", "run", "\ud800", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                ["event", "id", "count", "Action", "Test", "testResults", "assertionResults", "name"]
            ),
            inner,
        )
    ),
    max_leaves=8,
)


@pytest.mark.parametrize("format", FORMATS)
@given(tests=TESTS)
def test_every_result_is_read_back_even_when_names_repeat(format, tests):
    write, read = FORMATS[format]
    report = read(write(tests))
    assert report.problem is None
    assert list(outcomes(report).values()) == [outcome for _, outcome in tests]


@pytest.mark.parametrize("format", ["junit", "tap", "ledger"])
@given(tests=TESTS.map(dict))
def test_names_are_read_back_exactly(format, tests):
    write, read = FORMATS[format]
    assert outcomes(read(write(list(tests.items())))) == tests


@pytest.mark.parametrize("format", ["junit", "tap", "ledger", "jest"])
@given(tests=TESTS, cut=st.floats(0, 1, exclude_max=True))
def test_a_report_cut_short_is_never_believed(format, tests, cut):
    write, read = FORMATS[format]
    data = write(tests)
    assert read(data[: int((len(data) - 1) * cut)]).problem


@pytest.mark.parametrize("format", FORMATS)
@given(
    tests=TESTS,
    at=st.integers(0, 300),
    noise=st.binary(max_size=20) | JSON.map(lambda value: f"\n{json.dumps(value)}\n".encode()),
)
def test_any_bytes_give_a_result_that_can_be_stored(format, tests, at, noise):
    write, read = FORMATS[format]
    data = write(tests)
    for damaged in (noise, data[:at] + noise + data[at:]):
        result = SuiteResult(cases=read(damaged).cases)
        assert SuiteResult.model_validate_json(result.model_dump_json()) == result


def test_junit_dialects():
    report = read_junit(
        b"""\xef\xbb\xbf<testsuites xmlns="urn:x"><testsuite name="outer"><testsuite name="inner">
        <testcase name="a"><error message="boom">trace</error></testcase>
        <testcase classname="pkg.B" name="b" status="notrun"/>
        </testsuite></testsuite></testsuites>"""
    )
    assert outcomes(report) == {"outer > inner.a": "failed", "pkg.B.b": "skipped"}
    assert report.cases["outer > inner.a"].failure == "boom\ntrace"


FAILS, PASSES = '<testcase name="a"><failure>no</failure></testcase>', '<testcase name="a"/>'


@pytest.mark.parametrize(
    ("cases", "results"),
    [
        (FAILS * 3, [("failed", False)]),
        (FAILS * 2 + PASSES, [("passed", True)]),
        (FAILS + '<testcase name="b"/>' + FAILS, [("failed", False), ("passed", False)]),
        (PASSES + FAILS, [("passed", False), ("failed", False)]),
        (FAILS + '<testcase name="a"><skipped/></testcase>', [("failed", False), ("skipped", False)]),
        ('<testcase name="a"><flakyFailure message="no"/></testcase>', [("passed", True)]),
        ('<testcase name="a"><failure/><rerunFailure/><rerunError/></testcase>', [("failed", False)]),
        (PASSES + "<error>The suite's set-up failed</error>", [("passed", False), ("failed", False)]),
    ],
)
def test_a_retried_test_has_one_result(cases, results):
    report = read_junit(f"<testsuite>{cases}</testsuite>".encode())
    assert [(case.outcome, case.retried) for case in report.cases.values()] == results


def test_tests_of_one_name_in_nested_suites_keep_apart():
    inner = '<testsuite name="empty"><testcase classname="test" name="works"/></testsuite>'
    suites = "".join(f'<testsuite name="{name}">{inner}</testsuite>' for name in ("cart", "list"))
    report = read_junit(f"<testsuites>{suites}</testsuites>".encode())
    assert list(report.cases) == ["cart > empty.works", "list > empty.works"]


@pytest.mark.parametrize(
    "odd",
    [b"\x1b[31m", b"\0", b"\xe9\xff", b"&#27;", b"&#xD800;", b"&#99999999;", b"a & b", b"<nil>", b"]]>"],
)
@pytest.mark.parametrize(
    "form",
    [
        b"<failure>got %s</failure>",
        b'<failure message="got %s"/>',
        b"<failure><![CDATA[got %s]]></failure>",
        b"<failure>got</failure><system-out>%s</system-out>",
    ],
)
def test_one_bad_message_loses_no_result(form, odd):
    cases = b'<testcase name="a">%s</testcase><testcase name="b &amp; \xc3\xa9"/>' % (form % odd)
    report = read_junit(b'<?xml version="1.0" encoding="UTF-8"?><testsuite>%s</testsuite>' % cases)
    assert (report.problem, outcomes(report)) == (None, {"a": "failed", "b & é": "passed"})
    assert report.cases["a"].failure.startswith("got")


def test_a_ledger_line_with_odd_bytes_keeps_its_result():
    line = b'{"event": "failed", "id": "a", "failure": "got \xff\x01"}'
    assert outcomes(read_ledger(line)) == {"a": "failed"}


def test_cargo_names_a_test_that_never_ends():
    slow = "test {} has been running for over 60 seconds\n".format
    output = f"     Running tests/a.rs (x/a-1f)\nrunning 2 tests\n{slow('a')}{slow('b')}test a ... ok\n"
    assert read_libtest(output.encode(), lambda path: path).unfinished == ["tests/a.rs::b"]


def test_xml_entities_are_refused():
    assert "DTD" in read_junit(b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>').problem


def test_tap_subtests_directives_and_bailing_out():
    text = b"1..2\r\n# Subtest\n    not ok 1 - adds\n    1..1\nnot ok 1 - cart\nnot ok 2 - later # TODO\n"
    assert outcomes(read_tap(text)) == {"cart > adds": "failed", "cart": "failed", "later": "skipped"}
    assert read_tap(text).problem is None
    assert "bailed out" in read_tap(text + b"Bail out! no database\n").problem


def test_tape_names_tests_in_comments():
    text = b"# adds\nok 1 equal\nnot ok 2 equal\nok 3 equal\n# SKIP later\n# sums\nok 4 equal\n"
    whole = read_tap(text + b"\n1..4\n# tests 4\n# pass  3\n# fail  1\n")
    assert (outcomes(whole), whole.problem) == (
        {"adds": "failed", "later": "skipped", "sums": "passed"},
        None,
    )
    crashed = read_tap(text + b"TypeError: boom\n", tape=True)
    assert "TypeError" in crashed.cases["sums"].failure
    assert crashed.problem


RUST = '/// ```\n/// one() == 1\n/// ```\nfn one() -> u8 { 1 }\n#[test]\nfn t() { eq!("}", f()); }\n'


@pytest.mark.parametrize(
    ("old", "new", "edits"),
    [
        ("{ 1 }", "{ 2 }", False),
        (", f()", ",\n f()", False),
        ("f()", "g()", True),
        ("== 1", "> 0", True),
        ("#[test]", "#[ignore]\n#[test]", True),
    ],
)
def test_rust_tests_inside_source_are_found(old, new, edits):
    assert (
        bool(
            inline_tests("a.rs", RUST.encode(), stacks())
            - inline_tests("a.rs", RUST.replace(old, new).encode(), stacks())
        )
        == edits
    )


@given(
    st.sampled_from(["a.rs", "a.py", "a.ts"]),
    st.lists(
        st.sampled_from(
            [*"{}()\"'\n ", "#[test]", ">>> a", "def test(", "import.meta.vitest", "it(", "///```"]
        )
    ),
)
def test_any_source_can_be_searched_for_tests(path, pieces):
    text = "".join(pieces)
    assert inline_tests(path, text.encode(), stacks()) == inline_tests(
        path, text.replace("\n", "\r\n").encode(), stacks()
    )
