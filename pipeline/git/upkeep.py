"""Keeping mirrors small. All that one holds can be fetched again, or made again from the database."""

import logging
import os
import shutil
import time
from pathlib import Path

from pipeline.errors import FixboxError, TryLater
from pipeline.git.command import GitFailed, run_git
from pipeline.git.folder import MirrorFolder
from pipeline.git.remote_copy import BRANCH_PREFIX

log = logging.getLogger(__name__)

GRACE_SECONDS = 3600
"""What was fetched or made this recently is kept. A longer step that loses an object starts again."""
INTERVAL_SECONDS = 24 * 3600


def tidy_mirrors(home: Path, unused_since: float) -> None:
    """Removes the mirrors unused since then. The others keep only the history of the branches worked from."""
    for path in home.glob("mirrors/*.git"):
        try:
            _tidy(MirrorFolder(path), unused_since)
        except (FixboxError, OSError) as error:
            log.info("The mirror %s was not tidied: %s", path.name, error)


def _tidy(folder: MirrorFolder, unused_since: float) -> None:
    used, note = folder.path.stat(), folder.path / "tidied"
    if used.st_mtime < unused_since:
        shutil.rmtree(folder.path)
        return
    tidied = note.stat().st_mtime if note.exists() else 0
    if abs(time.time() - tidied) < INTERVAL_SECONDS or used.st_mtime < tidied - GRACE_SECONDS:
        return
    recent = time.time() - GRACE_SECONDS
    if not any(file.stat().st_mtime < recent for file in folder.path.glob("objects/*/*")):
        return
    try:
        with folder.writing(_do_not_wait):
            _collect(folder, recent, unused_since)
            note.touch()
    finally:
        os.utime(folder.path, ns=(used.st_atime_ns, used.st_mtime_ns))  # tidying is not use


def _collect(folder: MirrorFolder, recent: float, unused_since: float) -> None:
    if folder.is_partial:  # git cannot repack a history with holes, and its source is on this machine
        folder.empty(folder.object_format)
        return
    folder.next_generation()
    wanted_at = {ref: ref.stat().st_mtime for ref in folder.path.glob("refs/fetched/*")}
    branches = {
        ref for ref, at in wanted_at.items() if ref.name.startswith(BRANCH_PREFIX) and at > unused_since
    }
    # With no ref at all, the next run would download the whole history.
    kept = branches or set(sorted(wanted_at, key=wanted_at.__getitem__)[-1:])
    for ref, at in wanted_at.items():
        if at < recent and ref not in kept:
            ref.unlink()
    expiry = f"@{int(recent)} +0000"
    try:
        repack = ["repack", "-d", "--cruft", f"--cruft-expiration={expiry}", "--no-write-bitmap-index", "-nq"]
        run_git(folder.path, repack)
        run_git(folder.path, ["prune", f"--expire={expiry}"])
    except GitFailed:
        if not folder.is_damaged():
            raise
        folder.empty(folder.object_format)


def _do_not_wait() -> None:
    raise TryLater("It is being written.")
