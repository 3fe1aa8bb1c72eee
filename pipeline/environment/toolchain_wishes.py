"""Which tools each project needs, and everything that is said about their versions."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from pipeline.config.policy import Policy
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import VARIABLES
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.services import SERVERS, servers_for
from pipeline.environment.stack import Stacks
from pipeline.environment.toolchains.stated import stated_in_files
from pipeline.environment.toolchains.tool import Tool, Wish
from pipeline.errors import UsageError

_CALLED = re.compile(rf"(?:^|[;&|(\n])\s*{VARIABLES}([\w.-]+)")


def known_tools(stacks: Stacks) -> dict[str, Tool]:
    return {tool.name: tool for tool in (*(tool for stack in stacks for tool in stack.tools), *SERVERS)}


def with_wishes(recipe: Recipe, root: Folder, policy: Policy, stacks: Stacks) -> Recipe:
    """The wishes that a project already has rank below settings and above the repository's files."""
    projects = (replace(p, wishes=tuple(_wishes(p, recipe, root, policy, stacks))) for p in recipe.projects)
    return replace(recipe, projects=tuple(projects))


def _wishes(project: Project, recipe: Recipe, root: Folder, policy: Policy, stacks: Stacks) -> Iterator[Wish]:
    tools, folder = known_tools(stacks), root / project.path
    settings = dict(policy.toolchains)
    for path, commands in policy.projects.items():
        settings |= commands.toolchains if posixpath.normpath(path) == project.path else {}
    in_files = {name: stated_in_files(tool, folder) for name, tool in tools.items()}
    called = set(_CALLED.findall("\n".join([*project.commands, *recipe.services])))

    needed = {tool.name for tool in (*stacks.named(project.stack).tools[:1], *servers_for(recipe.services))}
    needed |= {*settings, *(wish.tool for wish in project.wishes)}
    needed |= {name for name, tool in tools.items() if tool.on_path and called.intersection(tool.programs)}
    if project.stack == "custom" and project.commands:
        # Nothing else tells what `make test` runs.
        needed |= {tool.name for stack in stacks for tool in stack.tools if in_files[tool.name]}
    needed |= {other for name in needed if name in tools for other in tools[name].runs_on}

    for name, tool in tools.items():
        if name in needed:
            wishes = [_from_setting(tool, settings[name])] if name in settings else []
            wishes += [wish for wish in project.wishes if wish.tool == name] + in_files[name]
            stated = (stack.stated_versions(folder, project) for stack in stacks if tool in stack.tools)
            wishes += [wish for found in stated for wish in found if wish.tool == name and wish.versions]
            yield from dict.fromkeys(wishes) or [Wish(name)]


def _from_setting(tool: Tool, versions: str) -> Wish:
    if not tool.range_of(versions):
        raise UsageError(
            f"`toolchains.{tool.name}` is {versions!r}, which names no release of {tool.title}; "
            'write a version or a range, such as "1.2" or ">=1.2,<2".'
        )
    return Wish(tool.name, versions, f"`toolchains.{tool.name}`", "setting")
