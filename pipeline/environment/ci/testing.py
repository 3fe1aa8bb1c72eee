"""Finds the job that tests a project."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pipeline.environment.ci.commands import CiCommand
from pipeline.environment.ci_jobs import CiJob
from pipeline.environment.recipe import Project
from pipeline.environment.services import servers_for
from pipeline.environment.stack import Stacks

_ANY_LANGUAGE = (
    r"(make|just|task|poe)( \S+)* (test|cover|unit)\S*( .*)?"
    r"|((ba)?sh \S*)?(run[_-]?)?tests?([\w-]*\.sh)?( .*)?"
)
_RUNS_NO_TEST = (
    r".* (--(version|help|notest|no-run|collect-only)"
    r"|-D ?(skipTests|maven\.test\.skip)(=true)?|-x test)( .*)?"
    r"|.* -m (pip|ensurepip) .*"
)
_SIDE_JOB = re.compile(
    r"e2e|end.to.end|integration|browser|playwright|cypress|smoke|bench|fuzz|docs|example|release|publish"
    r"|coverage|deploy|nightly|msrv|minim|oldest|legacy|compat|downstream|lint|typ(e|ing)|mypy"
    r"|min_|multiple|\bold\b|canary|miri|wasm|cross",
    re.IGNORECASE,
)
_SIDE_SUITE = re.compile(r"e2e|browser|playwright|cypress|smoke|bench|fuzz")


@dataclass(frozen=True)
class TestingJob:
    job: CiJob
    commands: Sequence[CiCommand]
    position: int
    """Of the test, among the commands."""
    versions: Mapping[str, str]
    """Of the tools that are set up before it."""

    @property
    def test(self) -> CiCommand:
        return self.commands[self.position]

    @property
    def is_aside(self) -> bool:
        """Whether a name says that this is not the main suite."""
        return bool(_SIDE_JOB.search(self.job.name) or _SIDE_SUITE.search(self.test.via))

    @property
    def before(self) -> Sequence[CiCommand]:
        return self.commands[: self.position]


def stack_tested_by(command: CiCommand, stacks: Stacks) -> str | None:
    """The stack's name, "" for a command that could test any, or None for one that is no test."""
    # The shell's own `test` compares, and a script of that name may run anything.
    if command.text.startswith("test ") or command.matches(_RUNS_NO_TEST):
        return None
    if "/" in command.text.partition(" ")[0] and command.matches(_ANY_LANGUAGE):
        return ""
    for stack in stacks:
        if command.words and (stack.runner_of(list(command.words)) or command.matches(stack.ci.tests)):
            return stack.name
    return "" if command.matches(_ANY_LANGUAGE) else None


def jobs_testing(
    project: Project,
    jobs: Sequence[tuple[CiJob, Sequence[CiCommand]]],
    others: Sequence[Project],
    stacks: Stacks,
) -> list[TestingJob]:
    """The likeliest to be the main suite comes first."""

    def tests_it(command: CiCommand) -> bool:
        tested = stack_tested_by(command, stacks)
        if tested is None or (tested not in ("", project.stack) and project.stack != "custom"):
            return False
        holders = [other for other in others if other.holds(command.folder) and other.test]
        if project.holds(command.folder):
            return all(len(other.folder) <= len(project.folder) for other in holders)
        # From a folder above, unless that is another project with tests of its own.
        return Project(command.folder).holds(project.path) and not holders

    def distance(found: TestingJob) -> tuple[bool, ...]:
        job, test = found.job, found.test
        return (
            bool(_SIDE_JOB.search(job.name)),
            bool(_SIDE_JOB.search(job.file)),
            bool(_SIDE_JOB.search(f"{test.via} {test.text}")),
            test.folder != project.path,
            not all(servers_for([service.image]) for service in job.services),
            test.step.may_fail,
            bool(test.step.doubt),
            not all(re.fullmatch(r"[\d.x]+|stable", version) for version in found.versions.values()),
        )

    def tests_in(job: CiJob, commands: Sequence[CiCommand]) -> Iterator[TestingJob]:
        versions: dict[str, str] = {}
        for position, command in enumerate(commands):
            if tests_it(command):
                yield TestingJob(job, commands, position, versions)
            if command.step.versions and not command.step.doubt:
                versions = versions | {tool: one for tool, one in command.step.versions.items() if one}

    return sorted((found for job, commands in jobs for found in tests_in(job, commands)), key=distance)
