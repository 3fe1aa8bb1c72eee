"""Checks a sandbox's toolchains against what a project asks for."""

import re
from typing import TYPE_CHECKING

from pipeline.environment.recipe import Project
from pipeline.environment.stack import StackSetup
from pipeline.errors import FixboxError

if TYPE_CHECKING:
    from pipeline.sandbox.sandbox import Sandbox

REMEDY = "install it on the worker, or set `image` to one that has it"


class MissingToolchain(FixboxError):
    pass


def check_toolchain(sandbox: "Sandbox", project: Project, stack: StackSetup) -> str | None:
    """Refuses a missing toolchain. One that is too old often works, so that only earns a sentence."""
    if stack.version_command is None:
        return None
    name, version = stack.language, version_of(sandbox, stack.version_command)
    if version is None:
        if {"setup", "test"} <= set(project.given):
            return None
        raise MissingToolchain(f"The sandbox has no {name} (`{project.stack}`); {REMEDY}.")
    least = min((numbers_in(option) for option in (project.requires or "").split("||")), default=())
    if numbers_in(version) < least and not (project.requires or "").startswith("<"):
        return f"The project asks for {name} {project.requires} and the sandbox has {version}; {REMEDY}."
    return None


def version_of(sandbox: "Sandbox", command: str) -> str | None:
    result = sandbox.run(command, cwd="/")
    match = re.search(r"\d+(\.\d+)+", result.output)
    return match[0] if match and not result.status else None


def numbers_in(text: str) -> tuple[int, ...]:
    match = re.search(r"\d{1,6}(\.\d{1,6})*", text)
    return tuple(map(int, match[0].split("."))) if match else ()


def programs_in(project: Project) -> set[str]:
    """Every word of a project's commands that could be a program's name."""
    commands = [project.setup, project.build, project.test, *project.autofix, *project.lint]
    return set(re.findall(r"[\w./-]+", " ".join(filter(None, commands))))
