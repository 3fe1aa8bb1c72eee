"""Folders that are built once, shared by threads and processes, and removed only when nobody holds them."""

import hashlib
import json
import os
import uuid
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from pipeline.git.locks import locked, try_lock
from pipeline.sandbox.folders import remove_tree

FORMAT = 3
"""Raise this when checkouts, layers or detection change, so that older entries are left to be pruned."""


def cache_key(*facts: object) -> str:
    return hashlib.sha256(json.dumps([FORMAT, *facts], sort_keys=True).encode()).hexdigest()[:40]


class Held:
    """An entry that cannot be pruned for as long as this object lives."""

    def __init__(self, folder: Path, lock: int) -> None:
        self.folder = folder
        self.data = folder / "data"
        weakref.finalize(self, os.close, lock)

    def recall(self, name: str) -> bytes | None:
        """A note kept beside the entry's data, where no sandbox sees it."""
        try:
            return (self.folder / name).read_bytes()
        except FileNotFoundError:
            return None

    def remember(self, name: str, note: bytes) -> None:
        partial = self.folder / f"{name}.{uuid.uuid4().hex}"
        partial.write_bytes(note)
        partial.replace(self.folder / name)


class FolderCache:
    def __init__(self, root: Path) -> None:
        self.root = root

    def find(self, key: str) -> Held | None:
        folder = self.root / key
        lock = try_lock(folder, shared=True)
        if lock is None:
            return None
        os.utime(folder)
        return Held(folder, lock)

    def ensure(self, key: str, build: Callable[[Path], None], check: Callable[[], None]) -> Held:
        """`build` fills a new folder with `data` and any notes. Whoever asks meanwhile waits for it."""
        if held := self.find(key):
            return held
        self.root.mkdir(parents=True, exist_ok=True)
        with locked(self.root / f"{key}.lock", check):
            if held := self.find(key):
                return held
            partial = self.root / f"{key}.partial"
            remove_tree(partial)
            partial.mkdir()
            try:
                build(partial)
                (partial / "size").write_text(str(disk_bytes(partial)))
                partial.rename(self.root / key)
            finally:
                remove_tree(partial)
            held = self.find(key)
            assert held, "pruning takes the lock that we hold"
            return held


def prune(caches: Iterable[FolderCache], max_bytes: int) -> int:
    """Removes the least recently used entries that nobody holds. Returns the bytes that remain."""
    entries = []
    for folder in (path for cache in caches for path in cache.root.glob("*")):
        if folder.suffix:
            _remove(folder.with_suffix(""), whole=False)
            continue
        with suppress(FileNotFoundError):
            entries.append((folder.stat().st_mtime_ns, int((folder / "size").read_text()), folder))
    total = sum(size for _, size, _ in entries)
    for _, size, folder in sorted(entries):
        if total > max_bytes and _remove(folder, whole=True):
            total -= size
    return total


def _remove(folder: Path, *, whole: bool) -> bool:
    """Clears what a dead builder left of an entry and, if `whole`, the entry. False if it is in use."""
    lock_file, partial = folder.with_suffix(".lock"), folder.with_suffix(".partial")
    building = try_lock(lock_file, create=True)
    if building is None:
        return False
    try:
        remove_tree(partial)
        unused = try_lock(folder) if whole else None
        if unused is None:
            return False
        try:
            folder.rename(partial)
        finally:
            os.close(unused)
        remove_tree(partial)
        return True
    finally:
        lock_file.unlink(missing_ok=True)
        os.close(building)


def disk_bytes(folder: Path) -> int:
    return sum(
        os.lstat(os.path.join(parent, name)).st_blocks * 512
        for parent, folders, files in os.walk(folder)
        for name in (*folders, *files)
    )
