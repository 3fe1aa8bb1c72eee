"""How far each poll of an outside system has got."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from pipeline.store.facts import Facts

_TOPIC = "cursor"


def start_cursor(facts: Facts, name: str) -> None:
    """A new cursor starts from now, since what happened before asked nothing of this installation."""
    facts.put(_TOPIC, name, dict.fromkeys(("first", "last"), time.time()), replace=False)


@contextmanager
def polling_since(facts: Facts, name: str, *, overlap: float, kept_days: float) -> Iterator[datetime]:
    """The time to look back to. The cursor moves on only if the poll succeeds.

    It never goes back past the deliveries that are kept, which are what tells a repeat from news.
    """
    start_cursor(facts, name)
    began, cursor = time.time(), facts.get(_TOPIC, name)
    if (step := cursor["last"] - began) > 0:  # the clock has stepped back, by at least this much
        cursor = {name: min(moment, began - step) for name, moment in cursor.items()}
    since = max(cursor["first"], cursor["last"] - overlap, began - kept_days * 24 * 3600)
    yield datetime.fromtimestamp(since, UTC)
    facts.put(_TOPIC, name, {**cursor, "last": began})
