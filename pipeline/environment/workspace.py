"""A sandbox with the repository in it, set up and offline."""

import io
import os
import re
import shlex
import tarfile
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Literal

from pipeline.environment.activation import activation, offline_variables
from pipeline.environment.checkouts import BASE_INDEX, HAS_ATTRIBUTES, LEFTOVERS, LFS_FILES
from pipeline.environment.left_out import read_left_out
from pipeline.environment.prepared import Prepared
from pipeline.environment.recipe import Project
from pipeline.environment.services import start_services
from pipeline.git.attributes import as_checked_out, converted_differently, has_attributes, nul_separated
from pipeline.git.mirror import LINK, SUBMODULE, BadPatch, TreeEntry
from pipeline.git.patches import MAX_PATCH_BYTES
from pipeline.runs.left_out import LeftOut
from templates import render

if TYPE_CHECKING:
    from pipeline.sandbox.sandbox import CommandResult, Sandbox

_SCRATCH = "/tmp/.fixbox"
RESET_AT = "/workspace/.git/reset-at"
"""An empty file. Whatever is newer has changed since the last reset."""
_MAX_LISTING_BYTES = 16 * 2**20


class Workspace:
    def __init__(self, environment: Prepared, sandbox: "Sandbox") -> None:
        self.environment = environment
        self.sandbox = sandbox
        self.recipe = environment.recipe
        self.stacks = environment.stacks
        self.overrides: dict[str, str] = {}
        self.shown: list[str] = []
        """The files that `show` wrote."""
        self._touched: set[bytes] = set()
        self._begin()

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
        from_ci = dict(pair for one in reversed(projects) for pair in one.variables)
        return from_ci | active | self.environment.variables | offline_variables(self.stacks) | self.overrides

    def reset(self) -> None:
        """Back to the base commit, with services started afresh."""
        self.sandbox.reset()
        self._begin()

    def show(self, tree: str) -> None:
        """Resets, with the tracked files as a clone of `tree` has them. To git they are uncommitted."""
        self.sandbox.reset()
        self._begin(tree)

    def patch(self) -> bytes:
        """Every change since the base commit, committed or not, as `git add --all` would store it."""
        result = self._stage_and_run("patch.sh")
        size = _last_words(result)
        if size.isdecimal() and int(size) > MAX_PATCH_BYTES:
            raise BadPatch(f"The patch is over {MAX_PATCH_BYTES >> 20} MB; leave generated files out of it.")
        patch = self.sandbox.read(f"{_SCRATCH}-patch", limit=MAX_PATCH_BYTES) or b""
        if (touched := set(re.findall(rb"(?m)^diff --git .*", patch))) - self._touched:
            # Damage to the checkout would pass for an edit, and be kept in the run's checkpoint.
            self.environment.checkout.require_intact()
            self._touched = touched
        return patch

    def left_out(self) -> list[LeftOut]:
        """What has changed since the last reset and is not in the patch."""
        self._stage_and_run("left_out.sh")
        listing = self.sandbox.read(f"{_SCRATCH}-left-out", limit=_MAX_LISTING_BYTES)
        return read_left_out(listing or b"", self.environment)

    def _stage_and_run(self, name: str) -> "CommandResult":
        environment = self.environment
        self.sandbox.write(f"{_SCRATCH}-ignored", environment.ignored)
        self.sandbox.write(f"{_SCRATCH}-shown", nul_separated(self.shown))
        self.sandbox.write(f"{_SCRATCH}-lfs", environment.checkout.recall(LFS_FILES) or b"")
        script = render(
            f"environment/{name}", scratch=_SCRATCH, index=BASE_INDEX, base=environment.base, since=RESET_AT
        )
        result = self.sandbox.run(script, timeout=environment.policy.caps.test_seconds)
        if result.status:
            raise BadPatch(f"The changes cannot be read from the sandbox: {_last_words(result)}")
        return result

    def _begin(self, tree: str | None = None) -> None:
        self.sandbox.write(RESET_AT, b"")
        self.environment.tags.write_into(self.sandbox)
        # The checkout is shared by every run of its commit, so the branch is made here.
        branch = f"refs/heads/{self.environment.branch}"
        self.sandbox.write(f"/workspace/.git/{branch}", f"{self.environment.base}\n".encode())
        self.sandbox.write("/workspace/.git/HEAD", f"ref: {branch}\n".encode())
        self.sandbox.write(LEFTOVERS, self.environment.ignored)
        changed = self.environment.mirror.changed_entries(self.environment.base, tree) if tree else {}
        files = {path: entry for path, entry in changed.items() if not entry or entry.mode != SUBMODULE}
        self.shown = [path for path, entry in files.items() if entry]
        if tree and files:
            self._write(tree, files | self._converted_anew(tree, files))
        # Last, since a service may be the repository's own code.
        start_services(self.sandbox, self.environment.services, self.variables())

    def _converted_anew(self, tree: str, changed: Collection[str]) -> dict[str, TreeEntry]:
        """Unchanged files that the tree's new .gitattributes checks out differently."""
        if not has_attributes(changed):
            return {}
        mirror, base = self.environment.mirror, self.environment.base
        files = {path: entry for path, entry in mirror.entries(tree).items() if entry.mode.startswith("100")}
        return {path: files[path] for path in converted_differently(mirror, base, tree, files)}

    def _contents(self, tree: str, files: Mapping[str, TreeEntry]) -> dict[str, bytes]:
        mirror, contents = self.environment.mirror, {}
        if self.environment.checkout.recall(HAS_ATTRIBUTES) is not None or has_attributes(files):
            contents = as_checked_out(mirror, tree, [path for path in files if files[path].mode != LINK])
        rest = {path: entry.sha for path, entry in files.items() if path not in contents}
        return contents | dict(zip(rest, mirror.blobs(list(rest.values())), strict=True))

    def _write(self, tree: str, files: Mapping[str, TreeEntry | None]) -> None:
        kept = {path: entry for path, entry in files.items() if entry}
        contents = self._contents(tree, kept)
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
            for path, entry in kept.items():
                member, data = tarfile.TarInfo(path), contents[path]
                member.mode = 0o755 if entry.mode == "100755" else 0o644
                if entry.mode == LINK:
                    member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(data)
                else:
                    member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
        self.sandbox.write(f"{_SCRATCH}-files", archive.getvalue())
        self.sandbox.write(f"{_SCRATCH}-paths", nul_separated(files))
        emptied = {os.path.dirname(path) for path in files if path not in kept} - {""}
        script = render("environment/show.sh", scratch=_SCRATCH, emptied=shlex.join(sorted(emptied)))
        result = self.sandbox.run(script, timeout=self.environment.policy.caps.test_seconds)
        if result.status:
            raise BadPatch(f"The patch cannot be written into the sandbox: {_last_words(result)}")


def _last_words(result: "CommandResult") -> str:
    return result.cap or result.output.strip().rpartition("\n")[2][:300]
