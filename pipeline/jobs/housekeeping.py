"""Keeps the home folder within its bounds, and frees space in it when the disk is short."""

import gc
import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.disk import needed_bytes, release_reserve, space_at
from pipeline.environment.cache import FOLDERS, FolderCache, prune
from pipeline.environment.gateway.cache import ContentCache
from pipeline.environment.toolchains.channel import INDEX
from pipeline.git.upkeep import tidy_mirrors
from pipeline.sandbox.cell import clear_abandoned
from pipeline.sandbox.firecracker.drives import prune_drives
from pipeline.sandbox.folders import remove_tree

log = logging.getLogger(__name__)

DAY = 24 * 3600
_MADE_AGAIN = (
    INDEX,
    "sandbox/probes-*",
    *(f"sandbox/{name}/*" for name in ("roots", "programs", "mount-points", "snapshots", "imports")),
)
"""Each is touched when it is used, and none is locked."""
_making_room = threading.Lock()


def tidy_home(settings: Settings) -> None:
    """Every worker has caches of its own, so every worker does this."""
    home, unused_since = settings.home, time.time() - settings.retention.days * DAY
    prune(_caches(home), settings.retention.cache_mb << 20, unused_since=unused_since)
    _downloads(home, settings.gateway.cache_mb << 20).trim()
    _remove_unused(home, unused_since)
    tidy_mirrors(home, unused_since)


def make_room(settings: Settings) -> None:
    """Halves the caches, least recently used first, until twice the least that runs need is free.

    It does so at least once, since what did not fit has been cleared away, and may have left room to spare.
    """
    home = settings.home
    with _making_room, suppress(OSError):
        release_reserve(home)
        gc.collect()  # a finished job holds its entries until its cycles are collected
        before = space_at(home).free
        _remove_unused(home, time.time() - DAY)
        for _ in _halvings(settings):
            space = space_at(home)
            if not space.is_short and space.free >= 2 * needed_bytes(space.total):
                break
        prune_drives(home / "sandbox")
        if (freed := (space_at(home).free - before) >> 20) > 0:
            log.warning("The disk that holds %s was full; pruning caches freed %d MB.", home, freed)


def _halvings(settings: Settings) -> Iterator[None]:
    home = settings.home
    entries = prune(_caches(home), settings.retention.cache_mb << 20)
    downloads = _downloads(home, settings.gateway.cache_mb << 20).trim()
    while True:
        left = prune(_caches(home), entries // 2), _downloads(home, downloads // 2).trim()
        if left == (entries, downloads):
            return
        entries, downloads = left
        yield


def _caches(home: Path) -> list[FolderCache]:
    return [FolderCache(home / name) for name in FOLDERS]


def _downloads(home: Path, max_bytes: int) -> ContentCache:
    return ContentCache(home / "gateway" / "cache", max_bytes)


def _remove_unused(home: Path, since: float) -> None:
    for pattern in ("mirrors/*.git", "cases/*.git"):
        _remove_older(home.glob(pattern), since)
    for pattern in _MADE_AGAIN:  # a sandbox may be using what was touched today, however short the retention
        _remove_older(home.glob(pattern), min(since, time.time() - DAY))
    if (cells := home / "sandbox" / "live").is_dir():
        clear_abandoned(cells)
    prune_drives(home / "sandbox")


def _remove_older(paths: Iterable[Path], since: float) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < since:
                remove_tree(path)
