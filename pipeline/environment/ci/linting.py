"""Takes `lint` and `autofix` from CI, for a project whose settings give neither."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pipeline.environment.ci.commands import CiCommand, from_folder
from pipeline.environment.ci_jobs import CiJob
from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Linter, Project
from pipeline.environment.stack import Stacks

_MAX_LINTERS = 8


def with_linters(
    projects: Sequence[Project],
    jobs: Sequence[tuple[CiJob, Sequence[CiCommand]]],
    folder_at: Callable[[str], Folder],
    stacks: Stacks,
) -> tuple[list[Project], set[tuple[str, str]]]:
    """The projects, and the folder and text of each command that they now cover."""
    linters: dict[str, dict[str, Linter]] = {project.path: {} for project in projects}
    by_hand = any(project.lint or project.autofix for project in projects)
    followed = set()
    for job, commands in jobs:
        text = "\n".join(step.script for step in job.steps)
        for command in commands:
            if (command.folder, command.text) in followed:
                continue
            owner, found = _linters(command, projects, folder_at(command.folder), stacks, text)
            if owner and all(found) and len(linters[owner.path]) < _MAX_LINTERS:
                followed.add((command.folder, command.text))
                for linter in filter(None, found):
                    own = command.assignments if command.via else ""
                    check = from_folder(owner.path, command.folder, own + linter.check)
                    fix = linter.fix and from_folder(owner.path, command.folder, own + linter.fix)
                    linters[owner.path].setdefault(check, replace(linter, check=check, fix=fix))
    if by_hand:
        return list(projects), followed
    return [project.linted_by(list(linters[project.path].values())) for project in projects], followed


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
