"""How a repository is set up and tested: what its policy says, filled in by detection."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pipeline.environment.toolchains.tool import Wish


@dataclass(frozen=True)
class Linter:
    check: str
    fix: str
    """Empty if it mends nothing."""
    program: str
    package: str = ""
    """What to install if setup has not brought the program."""


@dataclass(frozen=True)
class Project:
    path: str = "."
    stack: str = "custom"
    setup: str | None = None
    build: str | None = None
    test: str | None = None
    """The plain command that a person would type in the project's folder."""
    report: str | None = None
    runner: str = "other"
    autofix: tuple[str, ...] = ()
    lint: tuple[str, ...] = ()
    detected_from: tuple[str, ...] = ()
    """The files that detection drew on."""
    given: tuple[str, ...] = ()
    """Which of `setup`, `build` and `test` came from settings, not from detection."""
    requires: str | None = None
    """The toolchain versions that the project's manifest asks for."""
    wishes: tuple[Wish, ...] = ()
    """The tools that it needs, with each statement about their versions, strongest first."""
    import_roots: tuple[str, ...] = ()
    """Folders, relative to `path`, that code is imported from before any installed copy."""
    uses: tuple[str, ...] = ()
    """The paths of other projects whose changes can break this one."""
    depends_on: tuple[str, ...] = ()
    """The paths of the projects that its manifests lead to, however indirectly."""
    notes: tuple[str, ...] = ()
    """What detection left out, each with the setting that puts it right."""
    variables: tuple[tuple[str, str], ...] = ()
    """What CI sets for its tests. Setup does not see them."""
    linters: tuple[Linter, ...] = ()
    """Where `lint` and `autofix` came from, if that was CI."""
    extra_setup: tuple[str, ...] = ()
    """What CI installs beside the detected `setup`. These may fail."""

    @property
    def folder(self) -> str:
        """Where the project is in a sandbox."""
        return posixpath.normpath(f"/workspace/{self.path}")

    @property
    def commands(self) -> list[str]:
        return [
            command for command in (self.setup, self.build, self.test, *self.autofix, *self.lint) if command
        ]

    @property
    def words(self) -> set[str]:
        """Every word of its commands that could be a program's name."""
        return set(re.findall(r"[\w./-]+", " ".join(self.commands)))

    def linted_by(self, linters: Sequence[Linter]) -> "Project":
        fixes = tuple(dict.fromkeys(linter.fix for linter in linters if linter.fix))
        return replace(self, linters=tuple(linters), lint=tuple(one.check for one in linters), autofix=fixes)

    def holds(self, path: str) -> bool:
        return self.path == "." or path == self.path or path.startswith(f"{self.path}/")

    def setting(self, key: str) -> str:
        """How a message names one of this project's settings."""
        if self.path != ".":
            return f'`{key}` under [projects."{self.path}"] in .fixbox.toml'
        return f"`{key}` in .fixbox.toml" + (f" (or --{key})" if key in ("setup", "test") else "")


@dataclass(frozen=True)
class Recipe:
    projects: tuple[Project, ...]
    services: tuple[str, ...] = ()

    def project_of(self, path: str) -> Project | None:
        """The innermost project that holds a file."""
        holders = [project for project in self.projects if project.holds(path)]
        return max(holders, key=lambda project: len(project.folder), default=None)

    def is_shared(self, path: str) -> bool:
        """Whether a file is outside every project, so that it may affect any."""
        owner = self.project_of(path)
        return owner is None or (owner.path == "." and not owner.test)

    def touched_by(self, paths: Collection[str]) -> tuple[Project, ...]:
        """The projects that a change to these files can affect."""
        if any(map(self.is_shared, paths)):
            return self.projects
        changed = {owner.path for path in paths if (owner := self.project_of(path))}
        return tuple(one for one in self.projects if changed & {one.path, *one.uses, *one.depends_on})
