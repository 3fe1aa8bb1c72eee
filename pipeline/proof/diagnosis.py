"""Tells tests that fail for want of something in our environment from tests that are really red."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from pipeline.environment.prepared import Prepared
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.stack import Stacks
from pipeline.proof.compare import TESTS
from pipeline.proof.findings import names
from pipeline.proof.stack import STOPPED, Lack, with_tests
from pipeline.runs.evidence import CaseKind, CaseResult, Flag, FlagName, Outcome, SuiteResult
from pipeline.telemetry.redaction import redact

Readiness = Literal["ready", "degraded", "failed"]

_LONGEST_ERROR = 240
_MOST_FLAGS = 5
# The system's own words, which every language passes on.
_SYMPTOMS = {
    Lack.PROGRAM: r"command not found|\bsh: (?:line )?(?:\d+: )?\S+: not found|exit status 127\b"
    r"|connect to the Docker daemon|env: .{1,60}: No such file",
    Lack.SERVICE: r"[Cc]onnection ?[Rr]efused|ECONNREFUSED|connection to server .* failed|Can't connect to",
    Lack.NETWORK: r"in name resolution|Name or service not known|[Nn]etwork is unreachable|resolve host"
    r"|EAI_AGAIN|ENOTFOUND|ENETUNREACH|translate host name|UnknownHostException",
    Lack.VARIABLE: r"(?i)environment variable.* (?:not set|missing|required|not defined)",
    Lack.SYSTEM: r"cannot open shared object file|Read-only file system|EROFS|No space left on device|ENOSPC"
    r"|Too many open files|EMFILE|Cannot allocate memory|ENOMEM|heap out of memory|OutOfMemoryError"
    r"|Operation not permitted|EPERM|EACCES|Errno 13|open display|GLIBC\w*_[\d.]+' not found",
    Lack.FILE: r"[Nn]o such file or directory|ENOENT",
}
_REMEDIES = {
    Lack.MODULE: "A module is missing; install it with {setup}.",
    Lack.PROGRAM: "A program is missing; install it with {setup}, or set `image` to one that has it.",
    Lack.SERVICE: "Nothing listens where the tests connect; add that server to `services` in .fixbox.toml.",
    Lack.NETWORK: "Tests have no network; leave these out with {test}, or add a stand-in to `services`.",
    Lack.VARIABLE: "A variable or setting is missing; put it before the command in {test}.",
    Lack.SYSTEM: "The sandbox lacks a library, locale, permission, memory or disk; see `image` and `caps`.",
    Lack.FILE: "A file is missing; make it with {build}.",
}
_HANGS = "A test does not end; leave it out with {test}, or raise `caps.test_seconds` if it is only slow."
_TOO_SLOW = "A test ran out of its runner's time; raise `caps.cpus`, or the runner's own limit in {test}."
_NO_AUTHOR = "git has no author outside the repository; set one with `git config --global` in {build}."
_OTHER_CAUSES = {
    r"(?i)\b(?:test|hook) timed out (?:in|after)|timeout of \d+ ?ms|Failed: Timeout\b": _TOO_SLOW,
    r"Please tell me who you are|(?:Author|Committer) identity unknown|empty ident name": _NO_AUTHOR,
}
_ALL_ALIKE = "Every test fails with one error, which is seldom a bug; check {setup}, `build` and `services`."
_MANY = 5
_ASSERTION = re.compile(r"(?i)assert|expect")
# What an error wraps, and what a program that a test ran had to say.
_CAUSE = re.compile(r"(?m)^[ \t]*(?:(?:Caused by|\[cause\]|fatal|\S*\b(?:ba)?sh): .*|\w+ identity unknown)")
_UNEXPLAINED = {
    CaseKind.LOAD: "These tests do not build or load; check {setup}, `build` and the toolchain's version.",
    CaseKind.STATUS: "The test command fails, and no test says why; check {test}.",
}
_ERROR = re.compile(r"(?m)^[ \t]*(?:[\w.$]*(?:Error|Exception)\b(?: \[\w+\])?:|error(?:\[\w+\])?:).*")


@dataclass
class FailureGroup:
    error: str
    remedy: str | None
    """None for tests that are really red."""
    tests: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SuiteDiagnosis:
    status: Readiness
    problem: str | None = None
    failures: Sequence[FailureGroup] = ()


def diagnose(suite: SuiteResult, recipe: Recipe, stacks: Stacks) -> SuiteDiagnosis:
    tested = [project for project in recipe.projects if project.test]
    if not tested:
        return SuiteDiagnosis("failed", no_tests_in(recipe.projects[0]))
    failures = group_failures(suite, recipe, stacks)
    ours = [group for group in failures if group.remedy]
    check = f"Check {tested[0].setting('test')}, `setup` and `build`."
    ran = any(
        case.outcome is Outcome.PASSED or (case.outcome is Outcome.FAILED and case.kind in TESTS)
        for case in suite.cases.values()
    )
    if suite.problem:
        remedy = next((group.remedy for group in ours if group.error.startswith(STOPPED)), check)
        return SuiteDiagnosis("degraded" if ran else "failed", f"{suite.problem} {remedy}", failures)
    if not ran:
        what = "Every test was skipped." if suite.cases and not failures else "No test could be run."
        return SuiteDiagnosis("failed", f"{what} {ours[0].remedy if ours else check}", failures)
    if ours:
        count = sum(len(group.tests) for group in ours)
        problem = (
            f"{count} of the failures {'is' if count == 1 else 'are'} the environment's. {ours[0].remedy}"
        )
        return SuiteDiagnosis("degraded", problem, failures)
    return SuiteDiagnosis("ready", None, failures)


def group_failures(suite: SuiteResult, recipe: Recipe, stacks: Stacks) -> list[FailureGroup]:
    """By error. Those that the environment causes come first, then the largest."""
    projects = {project.path: project for project in recipe.projects}
    groups: dict[tuple[str, str | None], FailureGroup] = {}
    explained = {test: _explain(suite.cases[test], stacks) for test in suite.ids(Outcome.FAILED)}
    errors = {error for error, _ in explained.values()}
    all_alike = len(explained) >= _MANY and len(errors) == 1 and not suite.ids(Outcome.PASSED)
    for test, (error, remedy) in explained.items():
        project = projects.get(suite.cases[test].project, Project())
        if all_alike and not remedy and not _ASSERTION.search(error):
            remedy = _ALL_ALIKE
        remedy = remedy and remedy.format(**{key: project.setting(key) for key in ("setup", "build", "test")})
        error = " ".join(redact(error).split())[:_LONGEST_ERROR]
        # Addresses, ports and temporary names differ between tests that fail alike.
        alike = re.sub(r"0x[0-9a-f]+|/tmp/\S+|\d{4,}", "", error) if remedy else error
        groups.setdefault((alike, remedy), FailureGroup(error, remedy)).tests.append(test)
    return sorted(groups.values(), key=lambda group: (group.remedy is None, -len(group.tests)))


def degraded_flags(suite: SuiteResult, environment: Prepared) -> tuple[Flag, ...]:
    ours = [group for group in group_failures(suite, environment.recipe, environment.stacks) if group.remedy]
    details = [f"Cannot run here: {names(group.tests)} ({group.error}). {group.remedy}" for group in ours]
    if rest := [test for group in ours[_MOST_FLAGS:] for test in group.tests]:
        details[_MOST_FLAGS:] = [f"Cannot run here either: {names(rest)}. `fixbox check` shows why."]
    return tuple(Flag(name=FlagName.BASELINE_DEGRADED, detail=detail) for detail in details)


def no_tests_in(project: Project) -> str:
    return f"No tests were found in {project.path}; set {project.setting('test')}."


def _explain(case: CaseResult, stacks: Stacks) -> tuple[str, str | None]:
    if STOPPED in case.failure:
        return f"{STOPPED}.", _HANGS
    error = _error_in(case, stacks)
    # A test's failure also quotes its source, where any words may stand. A command's output does not.
    lines = [error, *(_CAUSE.findall(case.failure) if case.kind in TESTS else case.failure.splitlines())]
    tables = [_SYMPTOMS, *(stack.symptoms for stack in with_tests(stacks))]
    for line in lines:
        if remedy := next((said for sign, said in _OTHER_CAUSES.items() if re.search(sign, line)), None):
            return line.strip(), remedy
        for lack in Lack:
            if any(re.search(table[lack], line) for table in tables if lack in table):
                return line, _REMEDIES[lack]
    return error, _UNEXPLAINED.get(case.kind)


def _error_in(case: CaseResult, stacks: Stacks) -> str:
    if error := next(filter(None, (stack.error_in(case.failure) for stack in with_tests(stacks))), None):
        return error
    if match := _ERROR.search(case.failure):
        return match[0]
    lines = [line for line in case.failure.splitlines() if line.strip()] or ["It failed with no message."]
    return lines[0 if case.kind in TESTS else -1]
