"""Lets CI's test command replace the detected one, where CI has only one and it is understood."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from pipeline.environment.ci.commands import CiCommand
from pipeline.environment.ci.testing import TestingJob
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import split_commands
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Stacks


def with_test_of(found: Sequence[TestingJob], project: Project, folder: Folder, stacks: Stacks) -> Project:
    """Jobs that share the tests out among them leave the detected command, which runs them all."""
    stack, first = stacks.named(project.stack), found[0]
    main = [one for one in found if not one.is_aside]
    calls = [(one, stack.ci.plain_test(one.test.text, project, folder)) for one in main]
    own = {call: one.test for one, call in calls if call and one.job is first.job}
    if (
        "test" in project.given
        or project.report
        or not own
        or (len(own) > 1 and not stack.has_test_steps)
        or not all(call in own and one.test.plain and one.test.folder == project.path for one, call in calls)
        or all(map(_calls_of(project, folder, stacks).__contains__, own))
    ):
        return project
    # The workflow's own variables are taken apart from its commands; a package script's are not.
    command = " && ".join(f"{test.assignments if test.via else ''}{call}" for call, test in own.items())
    return replace(project, test=command, runner=stacks.runner_of(command) if len(own) == 1 else "other")


def with_options(project: Project, found: TestingJob, stacks: Stacks) -> Project:
    """What the options bring in may need a release or a system library that the job has and we lack."""
    needs_more = any("nightly" in one for one in found.versions.values()) or any(
        {"apt", "apt-get"} & {*one.words} for one in found.before
    )
    if needs_more or found.job.services or "test" in project.given:
        return project
    habits = stacks.named(project.stack).ci
    here = (one.words for one in found.commands if one.plain and one.folder == project.path)
    options = max(map(habits.options_in, here), key=len, default=[])
    return replace(project, test=f"{project.test} {shlex.join(options)}") if options else project


def runs_already(project: Project, folder: Folder, stacks: Stacks) -> Callable[[CiCommand], bool]:
    """Tells whether the project's `test` does what a test command of CI's does."""
    calls, habits = _calls_of(project, folder, stacks), stacks.named(project.stack).ci
    return lambda command: (habits.plain_test(command.text, project, folder) or command.text) in calls


def _calls_of(project: Project, folder: Folder, stacks: Stacks) -> set[str]:
    habits, test = stacks.named(project.stack).ci, project.test or ""
    parts = [part for step in split_commands(test) for part in split_commands(step.strip("()"))]
    calls = [habits.plain_test(part, project, folder) or part for part in parts]
    # A switch that the project's own script adds is no reason to prefer CI's command.
    return {test, *calls, *(re.sub(r"( --[\w-]+)+$", "", call) for call in calls)}
