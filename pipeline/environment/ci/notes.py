"""Names what CI does and Fixbox does not."""

import re
from collections.abc import Iterable, Sequence

from pipeline.environment.ci.commands import CiCommand, has_no_effect
from pipeline.environment.ci.surroundings import Surroundings
from pipeline.environment.ci_jobs import CiJob
from pipeline.environment.recipe import Project
from pipeline.sandbox.errors import printable

_LONGEST = 90
_MOST_TESTS = 5


def names_of(left_out: Sequence[CiCommand], job: Sequence[CiCommand]) -> list[str]:
    """A step or a task is named only if none of it is run. Otherwise its commands are."""
    missing = set(map(id, left_out))
    done = [one for one in job if id(one) not in missing and not has_no_effect(one)]
    steps, tasks = {id(one.step) for one in done}, {one.via for one in done}

    def name(command: CiCommand) -> str:
        if not command.text or id(command.step) not in steps:
            return command.step.name
        whole_task = command.via not in tasks or not command.plain
        return command.via if command.via and whole_task else command.text

    return [name(command) for command in left_out]


def about_preparation(project: Project, job: CiJob, steps: Sequence[str], around: Surroundings) -> list[str]:
    kinds = {
        "steps": steps,
        "services": [service.image for service in around.lacking],
        "variables": around.left_out,
    }
    parts = "; ".join(f"{kind} {_listed(names)}" for kind, names in kinds.items() if names)
    where = f"the job {_listed([job.name])} in {printable(job.file)}"
    remedy = f"If the tests need them, set `setup`, `test`, `services` or {project.setting('build')}."
    return [f"Left out of {where}: {parts}. {remedy}"] if parts else []


def about_tests(project: Project, commands: Sequence[CiCommand], *, beside_others: bool) -> list[str]:
    """`beside_others` is whether some of CI's test commands are run."""
    texts: dict[str, str] = {}
    for command in commands:  # The rows of a matrix differ in their numbers.
        texts.setdefault(re.sub(r"[\d.]+", "", command.text), command.text)
    more = len(texts) - _MOST_TESTS
    listed = _listed(list(texts.values())[:_MOST_TESTS]) + (f" and {more} more" if more > 0 else "")
    said = f"CI {'also ' * beside_others}tests with {listed}; here {_listed([project.test or ''])} is run."
    return [f"{said} If that misses tests, set {project.setting('test')}."] if commands else []


def about_checks(names: Sequence[str]) -> list[str]:
    return [f"These checks of CI's are not run: {_listed(names)}. To run them, set `lint`."] if names else []


def _listed(names: Iterable[str]) -> str:
    lines = (" ".join(name.replace("`", "").split()) for name in names)
    short = (line if len(line) <= _LONGEST else f"{line[:_LONGEST]}..." for line in lines)
    return ", ".join(dict.fromkeys(printable(f"`{line}`") for line in short))
