"""What the models cost in a period, by repository and model, against each repository's daily budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.responses import Response

from dashboard.overview import grouped, round_count
from dashboard.periods import Period, asked_period, month_of, shortcuts
from dashboard.policies import policy_of
from dashboard.visit import Visit
from pipeline.config.policy import Budgets
from pipeline.runs.identifiers import now
from pipeline.store.statistics import Bill, Spent, bill, spend_by_day
from pipeline.store.summaries import key_of


@dataclass(frozen=True)
class RepositorySpend:
    """One repository's spend. A budget is for a day, so the dearest day says how near it came."""

    name: str
    total: Bill
    by_model: list[tuple[str, Bill]]
    budgets: Budgets
    budget_usd: float
    """For the whole period."""
    nearest: float
    """The largest share of a day's budget that was used. Tokens stand in where there is no price."""
    days_spent: int


def account(name: str, rows: Sequence[Spent], budgets: Budgets, period: Period) -> RepositorySpend:
    days = map(bill, grouped(rows, lambda row: row.day).values())
    shares = [max(day.cost_usd / budgets.day_usd, day.unpriced_tokens / budgets.day_tokens) for day in days]
    return RepositorySpend(
        name,
        bill(rows),
        _by_model(rows),
        budgets,
        budgets.day_usd * len(period.days),
        max(shares, default=0),
        sum(share >= 1 for share in shares),
    )


def _by_model(rows: Sequence[Spent]) -> list[tuple[str, Bill]]:
    bills = [(model, bill(own)) for model, own in grouped(rows, lambda row: row.model).items()]
    return sorted((pair for pair in bills if pair[1].tokens), key=lambda pair: -pair[1].cost_usd)


def page(visit: Visit) -> Response:
    period, store = asked_period(visit, month_of(now().date())), visit.services.store
    rows, checks = spend_by_day(store.database, visit.audiences, period.days), store.checks.all()
    accounts = []
    for name, own in sorted(grouped(rows, lambda row: visit.audiences[row.audience][0]).items()):
        policy = policy_of(visit.services.settings, name, checks.get(key_of(own[0].audience))).policy
        accounts.append(account(name, own, policy.budgets, period))
    by_day = grouped(rows, lambda row: row.day)
    daily = [bill(by_day.get(day, ())).cost_usd for day in period.days]
    return visit.page(
        "spend.html",
        period=period,
        shortcuts=shortcuts(),
        total=bill(rows),
        models=_by_model(rows),
        accounts=sorted(accounts, key=lambda each: (-each.total.cost_usd, -each.total.tokens)),
        daily=daily,
        top=round_count(max(daily)),
        kept_days=visit.services.settings.retention.days,
        outlasts_retention=(now().date() - period.first).days > visit.services.settings.retention.days,
    )
