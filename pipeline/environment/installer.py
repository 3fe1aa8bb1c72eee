"""Runs setup in a sandbox, the only time that one can reach the gateway, and keeps the result as a layer."""

import json
import os
import posixpath
import shlex
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.disk import FULL
from pipeline.environment.activation import activation, offline_variables, setup_variables
from pipeline.environment.cache import Held
from pipeline.environment.chosen_toolchains import Toolchains
from pipeline.environment.ci.trying_linters import install_extras, install_linters, try_linters
from pipeline.environment.detection.folder import Folder
from pipeline.environment.git_dependencies import provide_git_dependencies, unlisted_repositories
from pipeline.environment.git_sources import GitSources
from pipeline.environment.manifests import manifests_in
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.services import install_services
from pipeline.environment.setup_failure import setup_failure
from pipeline.environment.stack import Stacks
from pipeline.errors import DiskFull, FixboxError

if TYPE_CHECKING:
    from pipeline.environment.gateway.server import Gateway, Session
    from pipeline.sandbox.sandbox import CommandResult, Sandbox

_MAX_MANIFEST_BYTES = 32 * 2**20
_MAX_LISTING_BYTES = 16 * 2**20


@dataclass
class Installed:
    """What later runs must know about a layer."""

    written: list[str] = field(default_factory=list)
    """Untracked paths that setup or a build writes."""
    notes: list[str] = field(default_factory=list)
    id: str = ""
    """New for each install: the same manifests can give other versions on another day."""
    failing_linters: dict[str, bool] = field(default_factory=dict)

    @staticmethod
    def of(layer: Held | None) -> "Installed":
        return Installed(**json.loads((layer and layer.recall("installed")) or "{}"))


def needs_layer(recipe: Recipe) -> bool:
    return bool(recipe.services) or any(p.setup or p.build or p.stack != "custom" for p in recipe.projects)


