"""Locks on files and folders that hold across threads and processes, and die with their holder."""

import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def try_lock(path: Path, *, shared: bool = False, create: bool = False) -> int | None:
    """A descriptor that holds the lock until closed, or None if `path` is taken or gone."""
    try:
        descriptor = os.open(path, os.O_RDONLY | (os.O_CREAT if create else 0), 0o600)
    except FileNotFoundError:
        if create:
            raise
        return None
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        # The last holder may have removed the path after we opened it.
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            return descriptor
    except (BlockingIOError, FileNotFoundError):
        pass
    os.close(descriptor)
    return None


@contextmanager
def locked(file: Path, check: Callable[[], None] | None = None) -> Iterator[None]:
    """Waits for a lock file, which exists only while held. `check` may raise to stop waiting."""
    if file.is_dir():
        shutil.rmtree(file, ignore_errors=True)
    while (descriptor := try_lock(file, create=True)) is None:
        if check:
            check()
        time.sleep(0.02)
    try:
        yield
    finally:
        file.unlink(missing_ok=True)
        os.close(descriptor)
