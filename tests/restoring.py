"""Backing a running service up, and putting the copy back by hand, which tells Fixbox nothing."""

import shutil
import sqlite3
import time
from contextlib import closing

from sqlalchemy import update

from pipeline.store.tables import jobs
from tests.world import wait_for


def back_up(world, name="backup.db"):
    path = world.folder / name
    with closing(sqlite3.connect(world.home / "fixbox.db")) as live, closing(sqlite3.connect(path)) as copy:
        live.backup(copy)
    return path


def restore(world, backup, *cursors):
    """Returns once each of these cursors has been polled from, and all that came of it rests."""
    world.stop()
    world.store.database.engine.dispose()
    for each in world.home.glob("fixbox.db*"):
        each.unlink()
    shutil.copy(backup, world.home / "fixbox.db")
    with world.store.database.write() as connection:  # as if the leases' time had passed
        connection.execute(
            update(jobs).where(jobs.c.lease_until.is_not(None)).values(lease_until=0, due_at=0)
        )
    began = time.time()
    world.start()
    wait_for(lambda: all(world.store.facts.get("cursor", name)["last"] > began for name in cursors))
    world.settle()


def seen_on_github(world):
    """All that a restore must leave as it is."""
    return {
        (repository.full_name, number): (
            subject.state,
            subject.body,
            getattr(subject, "head", None),
            [each.body for each in (*subject.comments, *getattr(subject, "inline_comments", ()))],
        )
        for repository in world.hub.repositories
        for number, subject in repository.subjects.items()
    }
