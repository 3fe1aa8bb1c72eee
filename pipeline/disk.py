"""How much room the state disk has, and whether a failure came from its having none."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import DiskFull, Interrupted

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
FULL = "The disk that holds FIXBOX_HOME is full."
_RESERVE = "reserve"
_SQLITE_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
"""The second is how SQLite reports a quota."""


def needed_bytes(total: int) -> int:
    return min(256 << 20, total // 20)


@dataclass(frozen=True)
class Space:
    free: int
    total: int
    free_files: int
    total_files: int

    @property
    def is_short(self) -> bool:
        return self.free < needed_bytes(self.total) or self.free_files < min(1000, self.total_files // 20)


def space_at(path: Path) -> Space:
    state = os.statvfs(next(place for place in (path, *path.absolute().parents) if place.exists()))
    return Space(
        state.f_bavail * state.f_frsize, state.f_blocks * state.f_frsize, state.f_favail, state.f_files
    )


def has_room(home: Path) -> bool:
    """If so, a little is set aside, so that the database can still say why runs wait once it is full."""
    if (space := space_at(home)).is_short:
        return False
    size = max(min(2 << 20, needed_bytes(space.total) // 4), 1)
    try:
        with (home / _RESERVE).open("ab") as file:
            if file.tell() != size:
                # Only asking shows a quota. We ask for more than giving the reserve up has freed.
                os.posix_fallocate(file.fileno(), 0, 4 * size)
                file.truncate(size)
    except OSError as error:
        if error.errno in NO_ROOM:
            release_reserve(home)
            return False
    return True


def release_reserve(home: Path) -> None:
    with suppress(OSError):
        (home / _RESERVE).unlink()


def ran_out(error: BaseException, folder: Path) -> bool:
    """Not every tool names a full disk, so any failure beside one is put down to it."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, DiskFull) or (isinstance(cause, OSError) and cause.errno in NO_ROOM):
            return True
        if getattr(cause, "sqlite_errorname", None) in _SQLITE_NO_ROOM:
            return True
        cause = cause.__cause__ or cause.__context__
    return space_at(folder).is_short


@contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    """Goes inside whatever clears up after a failure, which would free the space and hide the cause."""
    try:
        yield
    except (DiskFull, Interrupted):
        raise
    except Exception as error:
        if ran_out(error, folder):
            raise DiskFull(FULL) from error
        raise
