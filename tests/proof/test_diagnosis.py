"""Which failures are the environment's, from failures as real runners write them."""

import pytest

from pipeline.environment.recipe import Project, Recipe
from pipeline.proof.diagnosis import diagnose
from pipeline.runs.evidence import CaseResult, SuiteResult
from pipeline.wiring import stacks

RECIPE = Recipe((Project(test="check"),))
PASSED = CaseResult(outcome="passed")


def failed(failure, kind="test"):
    return CaseResult(outcome="failed", failure=failure, kind=kind)


def diagnosed(*cases, problem=None):
    suite = SuiteResult(cases={f"t{number}": case for number, case in enumerate(cases)}, problem=problem)
    return diagnose(suite, RECIPE, stacks())


def traceback(error):
    return f'Traceback (most recent call last):\n  File "t.py", line 3, in t\n    run()\n    ^^^^^\n{error}\n'


def in_pytest(error):
    return f">       run('Connection refused')\nE       {error}\nE         more\n\nt.py:3: Error"


def in_node(error):
    return f"{error}\n    at run (/workspace/t.js:3:1)"


@pytest.mark.parametrize(
    ("form", "error", "remedy"),
    [
        (
            traceback,
            "ModuleNotFoundError: No module named 'yaml'",
            "module is missing; install it with `setup`",
        ),
        (in_pytest, "fixture 'mocker' not found", "module is missing"),
        (in_node, "Error: Cannot find module 'ms'", "module is missing"),
        (in_pytest, "FileNotFoundError: [Errno 2] No such file or directory: 'ffmpeg'", "`image`"),
        (in_node, "Error: spawn ffmpeg ENOENT", "`image`"),
        (
            "=== RUN T\n    a_test.go:9: {}\n".format,
            'exec: "dot": executable file not found in $PATH',
            "`image`",
        ),
        (traceback, "ConnectionRefusedError: [Errno 111] Connection refused", "`services`"),
        (in_node, "Error: getaddrinfo EAI_AGAIN shop.test", "no network"),
        (in_pytest, "KeyError: 'DATABASE_URL'", "variable"),
        (traceback, "locale.Error: unsupported locale setting", "locale"),
        (traceback, "FileNotFoundError: [Errno 2] No such file or directory: 'out/a.json'", "`build`"),
        (
            "thread 't' panicked at t.rs:3:5:\n{}\nnote: run".format,
            "Os { No such file or directory }",
            "`build`",
        ),
        (in_node, "Error: Test timed out in 5000ms.", "`caps.cpus`"),
        (in_node, "Error: Timeout of 2000ms exceeded.", "`caps.cpus`"),
        ("Error: Command failed: git commit\n{}\n".format, "Author identity unknown", "git config"),
        ("Error: no shop\n  {}\n".format, "[cause]: Error: connect ECONNREFUSED", "`services`"),
        ("Error: Command failed: dot\n{}\n".format, "/bin/sh: 1: dot: not found", "`image`"),
        (traceback, "PermissionError: [Errno 13] Permission denied: '/var/log/shop'", "permission"),
        (in_pytest, "assert 1 == 2", None),
        (traceback, "KeyError: 'price'", None),
        (in_node, "AssertionError [ERR_ASSERTION]: 1 == 2", None),
        (str, "expected 1, got 2", None),
    ],
)
def test_a_failure_is_the_environments_or_really_red(form, error, remedy):
    found = diagnosed(PASSED, failed(form(error)))
    (group,) = found.failures
    assert group.error == error
    if remedy:
        assert found.status == "degraded" and remedy in group.remedy and remedy in found.problem
    else:
        assert (found.status, group.remedy, found.problem) == ("ready", None, None)


def test_the_last_of_a_chain_of_exceptions_counts():
    chain = traceback("ModuleNotFoundError: No module named 'fast'") + "\nDuring handling\n\n"
    assert diagnosed(failed(chain + traceback("ValueError: bad price"))).status == "ready"


def test_failures_are_grouped_by_error_with_the_environments_first():
    refused = [failed(in_node(f"Error: connect ECONNREFUSED 127.0.0.1:{port}")) for port in (40001, 40002)]
    found = diagnosed(*[failed("1 != 2")] * 3, *refused, failed("3 != 4"))
    assert [group.tests for group in found.failures] == [["t3", "t4"], ["t0", "t1", "t2"], ["t5"]]


@pytest.mark.parametrize(
    ("cases", "problem", "status"),
    [
        ([PASSED], None, "ready"),
        ([failed("1 != 2")], None, "ready"),
        ([failed("AssertionError: 1 != 2")] * 5, None, "ready"),
        ([failed("OperationalError: no such table")] * 5, None, "degraded"),
        ([PASSED, *[failed("TypeError: no price")] * 5], None, "ready"),
        ([PASSED, failed("SyntaxError: invalid syntax", "load")], None, "degraded"),
        ([PASSED, failed("Coverage is too low", "status")], None, "degraded"),
        ([PASSED], "It ended early.", "degraded"),
        ([], "It ended early.", "failed"),
        ([], None, "failed"),
        ([CaseResult(outcome="skipped")], None, "failed"),
        ([failed("SyntaxError: invalid syntax", "load")], None, "failed"),
        ([failed("make: *** [check] Error 1", "suite")], None, "failed"),
    ],
)
def test_the_status(cases, problem, status):
    found = diagnosed(*cases, problem=problem)
    assert (found.status, bool(found.problem)) == (status, status != "ready")
