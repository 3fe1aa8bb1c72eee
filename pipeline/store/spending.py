"""What the budgets count: each run's spending by the day on which it happened. It outlasts the run."""

import time
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, delete, func, select

from pipeline.runs.evidence import Usage
from pipeline.store.database import Database
from pipeline.store.summaries import DAY
from pipeline.store.tables import spending

_KEPT_DAYS = 62
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Outlay:
    usd: float = 0
    unpriced_tokens: int = 0

    def __add__(self, other: "Outlay") -> "Outlay":
        return Outlay(self.usd + other.usd, self.unpriced_tokens + other.unpriced_tokens)


@dataclass(frozen=True)
class Totals:
    day: Outlay = Outlay()
    month: Outlay = Outlay()

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.day + other.day, self.month + other.month)


def outlay_between(before: Usage, after: Usage) -> Outlay:
    """Usage is saved after every reply, so a step that raised no known cost had no price."""
    usd = (after.cost_usd or after.priced_usd) - (before.cost_usd or before.priced_usd)
    tokens = after.input_tokens + after.output_tokens - before.input_tokens - before.output_tokens
    return Outlay(max(usd, 0), max(tokens, 0) if after.cost_usd is None and usd <= 0 else 0)


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, connection: Connection, run: str, repository: str, outlay: Outlay) -> None:
        today = int(time.time() // DAY)
        row = self._database.insert(spending).values(
            day=today, run=run, repository=repository, **vars(outlay)
        )
        sums = {name: spending.c[name] + amount for name, amount in vars(outlay).items()}
        connection.execute(row.on_conflict_do_update(index_elements=["day", "run"], set_=sums))

    def totals(self, today: date) -> dict[str, Totals]:
        """By repository, for those that have spent anything this month."""
        row, day = spending.c, (today - _EPOCH).days
        usd, tokens, is_today = func.sum(row.usd), func.sum(row.unpriced_tokens), row.day >= day
        query = select(row.repository, usd.filter(is_today), tokens.filter(is_today), usd, tokens)
        query = query.where(row.day > day - today.day).group_by(row.repository)
        with self._database.read() as connection:
            return {
                name: Totals(Outlay(day_usd or 0, int(day_tokens or 0)), Outlay(usd, int(tokens)))
                for name, day_usd, day_tokens, usd, tokens in connection.execute(query)
            }


def forget_past_months(connection: Connection) -> None:
    connection.execute(delete(spending).where(spending.c.day < int(time.time() // DAY) - _KEPT_DAYS))
