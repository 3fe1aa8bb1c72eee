"""A sandbox with the repository in it, set up and offline."""

import io
import os
import shlex
import tarfile
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal

from pipeline.environment.activation import activation, offline_variables
from pipeline.environment.checkouts import BASE_INDEX, LEFTOVERS
from pipeline.environment.prepared import Prepared
from pipeline.environment.recipe import Project
from pipeline.environment.services import start_services
from pipeline.git.mirror import LINK, SUBMODULE, BadPatch, Entry
from pipeline.git.patches import MAX_PATCH_BYTES
from templates import render

if TYPE_CHECKING:
    from pipeline.sandbox.sandbox import CommandResult, Sandbox

_SCRATCH = "/tmp/.fixbox"


class Workspace:
    def __init__(self, environment: Prepared, sandbox: "Sandbox") -> None:
        self.environment = environment
        self.sandbox = sandbox
        self.recipe = environment.recipe
        self.stacks = environment.stacks
        self._shown: list[str] = []
        self._begin({})

    def run(
        self,
        command: str,
        *,
        project: Project | None = None,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        output_limit: int = 30_000,
        on_output: Callable[[Literal["stdout", "stderr"], bytes], None] | None = None,
    ) -> "CommandResult":
        """Runs in the project's folder with its tools active; with none, at the root with everyone's."""
        return self.sandbox.run(
            command,
            timeout=timeout,
            cwd=project.folder if project else "/workspace",
            env=self.variables(project) | dict(env or {}),
            output_limit=output_limit,
            on_output=on_output,
        )

    def variables(self, project: Project | None = None) -> dict[str, str]:
        projects = [project] if project else self.recipe.projects
        active = activation(projects, self.sandbox.path, self.stacks, self.environment.toolchains)
        return active | self.environment.variables | offline_variables(self.stacks)

    def reset(self) -> None:
        """Back to the base commit, with services started afresh."""
        self.sandbox.reset()
        self._begin({})

    def show(self, tree: str) -> None:
        """Resets, with the tracked files as `tree` has them. To git they are uncommitted changes."""
        changed = self.environment.mirror.changed_entries(self.environment.base, tree)
        self.sandbox.reset()
        self._begin(changed)

    def patch(self) -> bytes:
        """Every change since the base commit, committed or not, without caches or setup's leftovers."""
        self.sandbox.write(f"{_SCRATCH}-ignored", self.environment.ignored)
        self.sandbox.write(f"{_SCRATCH}-shown", _separated(self._shown))
        script = render(
            "environment/patch.sh", scratch=_SCRATCH, index=BASE_INDEX, base=self.environment.base
        )
        result = self.sandbox.run(script, timeout=self.environment.policy.caps.test_seconds)
        if result.status:
            raise BadPatch(f"The changes cannot be read from the sandbox: {_last_words(result)}")
        size = _last_words(result)
        if size.isdecimal() and int(size) > MAX_PATCH_BYTES:
            raise BadPatch(f"The patch is over {MAX_PATCH_BYTES >> 20} MB; leave generated files out of it.")
        return self.sandbox.read(f"{_SCRATCH}-patch", limit=MAX_PATCH_BYTES) or b""

    def _begin(self, changed: Mapping[str, Entry | None]) -> None:
        # The checkout is shared by every run of its commit, so the branch is made here.
        branch = f"refs/heads/{self.environment.branch}"
        self.sandbox.write(f"/workspace/.git/{branch}", f"{self.environment.base}\n".encode())
        self.sandbox.write("/workspace/.git/HEAD", f"ref: {branch}\n".encode())
        self.sandbox.write(LEFTOVERS, self.environment.ignored)
        files = {path: entry for path, entry in changed.items() if not entry or entry.mode != SUBMODULE}
        self._shown = [path for path, entry in files.items() if entry]
        if files:
            self._write(files)
        # Last, since a service may be the repository's own code.
        start_services(self.sandbox, self.environment.services, self.variables())

    def _write(self, files: Mapping[str, Entry | None]) -> None:
        kept = {path: entry for path, entry in files.items() if entry}
        contents = self.environment.mirror.blobs([entry.sha for entry in kept.values()])
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
            for (path, entry), data in zip(kept.items(), contents, strict=True):
                member = tarfile.TarInfo(path)
                member.mode = 0o755 if entry.mode == "100755" else 0o644
                if entry.mode == LINK:
                    member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(data)
                else:
                    member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
        self.sandbox.write(f"{_SCRATCH}-files", archive.getvalue())
        self.sandbox.write(f"{_SCRATCH}-paths", _separated(list(files)))
        emptied = {os.path.dirname(path) for path in files if path not in kept} - {""}
        script = render("environment/show.sh", scratch=_SCRATCH, emptied=shlex.join(sorted(emptied)))
        result = self.sandbox.run(script, timeout=self.environment.policy.caps.test_seconds)
        if result.status:
            raise BadPatch(f"The patch cannot be written into the sandbox: {_last_words(result)}")


def _separated(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def _last_words(result: "CommandResult") -> str:
    return result.cap or result.output.strip().rpartition("\n")[2][:300]
