"""What shows that something is wrong: the tallies of every process, summed, and jobs that keep failing."""

import json
import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import func, select, update

from pipeline.store.database import Database
from pipeline.store.facts import WORKER_SILENT_SECONDS
from pipeline.store.store import Store
from pipeline.store.tables import facts, jobs
from pipeline.telemetry.tally import Occurrences, TallyKey

FAILURE_STANDS_SECONDS = 30 * 60
"""Twice the longest wait between tries. After that nothing is asking, and we no longer know."""
_SKEW_SECONDS = 120

Outcomes = dict[str, Occurrences]
_ROW = (facts.c.topic == "monitoring") & (facts.c.name == "tallies")


def add_tallies(database: Database, counts: Mapping[TallyKey, Occurrences]) -> None:
    first = database.insert(facts).values(topic="monitoring", name="tallies", data="{}")
    with database.write() as connection:
        connection.execute(first.on_conflict_do_nothing())
        sums = json.loads(connection.execute(select(facts.c.data).where(_ROW).with_for_update()).scalar_one())
        for (topic, subject, outcome), counted in counts.items():
            outcomes = sums.setdefault(topic, {}).setdefault(subject, {})
            outcomes[outcome] = Occurrences(*outcomes.get(outcome, ())).plus(counted)
        connection.execute(update(facts).where(_ROW).values(data=json.dumps(sums)))


def tallies(store: Store, topic: str) -> dict[str, Outcomes]:
    """By subject."""
    subjects = (store.facts.get("monitoring", "tallies") or {}).get(topic, {})
    future = time.time() + _SKEW_SECONDS  # from before the clock stepped back, so it is not the latest
    return {
        subject: {
            outcome: Occurrences(times, 0 if at > future else at) for outcome, (times, at) in outcomes.items()
        }
        for subject, outcomes in subjects.items()
    }


def standing_failure(outcomes: Outcomes, now: float) -> str | None:
    """How the latest request to an outside system failed, if it did, and recently."""
    latest = max(outcomes, key=lambda outcome: outcomes[outcome].last_at, default="answered")
    if latest == "answered" or now - outcomes[latest].last_at > FAILURE_STANDS_SECONDS:
        return None
    return latest


def retrying(database: Database) -> dict[str, int]:
    """Jobs whose last try failed, by kind."""
    counting = select(jobs.c.kind, func.count()).where(jobs.c.failures > 0).group_by(jobs.c.kind)
    with database.read() as connection:
        return {row[0]: row[1] for row in connection.execute(counting)}


def living_workers(store: Store) -> dict[str, dict[str, Any]]:
    """Each one's last sign of life, by its name."""
    since = time.time() - WORKER_SILENT_SECONDS
    return {name: worker for name, worker in store.facts.workers().items() if worker["seen_at"] > since}
