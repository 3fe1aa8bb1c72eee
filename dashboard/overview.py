"""The overview: how runs have turned out and why, what is in the queue, and who does the work."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from starlette.responses import Response

from dashboard import deliveries
from dashboard.access import is_administrator
from dashboard.periods import asked_period, last_days, shortcuts
from dashboard.visit import Visit
from pipeline.phases.budgets import budget_uses
from pipeline.runs.states import UNFINISHED, WORKING
from pipeline.store.facts import WORKER_SILENT_SECONDS
from pipeline.store.jobs import Job
from pipeline.store.listing import Selection, count_by_state, list_runs
from pipeline.store.statistics import counts_by_day, tally
from pipeline.store.summaries import DAY

QUEUE_SHOWN = 15
_ROUND_SECONDS = (2, 10, 20, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 14_400, 43_200, DAY)

Row = TypeVar("Row")
Key = TypeVar("Key")


def page(visit: Visit) -> Response:
    period, store = asked_period(visit, last_days(30)), visit.services.store
    counted = counts_by_day(store.database, visit.audiences, period.days)
    by_day = grouped(counted, lambda row: row.day)
    daily = [tally(by_day.get(day, ())) for day in period.days]
    waits = [each.median_wait for each in daily]
    repositories = [
        (name, tally(rows))
        for name, rows in sorted(grouped(counted, lambda row: visit.audiences[row.audience][0]).items())
    ]
    overall = tally(counted)
    return visit.page(
        "overview.html",
        period=period,
        shortcuts=shortcuts(),
        dates=period.midnights,
        overall=overall,
        daily=daily,
        waits=waits,
        most_runs=round_count(max(each.concluded for each in daily)),
        longest_wait=_round_seconds(max(wait or 0 for wait in waits)),
        repositories=sorted(repositories, key=lambda row: -row[1].runs),
        worst={
            cause: (+Counter({name: each.causes[cause] for name, each in repositories})).most_common(3)
            for cause in overall.causes
        },
        deliveries=deliveries.turned_down(visit),
        any_delivery=bool(store.deliveries.recent(1, deliveries.sight_of(visit))),
        **_queue(visit),
        **_limits(visit),
    )


def _limits(visit: Visit) -> dict[str, Any]:
    """The installation's figures cover every repository, so only administrators see them."""
    settings, store = visit.services.settings, visit.services.store
    whole = is_administrator(visit.services, visit.viewer)
    readable = {name.lower() for name in visit.viewer.repositories or ()}
    # A repository's spending includes that on secured tickets, which only its writers may know of.
    writable = {
        name for name, id in (visit.viewer.repositories or {}).items() if visit.viewer.writes_to(str(id))
    }
    return {
        "budgets": [
            use
            for use in budget_uses(settings, store)
            if (whole or use.repository in writable) and (use.level or use.repository is None)
        ],
        "paused_repositories": [
            name for name in store.facts.paused_repositories() if whole or name.lower() in readable
        ],
    }


def _queue(visit: Visit) -> dict[str, Any]:
    store = visit.services.store
    held = store.jobs.held()
    working = list_runs(store.database, Selection(list(visit.audiences), WORKING), QUEUE_SHOWN, newer=True)
    counts = count_by_state(store.database, Selection(list(visit.audiences), UNFINISHED))
    whole = is_administrator(visit.services, visit.viewer)
    return {
        "queue": [(run, change, held.get(Job("work", change.id))) for run, change in working],
        "in_state": Counter(counts),
        "backlog": Counter(store.jobs.backlog()) if whole else None,
        "in_hand": Counter(held.values()) if whole else None,
        "workers": store.facts.workers(),
        "silent_before": time.time() - WORKER_SILENT_SECONDS,
    }


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups: dict[Key, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def round_count(most: float) -> int:
    """The top of an axis whose middle is a whole number too."""
    scale: int = 10 ** int(math.log10(max(most, 1)))
    return next(top for step in (1, 2, 3, 4, 6, 8, 10) if (top := step * scale) >= most and top % 2 == 0)


def _round_seconds(most: float) -> int:
    return next((top for top in _ROUND_SECONDS if top >= most), 2 * DAY * math.ceil(most / DAY / 2))
