"""The toolchains of one environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.environment.recipe import Project
from pipeline.environment.toolchains.tool import Toolchain
from pipeline.environment.toolchains.versions import spelled


@dataclass(frozen=True)
class Toolchains:
    """While this object lives, their layers cannot be pruned."""

    by_project: Mapping[str, Sequence[Toolchain]]
    notes: tuple[str, ...] = ()

    def of(self, projects: Sequence[Project]) -> dict[str, Toolchain]:
        """By tool. Where projects differ, the first one's wins."""
        found: dict[str, Toolchain] = {}
        for project in projects:
            for toolchain in self.by_project.get(project.path, ()):
                found.setdefault(toolchain.tool.name, toolchain)
        return found

    def versions(self, projects: Sequence[Project]) -> dict[str, str]:
        return {name: spelled(toolchain.version) for name, toolchain in self.of(projects).items()}

    @property
    def layers(self) -> dict[str, Path]:
        """What a sandbox must mount."""
        every = (toolchain for toolchains in self.by_project.values() for toolchain in toolchains)
        return {one.tool.layer_name(one.version): one.layer.data for one in every if one.layer}

    @property
    def identity(self) -> object:
        """Changes when an install made with these would not do for the next."""
        return {path: [(one.program, one.version) for one in each] for path, each in self.by_project.items()}
