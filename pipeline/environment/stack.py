"""The half of a stack that sets a project up. proof/stack.py adds the half that runs its tests."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from pipeline.config.policy import Commands
from pipeline.environment.chosen_toolchains import Toolchains
from pipeline.environment.ci_habits import CiHabits
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import last_call
from pipeline.environment.lock_files import LockFile
from pipeline.environment.recipe import Linter, Project
from pipeline.environment.toolchains.tool import Tool, Wish

if TYPE_CHECKING:
    from pipeline.environment.gateway.ecosystem import Ecosystem
    from pipeline.sandbox.sandbox import CommandResult, Sandbox


class Installing(Protocol):
    """A setup that is under way."""

    sandbox: "Sandbox"
    root: Folder
    toolchains: Toolchains

    @property
    def progress(self) -> Callable[[str], None]: ...

    def note(self, note: str) -> None:
        """Keeps a sentence for whoever reads the result."""

    def run(self, project: Project, command: str) -> "CommandResult": ...

    def require(self, project: Project, command: str) -> None:
        """Runs a command whose failure stops setup."""

    def judge(self, project: Project, result: "CommandResult") -> None:
        """Stops setup if a command failed, or the gateway has refused something."""


@dataclass(frozen=True)
class Activation:
    path: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)


class StackSetup:
    """Every member has a default, and the defaults are the stack of a project in no known language.

    A project's commands may run any language's tools. So the variables, the patterns and the steps
    of setup are asked of every stack, for every project.
    """

    name = "custom"

    # Detection

    manifests: tuple[str, ...] = ()
    """The files that make a folder a project of this stack."""
    sources = r"(?!)"
    """A pattern of the whole path of a source file."""
    often_embedded = False
    """Whether a project inside another language's is usually its native part, and not tested alone."""
    has_test_steps = False
    """Whether `detect` chooses the runner, and with none, joins steps that can each run alone by `&&`."""

    ci = CiHabits()

    def detect(self, folder: Folder, given: Commands, stacks: "Stacks") -> list[Project]:
        """The folder's own project, then any that it hands its tests to."""
        return [Project(folder.path, self.name)]

    def runner_of(self, words: list[str]) -> str | None:
        """Which of this stack's test runners a program and its arguments start."""
        return None

    def runnable(self, command: str) -> str:
        """A command from settings or CI, as it has to be written to run in a sandbox."""
        return command

    def has_manifest(self, folder: Folder) -> bool:
        return any(name in folder.entries for name in self.manifests)

    def fits_without_manifest(self, folder: Folder) -> bool:
        return False

    def is_a_project(self, root: Folder) -> bool:
        """Whether a repository's root is a project itself, and not just the folder above its projects."""
        return self.has_manifest(root) and not self.is_only_tooling(root)

    def is_only_tooling(self, folder: Folder) -> bool:
        """Whether the manifest only brings tools, such as a formatter, to code in another language."""
        return False

    def has_application(self, folder: Folder) -> bool:
        """Whether there is a program here, and not just helper scripts."""
        return False

    def has_tests(self, folder: Folder) -> bool:
        return bool(folder.matching(self.sources))

    # Dependencies

    dependency_files: Mapping[str, Callable[[str], object]] = {}
    """A pattern of each file that decides what setup installs, with what picks that out of its text."""

    def local_dependencies(self, folder: Folder, others: Sequence[Folder]) -> Iterable[str]:
        """The ways from a folder to those that its manifests depend on. `others` are the other projects."""
        return ()

    def against_source(self, project: Project, folder: Folder, needed: Sequence[Folder]) -> Project:
        """The project, made to use these folders as a patch leaves them. Each comes after those it needs."""
        return project

    def lock_files(self, root: Folder) -> Iterable[LockFile]:
        """Every lock file of this stack in a tree."""
        return ()

    def git_pins(self, text: str) -> Iterable[tuple[str, str]]:
        """The git addresses and refs that a manifest writes in a way of this stack's own."""
        return ()

    def ecosystem(self) -> "Ecosystem | None":
        """Import it here: the gateway's libraries are slow to load, and a warm run needs none."""
        return None

    # Toolchain

    tools: tuple[Tool, ...] = ()
    """Every project of this stack needs the first. Any project gets one that its commands call."""
    variables: Mapping[str, str] = {}
    setup_variables: Mapping[str, str] = {}
    offline_variables: Mapping[str, str] = {}
    """After setup. With these, a package manager says that it is offline instead of retrying."""

    def stated_versions(self, folder: Folder, project: Project) -> Iterable[Wish]:
        """What manifests say of these tools' versions, strongest first. An empty version says nothing."""
        return ()

    def activate(self, projects: Sequence[Project]) -> Activation:
        """What puts these projects' own tools in effect. With several, the first one's win."""
        return Activation()

    # The steps of setup, in order

    def prepare(self, installing: Installing, project: Project) -> None:
        """Before the gateway opens."""

    def install_tools(self, installing: Installing, project: Project) -> None:
        """Just before a project's `setup` command."""

    def set_up(self, installing: Installing, project: Project) -> None:
        """Runs the `setup` command of a project of this stack."""
        installing.require(project, project.setup or "")

    def install_release(self, installing: Installing, project: Project, lock: LockFile) -> None:
        """Before a lock file is rewritten. If this fails, `install_tools` brings the usual release."""

    def install_linter(self, installing: Installing, project: Project, linter: Linter) -> None:
        """Apart from the project's dependencies, once every project is set up. A failure stops nothing."""

    def after_setup(self, installing: Installing, project: Project) -> None:
        """The gateway is still open, unless the project has no `setup` command."""

    def setup_error(self, output: str, folder: Folder) -> str:
        """Why setup failed, for a tool whose last words do not say."""
        return ""

    precompile: str | None = None
    """A command that compiles the dependencies of this stack's projects, so that no test run has to."""

    # What the tools leave behind

    downloads: tuple[str, ...] = ()
    """Folders under the home folder that are of no use once setup is done."""
    caches: tuple[str, ...] = ()
    """What never belongs in a patch, in gitignore's syntax."""
    output: tuple[str, ...] = ()
    """Names in a project's folder that are output, unless the commit tracks them."""
    module_output: tuple[str, ...] = ()
    """The same, beside each of this stack's manifests."""
    stale_folders: tuple[str, ...] = ()
    """Names of folders that must stay out of a layer, since they hold compiled copies of the source."""

    def compiled_copies(self, path: str) -> list[str]:
        """Shell words for the files that could hide a quick edit of this one."""
        return []

    def is_source(self, path: str) -> bool:
        return re.fullmatch(self.sources, path) is not None


class Stacks(tuple[StackSetup, ...]):
    """The registered stacks. Where two fit equally well, the first wins."""

    def named(self, name: str) -> StackSetup:
        return next((stack for stack in self if stack.name == name), StackSetup())

    def runner_of(self, script: str) -> str:
        words = last_call(script)
        stack = self.of_command(script)
        return (stack and stack.runner_of(words)) or "other"

    def of_command(self, script: str) -> StackSetup | None:
        """The stack whose test runner a script ends by starting."""
        words = last_call(script)
        return next((stack for stack in self if words and stack.runner_of(words)), None)

    def runnable(self, command: str) -> str:
        for stack in self:
            command = stack.runnable(command)
        return command

    def ecosystems(self) -> list["Ecosystem"]:
        return [ecosystem for stack in self if (ecosystem := stack.ecosystem())]
