"""Takes `lint` and `autofix` from CI, for a project whose settings give neither."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pipeline.environment.ci.commands import CiCommand, from_folder
from pipeline.environment.ci.testing import stack_tested_by
from pipeline.environment.ci_jobs import CiJob
from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Linter, Project
from pipeline.environment.stack import Stacks

_CHECKS = re.compile(r"lint|format|fmt|style|pre-commit|type.?check", re.IGNORECASE)
_MAX_LINTERS = 8


def with_linters(
    projects: Sequence[Project],
    jobs: Sequence[tuple[CiJob, Sequence[CiCommand]]],
    root: Folder,
    stacks: Stacks,
) -> tuple[list[Project], list[CiCommand], list[str]]:
    """The projects, the commands that they now cover, and the checks left out of jobs with no tests."""
    linters: dict[str, dict[str, Linter]] = {project.path: {} for project in projects}
    by_hand = any(project.lint or project.autofix for project in projects)
    followed, left_out, seen = [], [], set()
    folder_at = cache(root.__truediv__)
    for job, commands in jobs:
        text = "\n".join(step.script for step in job.steps)
        if (job.file, job.name, text) in seen:
            continue
        seen.add((job.file, job.name, text))
        tests = any(stack_tested_by(command, stacks) is not None for command in commands)
        for command in commands:
            owner, found = _linters(command, projects, folder_at(command.folder), stacks, text)
            if found and (by_hand or all(found)):
                followed.append(command)
            elif not (tests or by_hand or command.step.may_fail) and (found or _looks_like_a_check(command)):
                left_out.append(command.step.name)
            for linter in filter(None, found):
                if owner and not by_hand:
                    check = from_folder(owner.path, command.folder, linter.check)
                    fix = linter.fix and from_folder(owner.path, command.folder, linter.fix)
                    linters[owner.path].setdefault(check, replace(linter, check=check, fix=fix))
    linted = [
        project if by_hand else project.linted_by(list(linters[project.path].values())[:_MAX_LINTERS])
        for project in projects
    ]
    return linted, followed, left_out


def _linters(
    command: CiCommand, projects: Sequence[Project], folder: Folder, stacks: Stacks, job_text: str
) -> tuple[Project | None, list[Linter | None]]:
    """The command goes to the innermost project of its language around it, or else to the first below."""
    if not command.plain or command.step.may_fail:
        return None, []
    around = sorted((one for one in projects if one.holds(command.folder)), key=lambda one: -len(one.folder))
    below = [one for one in projects if Project(command.folder).holds(one.path)]
    for project in {one.stack: one for one in reversed([*around, *below])}.values():
        if found := stacks.named(project.stack).ci.linters_in(command.text, folder, job_text):
            return project, found
    return None, []


def _looks_like_a_check(command: CiCommand) -> bool:
    step = command.step
    return not {"install", "git", "echo"}.intersection(command.words) and bool(
        _CHECKS.search(f"{step.name} {step.action} {command.text}")
    )
