"""What Fixbox knows of a tool, what a repository asks of it, and the copy that a sandbox gets."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pipeline.environment.cache import Held
from pipeline.environment.toolchains.versions import Range, Version, spelled
from pipeline.sandbox.root import SYSTEM_PATH, TOOLCHAINS

_ANY = ("system", "latest", "stable", "current")


@dataclass(frozen=True)
class Tool:
    name: str
    """Its key under `toolchains`."""
    title: str
    package: str
    """On conda-forge."""
    programs: tuple[str, ...]
    """The first is asked for its version. A command that names any of them needs this tool."""
    version_command: str = '"$program" --version'
    version_pattern: str = r"\d+(?:\.\d+)+"
    other_copies: str = ""
    """A command that prints the paths of copies that a root may have beside the one on its PATH."""
    on_path: bool = True
    """If not, only its variables lead to it, and no command asks for it by naming a program."""
    runs_on: tuple[str, ...] = ()
    """The names of other tools that it needs."""
    supported: str = "*"
    strict: bool = False
    """Whether a version outside the project's limits is not even worth a try."""
    patches_matter: bool = False
    """Whether tests often tell a line's newest release, which CI fetches, from a host's older one."""
    line: int = 1
    """How many numbers name a release line, within which one version stands in well for another."""
    usual: Version = ()
    """The line to stay near when several would do. With none, the newest."""
    companions: tuple[str, ...] = ()
    """Other packages that the layer holds, at the same version."""
    without: tuple[str, ...] = ()
    """Globs of the package's dependencies that the root or another layer supplies."""
    variables: Callable[["Toolchain"], dict[str, str]] = lambda _: {}
    """For any copy but the one on the root's PATH."""
    version_files: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Its other names in asdf and mise."""
    in_numbers: Callable[[str], str] = str
    """Turns this tool's own way to write a version into a plain range."""

    def range_of(self, text: str) -> Range | None:
        text = text.strip().lower()
        return Range.parse("*" if text in _ANY else self.in_numbers(text))

    def layer_name(self, version: Version) -> str:
        return f"{self.name}-{spelled(version)}"

    def place(self, version: Version) -> str:
        """Where a guest sees a layer. The path is written into the layer's files."""
        return f"{TOOLCHAINS}/{self.layer_name(version)}"


@dataclass(frozen=True)
class Wish:
    tool: str
    versions: str = "*"
    source: str = ""
    """The setting or file that says so."""
    kind: Literal["setting", "limit", "preference", "default"] = "preference"
    """Outside a `limit`, the tool itself refuses to build the project. A `default` yields in silence."""
    from_ci: bool = False
    """Asks for as late a patch release as CI would fetch."""


@dataclass(frozen=True)
class Toolchain:
    tool: Tool
    version: Version
    program: str
    """The path of the tool's first program in the guest."""
    default: bool = False
    """Whether it is the one on the root's PATH."""
    layer: Held | None = None

    @property
    def home(self) -> str:
        return posixpath.dirname(posixpath.dirname(self.program))

    @property
    def path(self) -> list[str]:
        """What to put first on the PATH. Never a system folder, which would hide the other tools."""
        folder = posixpath.dirname(self.program)
        found_anyway = self.default or folder in SYSTEM_PATH.split(":")
        return [folder] if self.tool.on_path and not found_anyway else []

    @property
    def variables(self) -> dict[str, str]:
        return {} if self.default and self.tool.on_path else self.tool.variables(self)
