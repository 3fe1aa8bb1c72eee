"""Fills in what a commit only points at: its submodules and LFS objects."""

import os
from pathlib import Path

from pipeline.environment.git_sources import GitSources
from pipeline.errors import FixboxError
from pipeline.git import lfs
from pipeline.git.command import run_git
from pipeline.git.mirror import SUBMODULE, Mirror, Remote, TreeEntry

_MAX_DEPTH = 5


class LinkedContent:
    def __init__(self, sources: GitSources, scratch: Path) -> None:
        self._sources = sources
        self._scratch = scratch

    def add(self, mirror: Mirror, commit: str, folder: Path) -> tuple[list[str], list[str]]:
        """Completes a fresh checkout. Returns a sentence for each thing left out, and the LFS files."""
        notes: list[str] = []
        replaced = self._fill(mirror, commit, self._sources.remote, folder, notes, depth=0)
        if replaced:
            # Otherwise every patch would swap these pointers for their contents.
            paths = os.fsencode("".join(f"{path}\0" for path in replaced))
            command = ["update-index", "--skip-worktree", "-z", "--stdin"]
            run_git(folder / ".git", command, stdin=paths, env={"GIT_WORK_TREE": str(folder)})
        return notes, replaced

    def _fill(
        self, mirror: Mirror, commit: str, remote: Remote | None, folder: Path, notes: list[str], depth: int
    ) -> list[str]:
        entries = mirror.entries(commit)
        urls = _submodule_urls(mirror, entries)
        for path, entry in entries.items():
            if entry.mode != SUBMODULE or path not in urls:
                continue
            url = self._sources.resolve(urls[path], remote)
            source = self._sources.allowed(url)
            if source is None:
                notes.append(f"The submodule {path} is left empty; add {url} to `git_dependencies`.")
            elif depth == _MAX_DEPTH:
                notes.append(f"The submodule {path} is left empty: it is nested over {_MAX_DEPTH} deep.")
            else:
                with self._sources.fetched(source, entry.sha, self._scratch) as (inner, _):
                    _write_files(inner, entry.sha, _real(folder, path))
                    self._fill(inner, entry.sha, source, folder / path, notes, depth + 1)

        pointers = _lfs_pointers(mirror, entries)
        if not pointers or remote is None:
            return []
        self._sources.spend(sum(pointer.size for pointer in pointers.values()), "the LFS objects")
        files = {_real(folder, path): pointer for path, pointer in pointers.items()}
        lfs.download(remote, files, self._sources.ca_bundle, self._sources.check)
        return list(pointers)


def _real(folder: Path, path: str) -> Path:
    """A malformed tree can hold a link and a folder of one name. Nothing is written through a link."""
    if (folder / path).resolve() != folder.resolve() / path:
        raise FixboxError(f"{path} lies behind a link, so the commit cannot be checked out.")
    return folder / path


def _write_files(mirror: Mirror, commit: str, folder: Path) -> None:
    env = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(mirror.path / "index")}
    mirror.git("read-tree", "--reset", "-u", commit, env=env)


def _submodule_urls(mirror: Mirror, entries: dict[str, TreeEntry]) -> dict[str, str]:
    if ".gitmodules" not in entries:
        return {}
    command = ["config", "--no-includes", "--blob", entries[".gitmodules"].sha, "--list", "-z"]
    listed = os.fsdecode(run_git(mirror.path, command, ok=None).stdout)
    values = dict(item.split("\n", 1) for item in listed.split("\0") if "\n" in item)
    names = (key.removesuffix(".path") for key in values if key.endswith(".path"))
    return {values[f"{name}.path"]: values[f"{name}.url"] for name in names if f"{name}.url" in values}


def _lfs_pointers(mirror: Mirror, entries: dict[str, TreeEntry]) -> dict[str, lfs.Pointer]:
    files = {path: entry for path, entry in entries.items() if entry.mode.startswith("100")}
    attributes = [entry.sha for path, entry in files.items() if path.rpartition("/")[2] == ".gitattributes"]
    if not any(b"filter=lfs" in text for text in mirror.blobs(attributes)):
        return {}
    small = {path: entry.sha for path, entry in files.items() if entry.size <= lfs.MAX_POINTER_BYTES}
    found = zip(small, map(lfs.parse_pointer, mirror.blobs(list(small.values()))), strict=True)
    return {path: pointer for path, pointer in found if pointer}
