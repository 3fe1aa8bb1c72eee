"""Counts of what would otherwise leave no trace, such as a refused webhook or a model that did not answer.

Like logging, counting needs no wiring. A service adds its counts to the database every few seconds,
so no amount of traffic causes more writes than that.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pipeline.errors import FixboxError, TryLater, UsageError

NEWS_SECONDS = 60
OUTSIDE_OUTCOMES = ("answered", "unavailable", "rejected", "silent")
"""A silent request is counted again when it ends."""

TallyKey = tuple[str, str, str]
"""A topic, a subject and an outcome. All are words of our own, so there are few keys."""


class Occurrences(NamedTuple):
    times: int = 0
    last_at: float = 0

    def plus(self, other: "Occurrences") -> "Occurrences":
        return Occurrences(self.times + other.times, other.last_at or self.last_at)


class ProcessTally:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: dict[TallyKey, Occurrences] = {}
        self._news_at: dict[TallyKey, float] = {}
        self.news = threading.Event()
        """Set when something was counted that should be stored at once."""

    def count(self, topic: str, subject: str, outcome: str) -> bool:
        """Returns whether it is news, and so worth a log line. Each key is news once a minute."""
        key, now = (topic, subject, outcome), time.monotonic()
        with self._lock:
            earlier = self._counts.get(key)
            self._counts[key] = Occurrences(earlier.times + 1 if earlier else 1, time.time())
            if is_news := now - self._news_at.get(key, float("-inf")) >= NEWS_SECONDS:
                self._news_at[key] = now
                self.news.set()
        return is_news

    @contextmanager
    def taken(self) -> Iterator[dict[TallyKey, Occurrences]]:
        """What was counted since the last time. It is put back if the block fails."""
        with self._lock:
            counts, self._counts = self._counts, {}
        try:
            yield counts
        except Exception:
            with self._lock:
                for key, counted in counts.items():
                    self._counts[key] = counted.plus(self._counts.get(key, Occurrences()))
            raise


tally = ProcessTally()


@contextmanager
def asking(system: str) -> Iterator[None]:
    """Counts how one request to an outside system ends. It can decorate a function."""
    try:
        yield
    except TryLater:
        tally.count("outside", system, "unavailable")
        raise
    except UsageError:
        tally.count("outside", system, "rejected")
        raise
    except FixboxError:  # a refusal of this one request, by a system that works
        tally.count("outside", system, "answered")
        raise
    tally.count("outside", system, "answered")
