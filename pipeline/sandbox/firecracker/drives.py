"""Firecracker shares no folder, so each goes in as a read-only drive, made once."""

import os
from contextlib import suppress
from pathlib import Path

from pipeline.sandbox.folders import build_sealed, locked, remove_tree
from pipeline.sandbox.guest.confine import USER
from pipeline.sandbox.root import digest
from pipeline.sandbox.seals import intact
from pipeline.sandbox.tools import make_drive


def _identity(folder: Path) -> str:
    """The folder is immutable, but another may later take its path. Its own times only show its use."""
    entries = sorted(
        (entry.name, entry.inode(), entry.stat(follow_symlinks=False).st_ctime_ns)
        for entry in os.scandir(folder)
    )
    return digest(str(folder), entries)


def drive_of(folder: Path, state: Path) -> Path:
    def fill(draft: Path) -> None:
        _prune(draft.parent)
        (draft / "source").symlink_to(folder)
        make_drive(folder, draft / "drive", owner=USER)

    return build_sealed(state / "drives" / _identity(folder), fill) / "drive"


def has_damaged_drive(folder: Path, state: Path) -> bool:
    """One that is gone does no harm: a running VM has its own link to the file."""
    entry = state / "drives" / _identity(folder)
    return (entry / "drive").exists() and not intact(entry)


def prune_drives(state: Path) -> None:
    if (state / "drives").exists():
        with locked(state / "drives"):
            _prune(state / "drives")


def _prune(drives: Path) -> None:
    """A drive lasts as long as its folder. A running VM has its own link to the file."""
    for entry in drives.glob("[!.]*"):
        with suppress(OSError):
            if _identity((entry / "source").readlink()) == entry.name:
                continue
        remove_tree(entry)
