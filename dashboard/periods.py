"""The whole days, in UTC, that a page's figures cover."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from dashboard.visit import Problem, Visit
from pipeline.runs.identifiers import now
from pipeline.store.summaries import DAY

LONGEST_DAYS = 731
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    name: str
    chosen: dict[str, str]
    """The query that asks for it."""

    @property
    def days(self) -> range:
        return range(day_number(self.first), day_number(self.last) + 1)

    @property
    def midnights(self) -> list[int]:
        return [day * DAY for day in self.days]

    @property
    def filters(self) -> dict[str, str]:
        """As the inbox takes it."""
        return {"from": self.first.isoformat(), "to": self.last.isoformat()}


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def date_in(visit: Visit, name: str) -> date | None:
    try:
        return date.fromisoformat(visit.query(name)) if visit.query(name) else None
    except ValueError:
        raise Problem(400, "bad_period", f"Write `{name}` as a date such as 2026-01-31.") from None


def last_days(number: int) -> Period:
    today = now().date()
    return Period(today - timedelta(number - 1), today, f"the last {number} days", {"days": str(number)})


def month_of(day: date) -> Period:
    first = day.replace(day=1)
    last = (first + timedelta(31)).replace(day=1) - timedelta(1)
    return Period(first, last, f"{first:%B %Y}", {"month": f"{first:%Y-%m}"})


def shortcuts() -> list[tuple[str, Period]]:
    this = month_of(now().date())
    months = (this, month_of(this.first - timedelta(1)))
    return [*((f"{n} days", last_days(n)) for n in (7, 30, 90)), *((f"{m.first:%b}", m) for m in months)]


def asked_period(visit: Visit, default: Period) -> Period:
    first, last = date_in(visit, "from"), date_in(visit, "to")
    if first or last:
        last = last or now().date()
        first = first or last.replace(day=1)
        if first > last:
            raise Problem(400, "bad_period", "It ends before it starts; swap the two dates.")
        if (last - first).days >= LONGEST_DAYS:
            raise Problem(400, "bad_period", "It is longer than two years; choose a shorter one.")
        chosen = {"from": first.isoformat(), "to": last.isoformat()}
        return Period(first, last, f"{first:%b %-d, %Y} to {last:%b %-d, %Y}", chosen)
    if month := visit.query("month"):
        if not (found := re.fullmatch(r"(2[0-9]{3})-(0?[1-9]|1[0-2])", month)):
            raise Problem(400, "bad_period", "Write `month` as in 2026-01.")
        return month_of(date(int(found[1]), int(found[2]), 1))
    if not visit.query("days"):
        return default
    if not 0 < (number := visit.number("days")) <= LONGEST_DAYS:
        raise Problem(400, "bad_address", "days")
    return last_days(number)
