"""The variables that put a project's tools in effect."""

from collections.abc import Sequence

from pipeline.environment.chosen_toolchains import Toolchains
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Stacks

TOOLS = "/env/tools"
"""Package managers that the image lacks are installed here, apart from any project's dependencies."""


def activation(
    projects: Sequence[Project], path: str, stacks: Stacks, toolchains: Toolchains
) -> dict[str, str]:
    """With several projects, the first one's tools win. With several stacks, the last one's do."""
    chosen = toolchains.of(projects).values()
    env = {name: value for toolchain in chosen for name, value in toolchain.variables.items()}
    folders = [f"{TOOLS}/bin", *(folder for toolchain in chosen for folder in toolchain.path), path]
    for stack in stacks:
        active = stack.activate(projects)
        env |= {**stack.variables, **active.variables}
        folders[:0] = active.path
    return env | {"PATH": ":".join(dict.fromkeys(folders))}


def offline_variables(stacks: Stacks) -> dict[str, str]:
    return {name: value for stack in stacks for name, value in stack.offline_variables.items()}


def setup_variables(stacks: Stacks) -> dict[str, str]:
    return {name: value for stack in stacks for name, value in stack.setup_variables.items()}
