"""A state disk that is full for a moment."""

import errno
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pipeline.config.settings import Settings
from pipeline.disk import Space, has_room, ran_out
from pipeline.environment.cache import FolderCache
from pipeline.errors import DiskFull, FixboxError
from pipeline.jobs.room import found_room, minding_the_disk
from tests.small_disk import fill, free_up, on_small_disks

MB = 2**20


@pytest.mark.parametrize("story", ["a_service", pytest.param("a_command", marks=pytest.mark.full)])
def test_a_run_says_why_it_waits_and_goes_on(tmp_path, story):
    on_small_disks([tmp_path / "home"], 64, f"tests.jobs.full_disk_stories:{story}", folder=tmp_path)


def test_space_is_freed_and_nothing_half_written_is_kept(tmp_path):
    on_small_disks([tmp_path], 40, "tests.jobs.test_disk:pruning", home=tmp_path)


def pruning(home):
    settings, cache = Settings(home=(home := Path(home))), FolderCache(Path(home, "layers"))

    def add(key, size):
        return cache.ensure(key, lambda entry: (entry / "data").write_bytes(bytes(size)), lambda: None)

    def kept():
        return sorted(path.name for path in cache.root.iterdir())

    in_use = add("held", 2 * MB)
    for age, key in enumerate(("old", "older", "new")):
        os.utime(add(key, 6 * MB).folder, (0, 1000 if key == "new" else 100 - age))
    assert has_room(home)
    fill(home)
    assert not has_room(home)
    assert found_room(settings) and kept() == ["held", "new"]

    # What does not fit uses up tries, whether or not pruning finds room afterwards.
    with pytest.raises(DiskFull, match="make it larger") as too_large, minding_the_disk(settings):
        add("large", 30 * MB)
    assert too_large.value.counts and kept() == ["held"]

    with pytest.raises(DiskFull, match="make it larger") as too_large, minding_the_disk(settings):
        fill(home)
        add("late", MB)
    assert too_large.value.counts and not has_room(home)

    with pytest.raises(DiskFull, match="once there is room") as waiting, minding_the_disk(settings):
        raise FixboxError("A tool failed, and did not say why.")
    assert not waiting.value.counts
    free_up(home)
    in_use.require_intact()


@pytest.mark.parametrize(
    ("space", "short"),
    [
        (Space(255 * MB, 2**40, 10**6, 10**6), True),
        (Space(256 * MB, 2**40, 10**6, 10**6), False),
        (Space(5 * MB, 100 * MB, 10**6, 10**6), False),
        (Space(2**39, 2**40, 10, 10**6), True),
        (Space(0, 0, 0, 0), False),
    ],
)
def test_what_counts_as_short(space, short):
    assert space.is_short is short


def test_only_our_own_disk_is_blamed(tmp_path):
    wrapped = FixboxError("Something failed.")
    wrapped.__context__ = OSError(errno.EDQUOT, "Disk quota exceeded")
    assert ran_out(wrapped, tmp_path)
    with closing(sqlite3.connect(":memory:")) as database, pytest.raises(sqlite3.Error) as full:
        database.executescript("PRAGMA max_page_count=1; CREATE TABLE runs (id)")
    assert ran_out(full.value, tmp_path)
    assert not ran_out(FixboxError("Setup said: No space left on device"), tmp_path)
