"""What a worker does for its home, done by the commands that fill it, for someone who runs no service."""

import gc
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from cli.terminal import err, text
from pipeline.config.loading import home_folder, load_settings
from pipeline.config.settings import Settings
from pipeline.disk import FULL, space_at
from pipeline.environment.cache import FOLDERS
from pipeline.errors import CacheDamaged, DiskFull, FixboxError
from pipeline.git.remote_copy import MirrorRepaired
from pipeline.jobs.retrying import ATTENDED_TRIES
from pipeline.jobs.room import LOOK_SECONDS, WAITING, found_room, minding_the_disk

if TYPE_CHECKING:
    from pipeline.services import Services

T = TypeVar("T")

PATIENCE_SECONDS = 15 * 60
"""For space. Nobody may be watching, as in CI."""
_STAMP = "tidied"
_HOUR = 3600


@contextmanager
def keeping_house() -> Iterator[None]:
    """Around a command. Unless something is due, it costs a few looks at the home folder."""
    if space_at(home_folder()).is_short:
        wait_for_room(load_settings())
    try:
        yield
    except SystemExit as ending:
        if ending.code not in (2, 130):  # whoever mistyped, or pressed Ctrl-C, is waiting
            ending.__context__ = None  # its traceback holds the cache entries that the command used
            with suppress(FixboxError, OSError):  # the command's own result stands
                _tidy_if_due()
        raise


def wait_for_room(settings: Settings, pause: Callable[[float], object] = time.sleep) -> None:
    """`pause` ends the wait by returning something true."""
    if found_room(settings):
        return
    err().print(text(f"{WAITING} Free some space for {settings.home}, or press Ctrl-C.", "yellow"))
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not pause(LOOK_SECONDS) and not found_room(settings):
        if time.monotonic() > deadline:
            raise FixboxError(f"{FULL} Free some space for {settings.home}, then try again.")


def patiently(settings: Settings, work: Callable[[], T]) -> T:
    """For work that is no run: does it again after a full disk or a damaged cache."""
    tries = count(1)
    while True:
        try:
            with minding_the_disk(settings):
                return work()
        except (DiskFull, CacheDamaged, MirrorRepaired) as trouble:
            if trouble.counts and next(tries) == ATTENDED_TRIES:
                raise
        wait_for_room(settings)


def _tidy_if_due() -> None:
    """Hourly, and when a cache has gained an entry or the limits have changed."""
    home = home_folder()
    if not (home / FOLDERS[0]).exists():
        return
    settings, stamp = load_settings(), home / _STAMP
    limits = json.dumps([settings.retention.model_dump(), settings.gateway.cache_mb]).encode()
    tidied_at = _changed_at(stamp)
    recent = 0 <= time.time() - tidied_at < _HOUR * min(settings.retention.days, 1)
    grown = any(_changed_at(home / name) > tidied_at for name in (*FOLDERS, "demo"))
    if recent and not grown and stamp.read_bytes() == limits:
        return
    from pipeline.jobs.housekeeping import tidy_home
    from pipeline.wiring import wire

    gc.collect()
    if settings.database_url or (home / "fixbox.db").exists():
        _forget_the_old(wire(settings))
    tidy_home(settings)
    stamp.write_bytes(limits)


def _forget_the_old(services: "Services") -> None:
    from cli.kept_branches import prune_branches
    from cli.samples import prune_samples
    from pipeline.jobs.timer import forget_the_old, longest_retention

    prune_samples(services)
    prune_branches(services)
    forget_the_old(services.store, longest_retention(services))


def _changed_at(path: Path) -> float:
    try:
        return os.stat(path).st_mtime
    except FileNotFoundError:
        return 0
