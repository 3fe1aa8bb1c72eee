"""Adds this process's counts to the database, where one scrape finds those of a whole fleet."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.errors import FixboxError
from pipeline.store.database import Database
from pipeline.store.signs import add_tallies
from pipeline.telemetry.tally import tally

log = logging.getLogger(__name__)

SAVE_SECONDS = 5


@contextmanager
def saving_tallies(database: Database) -> Iterator[None]:
    done = threading.Event()

    def keep_saving() -> None:
        is_last = False
        while not is_last:
            tally.news.wait(SAVE_SECONDS)
            tally.news.clear()
            is_last = done.is_set()
            try:
                with tally.taken() as counts:
                    if counts:
                        add_tallies(database, counts)
            except FixboxError as error:  # the sweeper and the webhooks say so already
                log.debug("The counts are kept for later: %s", error)

    thread = threading.Thread(target=keep_saving, name="tallies", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        tally.news.set()
        thread.join(2)
