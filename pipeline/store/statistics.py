"""What came of the runs, and what they cost, by audience and day."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Text, cast, func, select

from pipeline.runs.evidence import Verdict
from pipeline.runs.states import State
from pipeline.store.database import Database
from pipeline.store.tables import summaries


class Counted(NamedTuple):
    """One audience's runs of one day."""

    audience: str
    day: int
    runs: int
    concluded: int
    proven: int
    passing: int
    offered: int
    merged: int
    cost_usd: float
    tokens: int
    unpriced_tokens: int
    waits: str | None
    causes: str | None


class Spent(NamedTuple):
    """What one audience's runs of one day spent on one model."""

    audience: str
    day: int
    model: str
    runs: int
    cost_usd: float
    tokens: int
    unpriced_tokens: int


@dataclass
class Bill:
    runs: int = 0
    cost_usd: float = 0
    tokens: int = 0
    unpriced_tokens: int = 0


@dataclass
class Tally(Bill):
    concluded: int = 0
    """Runs whose fixer is done with a patch, whatever came of it."""
    proven: int = 0
    passing: int = 0
    offered: int = 0
    """Changes put up for review. Each counts once, by its last published run."""
    merged: int = 0
    median_wait: float | None = None
    """Seconds from a request to its push."""
    causes: Counter[str] = field(default_factory=Counter)

    @property
    def proven_rate(self) -> float | None:
        return self.proven / self.concluded if self.concluded else None

    @property
    def merged_rate(self) -> float | None:
        return self.merged / self.offered if self.offered else None


def tally(rows: Collection[Counted]) -> Tally:
    if not rows:
        return Tally()
    _, _, *counts, waits, causes = zip(*rows, strict=True)
    times = [*map(int, " ".join(filter(None, waits)).split())]
    sums = dict(zip(Counted._fields[2:], map(sum, counts), strict=False))
    named = Counter(" ".join(filter(None, causes)).split())
    return Tally(**sums, median_wait=median(times) / 1000 if times else None, causes=named)


def bill(rows: Iterable[Spent]) -> Bill:
    runs, cost_usd, tokens, unpriced_tokens = 0, 0.0, 0, 0
    for row in rows:
        runs, cost_usd = runs + row.runs, cost_usd + row.cost_usd
        tokens, unpriced_tokens = tokens + row.tokens, unpriced_tokens + row.unpriced_tokens
    return Bill(runs, cost_usd, tokens, unpriced_tokens)


def counts_by_day(database: Database, audiences: Collection[str], days: range) -> list[Counted]:
    row = summaries.c
    query = select(
        row.audience,
        row.day,
        func.count(),
        func.count().filter(row.concluded),
        func.count().filter(row.concluded, row.verdict == Verdict.PROVEN.value),
        func.count().filter(row.verdict == Verdict.PASSING.value, row.concluded),
        func.count(row.wait_ms).filter(row.state != State.SUPERSEDED.value),
        func.count(row.wait_ms).filter(row.state == State.MERGED.value),
        *_spending(),
        # A median needs every value, and one text for each group is far cheaper to fetch than its rows.
        func.aggregate_strings(cast(row.wait_ms, Text), " "),
        func.aggregate_strings(row.cause, " "),
    )
    query = query.where(*_within(audiences, days)).group_by(row.audience, row.day)
    with database.read() as connection:
        return [*map(Counted._make, connection.execute(query).all())]


def spend_by_day(database: Database, audiences: Collection[str], days: range) -> list[Spent]:
    row = summaries.c
    groups = (row.audience, row.day, row.model)
    query = select(*groups, func.count(), *_spending())
    query = query.where(*_within(audiences, days)).group_by(*groups)
    with database.read() as connection:
        return [*map(Spent._make, connection.execute(query).all())]


def _spending() -> list[ColumnElement[Any]]:
    row = summaries.c
    return [
        func.sum(func.coalesce(row.cost_usd, row.priced_usd)),
        cast(func.sum(row.tokens), row.tokens.type),
        cast(func.coalesce(func.sum(row.tokens).filter(row.cost_usd.is_(None)), 0), row.tokens.type),
    ]


def _within(audiences: Collection[str], days: range) -> list[ColumnElement[bool]]:
    return [summaries.c.audience.in_(audiences), summaries.c.day.between(days[0], days[-1])]
