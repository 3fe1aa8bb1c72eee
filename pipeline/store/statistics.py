"""What came of the runs, by repository and day."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median

from sqlalchemy import Integer, cast, func, select

from pipeline.runs.change import VERIFYING
from pipeline.runs.evidence import Verdict
from pipeline.runs.states import WORKING, State
from pipeline.store.database import Database
from pipeline.store.tables import changes, runs

DAY = 86_400


@dataclass
class Tally:
    runs: int = 0
    concluded: int = 0
    """Runs whose fixer is done, whatever came of it."""
    proven: int = 0
    passing: int = 0
    offered: int = 0
    """Changes put up for review. Each counts once, by its last published run."""
    merged: int = 0
    cost_usd: float = 0
    tokens: int = 0
    unpriced_tokens: int = 0
    waits: list[float] = field(default_factory=list)
    """Seconds from each request to its push."""

    @property
    def proven_rate(self) -> float | None:
        return self.proven / self.concluded if self.concluded else None

    @property
    def merged_rate(self) -> float | None:
        return self.merged / self.offered if self.offered else None

    @property
    def median_wait(self) -> float | None:
        return median(self.waits) if self.waits else None


def total(tallies: Iterable[Tally]) -> Tally:
    result = Tally()
    sums = vars(result)
    for tally in tallies:
        for name, value in vars(tally).items():
            sums[name] += value
    return result


def daily_tallies(database: Database, since: float) -> dict[tuple[str, int], Tally]:
    """By repository, and by whole days from `since` to the run's request."""
    days = (runs.c.created_at - since) / DAY
    # SQLite's cast drops the fraction, and not every build has floor(). PostgreSQL's cast rounds.
    day = cast(days if database.is_sqlite else func.floor(days), Integer).label("day")
    concluded = runs.c.state.not_in(
        [state.value for state in (*WORKING, State.AWAITING_PLAN, State.VERIFIED)]
    )
    published = runs.c.published_at.is_not(None)
    recent = runs.c.created_at >= since
    counting = select(
        runs.c.repository,
        day,
        func.count(),
        func.count().filter(concluded),
        func.count().filter(concluded, runs.c.verdict == Verdict.PROVEN.value),
        func.count().filter(concluded, runs.c.verdict == Verdict.PASSING.value),
        func.count().filter(published, runs.c.state != State.SUPERSEDED.value),
        func.count().filter(published, runs.c.state == State.MERGED.value),
        func.coalesce(func.sum(runs.c.cost_usd), 0),
        func.sum(runs.c.tokens),
        func.coalesce(func.sum(runs.c.tokens).filter(runs.c.cost_usd.is_(None)), 0),
    )
    waits = select(runs.c.repository, day, runs.c.published_at - runs.c.created_at).where(recent, published)
    # Taken off afterwards, so that the count above is still read from one index.
    verifying = select(changes.c.id).where(changes.c.subject.startswith(VERIFYING))
    unverified = select(runs.c.repository, day).where(recent, concluded, runs.c.change.in_(verifying))
    tallies = {}
    with database.read() as connection:
        for row in connection.execute(counting.where(recent).group_by(runs.c.repository, "day")):
            tallies[row[0], row[1]] = Tally(*row[2:9], tokens=int(row[9]), unpriced_tokens=int(row[10]))
        for repository, index in connection.execute(unverified):
            if tally := tallies.get((repository, index)):
                tally.concluded -= 1
        for repository, index, seconds in connection.execute(waits):
            if tally := tallies.get((repository, index)):
                tally.waits.append(max(seconds, 0))
    return tallies
