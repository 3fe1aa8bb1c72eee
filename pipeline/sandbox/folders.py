"""Host folders that several threads and processes share."""

import fcntl
import logging
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pipeline.disk import naming_a_full_disk
from pipeline.sandbox.seals import intact, seal

log = logging.getLogger(__name__)


@contextmanager
def locked(folder: Path, kind: int = fcntl.LOCK_EX) -> Iterator[None]:
    make_folder(folder)
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(fd, kind)
        yield
    finally:
        os.close(fd)


def build_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """`folder` appears whole or not at all, and only one caller does the work."""
    if not folder.exists():
        with locked(folder.parent):
            if not folder.exists():
                draft = folder.with_name(".draft")
                remove_tree(draft)
                draft.mkdir()
                try:
                    fill(draft)
                    draft.rename(folder)
                finally:
                    remove_tree(draft)
    return folder


def build_sealed(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Like `build_once`, and builds it again if it has been damaged. Its time tells when it was last used."""

    def fill_and_seal(draft: Path) -> None:
        with naming_a_full_disk(draft):
            fill(draft)
            seal(draft)

    if not intact(folder):
        with locked(folder.parent):
            if os.path.lexists(folder) and not intact(folder):
                log.info("%s is not as it was built, so it is built again.", folder)
                remove_tree(folder)
        build_once(folder, fill_and_seal)
    os.utime(folder)
    return folder


def make_folder(folder: Path) -> None:
    """For a folder of ours, in whose place damage may have left a file."""
    if folder.is_file():
        folder.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)


def remove_tree(folder: Path) -> None:
    if folder.is_symlink() or folder.is_file():
        folder.unlink(missing_ok=True)
        return
    shutil.rmtree(folder, ignore_errors=True)
    # Some tools, Go among them, leave read-only folders.
    for parent, folders, _ in os.walk(folder):
        for path in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def open_to_all(folder: Path) -> None:
    """Whatever the worker's umask: guests read these under another uid, and the parent stays private."""
    for parent, _, names in os.walk(folder):
        os.chmod(parent, 0o755)
        for path in (os.path.join(parent, name) for name in names):
            if stat.S_ISREG(mode := os.lstat(path).st_mode):
                os.chmod(path, 0o755 if mode & 0o100 else 0o644)


def hand_over(folder: Path, uid: int) -> None:
    """Gives a lower folder to the sandbox's uid, since an overlay lets only the owner edit a file.

    The top goes last and so marks the job as done. The guest still gets only a read-only mount.
    """
    if folder.stat().st_uid == uid:
        return
    for _, folders, files, fd in os.fwalk(folder):
        for name in folders + files:
            with suppress(FileNotFoundError):
                os.chown(name, uid, uid, dir_fd=fd, follow_symlinks=False)
    os.chown(folder, uid, uid)
