"""Package files by content, shared by every run on this machine and bounded in size."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from pipeline.environment.gateway.digests import STRONG, WEAK, Claim, check
from pipeline.environment.gateway.replies import DownloadRefused
from pipeline.sandbox.folders import make_folder, remove_tree


class ContentCache:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._lock = Lock()
        self._size: int | None = None

    def open(self, claims: Sequence[Claim]) -> BinaryIO | None:
        """A file that meets every claim. It is hashed again, so a damaged entry is only a miss."""
        strong = (claim for claim in claims if claim.algorithm not in WEAK)
        for name in (f"{claim.algorithm}-{digest}" for claim in strong for digest in claim.digests):
            try:
                file = (self._folder / name).open("rb")
            except OSError:
                continue
            try:
                check(file, claims)
            except (DownloadRefused, OSError):
                file.close()
                continue
            os.utime(file.fileno())
            return file
        return None

    def keep(self, path: Path, digests: dict[str, str]) -> None:
        """Files known only by a weak hash are left out: a collision could poison another repository."""
        algorithm = next((name for name in (*STRONG, *digests) if name in digests and name not in WEAK), None)
        size = path.stat().st_size
        if algorithm is None or size > self._max_bytes:
            return
        make_folder(self._folder)
        if (kept := self._folder / f"{algorithm}-{digests[algorithm]}").is_dir():
            remove_tree(kept)
        path.replace(kept)
        with self._lock:
            if self._size is not None and self._size + size <= self._max_bytes:
                self._size += size
                return
        self.trim()

    def trim(self) -> int:
        """Drops the least recently used files, and returns the bytes left. Other workers add files too."""
        with self._lock:
            entries = []
            for path in self._folder.glob("*"):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    entries.append((status.st_mtime_ns, status.st_size, path))
            self._size = sum(size for _, size, _ in entries)
            if self._size <= self._max_bytes:
                return self._size
            for _, size, path in sorted(entries):
                remove_tree(path)
                self._size -= size
                # Some room is left, so that a full cache is not recounted for every file.
                if self._size <= self._max_bytes * 0.9:
                    break
            return self._size
