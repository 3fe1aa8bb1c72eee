"""Host-written checkouts: one commit's files and history, with no remote and no path into the mirror."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from pipeline.environment.attachments import LinkedContent
from pipeline.environment.cache import FolderCache, Held, cache_key
from pipeline.environment.git_sources import GitSources
from pipeline.errors import FixboxError
from pipeline.git.attributes import has_attributes, nul_separated
from pipeline.git.command import GitFailed, run_git
from pipeline.git.mirror import Mirror

BASE_INDEX = ".git/base-index"
"""The commit's index, which no command in the sandbox has a reason to touch."""
LEFTOVERS = "/tmp/.fixbox-leftovers"
"""Where a workspace lists what git should not show as new."""
LFS_FILES, HAS_ATTRIBUTES = "lfs-files", "has-attributes"
"""Notes that are kept beside a checkout."""

_CONFIG = f"""\
[core]
	filemode = true
	# Inodes and owners differ inside a sandbox, and comparing them would make git read every file.
	checkStat = minimal
	trustctime = false
	quotePath = false
	excludesFile = {LEFTOVERS}
[gc]
	auto = 0
[user]
	name = Fixbox
	email = fixbox@localhost
"""
_SHA1 = "[core]\n\trepositoryformatversion = 0\n"
_SHA256 = "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
# The host has already put LFS contents in place, and no other filter's program is there to run.
_ATTRIBUTES = "* -filter\n"
_MAX_SHARED_PACKS = 30
_ANCESTORS_TRIED = 200


class Checkouts:
    def __init__(self, root: Path) -> None:
        self.cache = FolderCache(root)

    def of(self, mirror: Mirror, commit: str, sources: GitSources, check: Callable[[], None]) -> Held:
        def key(sha: str) -> str:
            return cache_key(str(mirror.path), sha, sources.policy.git_dependencies, sources.remote is None)

        def write(entry: Path) -> None:
            folder = entry / "data"
            _start_repository(folder / ".git", commit)
            ancestor = self._copy_history(mirror, commit, folder / ".git", key)
            try:
                env = {"GIT_WORK_TREE": str(folder)}
                run_git(folder / ".git", ["read-tree", "--reset", "-u", commit], env=env, check=check)
            except GitFailed as error:
                raise FixboxError(f"Commit {commit[:7]} cannot be checked out: {error.said}.") from None
            notes, lfs_files = LinkedContent(sources, scratch=entry).add(mirror, commit, folder)
            (entry / LFS_FILES).write_bytes(nul_separated(lfs_files))
            if has_attributes(mirror.files(commit)):
                (entry / HAS_ATTRIBUTES).touch()
            shutil.copy2(folder / ".git/index", folder / BASE_INDEX)
            (entry / "notes").write_text(json.dumps(notes))
            for path in (folder, folder / ".git", *(folder / ".git").rglob("*")):
                path.chmod(0o755 if path.is_dir() else 0o644)
            if ancestor:  # damage to a shared pack meanwhile would be sealed in
                ancestor.require_intact()

        return self.cache.ensure(key(commit), write, check)

    def _copy_history(
        self, mirror: Mirror, commit: str, git_dir: Path, key: Callable[[str], str]
    ) -> Held | None:
        """Only what the commit reaches. Returns the ancestor whose packs it shares, which makes it cheap."""
        packs, wanted = git_dir / "objects/pack", commit
        shallow = mirror.path / "shallow"
        if shallow.exists():
            shutil.copyfile(shallow, git_dir / "shallow")
        if mirror.folder.is_partial:
            present = mirror.git("rev-list", "--objects", "--no-object-names", "--missing=allow-any", commit)
            mirror.git("pack-objects", "--quiet", str(packs / "pack"), stdin=present)
            return None
        held = None
        for ancestor in mirror.git("rev-list", f"-{_ANCESTORS_TRIED}", "--skip=1", commit).decode().split():
            if held := self.cache.find(key(ancestor)):
                files = list(held.data.glob(".git/objects/pack/pack-*"))
                if sum(file.suffix == ".pack" for file in files) < _MAX_SHARED_PACKS:
                    for file in files:
                        os.link(file, packs / file.name)
                    wanted += f"\n^{ancestor}"
                break
        options = ["--quiet", "--revs", "--delta-base-offset"]
        mirror.git("pack-objects", *options, str(packs / "pack"), stdin=f"{wanted}\n".encode())
        return held


def _start_repository(git_dir: Path, commit: str) -> None:
    for name in ("objects/pack", "refs/heads", "info"):
        (git_dir / name).mkdir(parents=True)
    (git_dir / "HEAD").write_text(f"{commit}\n")
    (git_dir / "config").write_text((_SHA256 if len(commit) == 64 else _SHA1) + _CONFIG)
    (git_dir / "info/attributes").write_text(_ATTRIBUTES)
