"""What a job does about a full disk: it frees space, and is put back to wait for the rest."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.config.settings import Settings
from pipeline.disk import FULL, has_room, ran_out
from pipeline.errors import DiskFull, Interrupted

LOOK_SECONDS = 2.0
WAITING = f"{FULL} Fixbox has pruned its caches, and goes on once there is room."
TOO_SMALL = (
    "The disk that holds FIXBOX_HOME, or the one for temporary files, filled up during the work; "
    "free some space there, or make it larger."
)


def found_room(settings: Settings) -> bool:
    """Prunes first, if there is none."""
    if has_room(settings.home):
        return True
    _make_room(settings)
    return has_room(settings.home)


def require_room(settings: Settings) -> None:
    if not found_room(settings):
        raise DiskFull(WAITING, seconds=LOOK_SECONDS)


@contextmanager
def minding_the_disk(settings: Settings) -> Iterator[None]:
    """Turns whatever a full disk made fail into `DiskFull`.

    Work that began with room and ran out uses up a try, since it may never fit. Waiting for room does not.
    """
    began_with_room = has_room(settings.home)
    try:
        yield
    except Interrupted:
        raise
    except Exception as error:
        if not ran_out(error, settings.home):
            raise
        _make_room(settings)
        if began_with_room:
            raise DiskFull(TOO_SMALL) from error
        raise DiskFull(WAITING, seconds=LOOK_SECONDS) from error


def _make_room(settings: Settings) -> None:
    from pipeline.jobs.housekeeping import make_room

    make_room(settings)
