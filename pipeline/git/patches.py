"""What git says about the difference between two trees, as data."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from pipeline.errors import FixboxError

MAX_PATCH_BYTES = 32 * 2**20

Status = Literal["added", "modified", "deleted", "renamed"]
_STATUSES: dict[str, Status] = {
    "A": "added",
    "M": "modified",
    "T": "modified",
    "D": "deleted",
    "R": "renamed",
}


class BadPatch(FixboxError):
    """A patch is malformed, too large, unsafe, or made for other code."""


@dataclass(frozen=True)
class FileChange:
    path: str
    old_path: str | None
    """Set only for a rename."""
    status: Status
    mode: str | None
    """As git writes it (100644, 100755, 120000 for a link, 160000 for a submodule); None once deleted."""
    old_mode: str | None
    added: int
    removed: int
    binary: bool = False


def parse_changes(output: bytes) -> list[FileChange]:
    """Reads `git diff-tree -z --raw --numstat`: every raw record, then every count, in the same order."""
    fields = iter(os.fsdecode(output).split("\0")[:-1])
    records = []
    changes: list[FileChange] = []
    for field in fields:
        if field.startswith(":"):
            old_mode, mode, _, _, letter = field[1:].split(" ")
            status = _STATUSES[letter[0]]
            old_path = next(fields) if status == "renamed" else None
            records.append((next(fields), old_path, status, _mode(mode), _mode(old_mode)))
            continue
        added, removed, path = field.split("\t", 2)
        if not path:  # A rename repeats both its paths.
            next(fields), next(fields)
        counts = (0, 0) if added == "-" else (int(added), int(removed))
        changes.append(FileChange(*records[len(changes)], *counts, binary=added == "-"))
    return changes


def _mode(mode: str) -> str | None:
    return None if mode == "000000" else mode


def swaps_file_and_folder(changed: Collection[str]) -> bool:
    return any(str(parent) in changed for path in changed for parent in PurePosixPath(path).parents)


def digest_of(diff: bytes) -> str:
    """Hashes a diff that has no context, leaving out what a rebase moves: positions and blob ids."""
    digest = hashlib.sha256()
    blobs = b""
    for line in diff.split(b"\n"):
        if line.startswith(b"index "):
            blobs = line
        elif line.startswith(b"@@"):
            digest.update(b"@@\n")
        elif line.startswith(b"Binary files "):
            digest.update(blobs + b"\n")
        elif not line.startswith(b"similarity index "):
            digest.update(line + b"\n")
    return digest.hexdigest()