@dataclass
class Installer:
    sandbox: "Sandbox"
    root: Folder
    recipe: Recipe
    stacks: Stacks
    toolchains: Toolchains
    sources: GitSources
    gateway: Callable[[], "Gateway"]
    progress: Callable[[str], None]
    on_note: Callable[[str], None]
    notes: list[str] = field(default_factory=list)
    _session: "Session | None" = None
    _online: dict[str, str] = field(default_factory=dict)

    def install(self, entry: Path) -> None:
        """Writes the layer into a new cache entry."""
        for project in self.recipe.projects:
            self.prepare_toolchain(project)
        pending = [project for project in self.recipe.projects if project.setup]
        if pending or any(
            p.extra_setup or any(one.package for one in p.linters) for p in self.recipe.projects
        ):
            with self.gateway_open(entry):
                for project in pending:
                    self._set_up(project)
                install_extras(self, self.recipe)
                install_linters(self, self.recipe, self.stacks)
        for project in self.recipe.projects:
            if not project.setup:
                self._after_setup(project)
            if precompile := self.stacks.named(project.stack).precompile:
                self.run(project, precompile)
        env = activation(self.recipe.projects, self.sandbox.path, self.stacks, self.toolchains)
        install_services(self.sandbox, self.recipe.services, env, self.sources.policy.caps.test_seconds)

        downloads = [folder for stack in self.stacks for folder in stack.downloads]
        self.sandbox.run(f"cd /env/home && rm -rf -- {shlex.join(downloads)}")
        written = self._untracked()
        self.sandbox.export_layer(written, entry / "data")
        # A trial build shows which files are its output. They stay out of the layer: each run builds its own.
        if builders := [project for project in self.recipe.projects if project.build]:
            for project in builders:
                self.run(project, project.build or "")
            written = sorted({*written, *self._untracked()})
        installed = Installed(written, self.notes, uuid.uuid4().hex, try_linters(self, self.recipe))
        (entry / "installed").write_text(json.dumps(asdict(installed)))

    def prepare_toolchain(self, project: Project) -> None:
        for stack in self.stacks:
            stack.prepare(self, project)

    @contextmanager
    def gateway_open(self, scratch: Path) -> Iterator[tuple["Session", int]]:
        """Gives the gateway's session, and its port in the sandbox."""
        entries = self.root.entries
        paths = [
            path for path in manifests_in(self.root, self.stacks) if entries[path].size <= _MAX_MANIFEST_BYTES
        ]
        paths = [path for path in paths if entries[path].mode.startswith("100")]
        manifests = dict(
            zip(paths, self.root.mirror.blobs([entries[path].sha for path in paths]), strict=True)
        )
        provide_git_dependencies(self.sandbox, manifests, self.sources, scratch, self.stacks)
        with self.gateway().open() as session, self.sandbox.forward(session.socket) as port:
            session.expect(manifests)
            self._name_hosts(
                session.off_the_list, unlisted_repositories(manifests, self.sources, self.stacks)
            )
            for path, data in session.client_files(port).items():
                self.sandbox.write(f"/env/home/{path}", data)
            rewritten = {path: session.rewrite(path, data, port) for path, data in manifests.items()}
            for path, changed in rewritten.items():
                if changed is not None:
                    self.sandbox.write(f"/workspace/{path}", changed)
            self._session, self._online = session, session.client_env(port) | setup_variables(self.stacks)
            try:
                yield session, port
            finally:
                # Even if setup passed: it may have done without a package, or taken another version.
                if session.disk_full:
                    raise DiskFull(FULL)
        self._session, self._online = None, {}
        for path, changed in rewritten.items():
            if changed is not None:
                self.sandbox.write(f"/workspace/{path}", manifests[path])

    def _name_hosts(self, registries: dict[str, str], repositories: dict[str, str]) -> None:
        """All at once, so that one change of settings is enough. Setup goes on, since it may need none."""
        remedies = (
            "add each as an upstream under [gateway], or to gateway.allowed_hosts",
            "add each to `git_dependencies`",
        )
        for refused, remedy in zip((registries, repositories), remedies, strict=True):
            if listed := ", ".join(f"{place} (named in {path})" for place, path in sorted(refused.items())):
                self.note(f"Setup may not reach {listed}; if the tests need them, {remedy}.")

    def note(self, note: str) -> None:
        self.notes.append(note)
        self.on_note(note)

    def install_tools(self, project: Project) -> None:
        for stack in self.stacks:
            stack.install_tools(self, project)

    def _set_up(self, project: Project) -> None:
        self.install_tools(project)
        self.progress(f"Setting up{'' if project.path == '.' else f' {project.path}'}: {project.setup}")
        self.stacks.named(project.stack).set_up(self, project)
        self._after_setup(project)

    def _after_setup(self, project: Project) -> None:
        for stack in self.stacks:
            stack.after_setup(self, project)

    def run(self, project: Project, command: str) -> "CommandResult":
        env = activation([project], self.sandbox.path, self.stacks, self.toolchains)
        env |= self._online or dict(project.variables) | offline_variables(self.stacks)
        timeout = self.sources.policy.caps.test_seconds
        return self.sandbox.run(command, cwd=project.folder, env=env, timeout=timeout)

    def require(self, project: Project, command: str) -> None:
        self.judge(project, self.run(project, command))

    def judge(self, project: Project, result: "CommandResult") -> None:
        if result.status or (self._session and self._session.problems):
            self.progress("\n".join(result.output.strip().split("\n")[-30:]))
            said = self.stacks.named(project.stack).setup_error(result.output, self.root / project.path)
            raise setup_failure(project, result, self._session, [*self.toolchains.notes, *self.notes], said)

    def _untracked(self) -> list[str]:
        result = self.sandbox.run("git ls-files -z --others --directory >/tmp/untracked")
        if result.status:
            raise FixboxError("Setup damaged /workspace/.git; change `setup` so that it leaves that alone.")
        listing = self.sandbox.read("/tmp/untracked", limit=_MAX_LISTING_BYTES) or b""
        paths = [path.rstrip("/") for path in os.fsdecode(listing).split("\0") if path]
        stale = {name for stack in self.stacks for name in stack.stale_folders}
        return [path for path in paths if posixpath.basename(path) not in stale]
