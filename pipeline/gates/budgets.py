"""The budgets that runs share: a repository's and the installation's, for a UTC day and a calendar month."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from pipeline.config.policy import Budgets
from pipeline.runs.evidence import Usage
from pipeline.store.spending import Outlay, Totals

Span = Literal["day", "month"]
Unit = Literal["usd", "tokens"]


@dataclass(frozen=True)
class BudgetUse:
    repository: str | None
    """None for the installation's."""
    period: Span
    unit: Unit
    spent: Outlay
    limit: float
    warn_at: float

    @property
    def scope(self) -> str:
        return "repository" if self.repository else "installation"

    @property
    def setting(self) -> str:
        return f"budgets.{'' if self.repository else 'installation_'}{self.period}_{self.unit}"

    @property
    def used(self) -> float:
        return self.spent.usd if self.unit == "usd" else self.spent.unpriced_tokens

    @property
    def share(self) -> float:
        return self.used / self.limit

    @property
    def level(self) -> Literal["warning", "spent"] | None:
        return "spent" if self.share >= 1 else "warning" if self.share >= self.warn_at else None

    def __str__(self) -> str:
        amounts = (
            f"${self.used:,.2f} of its ${self.limit:,.2f}"
            if self.unit == "usd"
            else f"{self.used:,} of its {self.limit:,} tokens"
        )
        stops = "have stopped" if self.level == "spent" else "stop at the limit"
        return (
            f"{self.repository or 'The installation'} has used {amounts} for the {self.period}; "
            f"model calls {stops} until the {self.period} ends (UTC) or {self.setting} is raised."
        )


def uses_of(repository: str | None, totals: Totals, budgets: Budgets) -> Iterator[BudgetUse]:
    """Those that are set."""
    prefix = "" if repository else "installation_"
    periods: dict[Span, Outlay] = {"month": totals.month, "day": totals.day}
    units: tuple[Unit, ...] = ("usd", "tokens")
    for period, spent in periods.items():
        for unit in units:
            if limit := getattr(budgets, f"{prefix}{period}_{unit}"):
                yield BudgetUse(repository, period, unit, spent, limit, budgets.warn_at)


def why_over_budget(uses: Iterable[BudgetUse], run: Usage) -> str | None:
    """For whoever asked for the run, who may be a stranger to the installation's figures."""
    has_replied = bool(run.input_tokens or run.output_tokens)
    for use in uses:
        # Tokens stand in for an unknown price. Before its first reply, a run is taken to be like the rest.
        is_priced = run.cost_usd is not None if has_replied else use.spent.usd > 0
        if use.level != "spent" or (use.unit == "tokens" and is_priced):
            continue
        when = "today" if use.period == "day" else "this month"
        if use.repository is None:
            what = f"This installation has spent {when}'s budget"
        elif use.unit == "usd":
            what = f"The repository has spent {when}'s ${use.limit:g}"
        else:
            what = f"The repository has used its {use.limit:,} tokens for {when}"
        return f"{what}; raise {use.setting} to allow more."
    return None
