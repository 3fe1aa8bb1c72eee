"""How much of each shared budget is used, and the warning that goes out before one stops work."""

import logging
from typing import Any

from pipeline.config.policy import Budgets
from pipeline.config.settings import Settings
from pipeline.config.tightening import resolve_policy
from pipeline.gates.budgets import BudgetUse, uses_of
from pipeline.runs.change import Change
from pipeline.runs.identifiers import now
from pipeline.store.audit import Act, Action
from pipeline.store.jobs import Job
from pipeline.store.spending import Outlay, Totals
from pipeline.store.store import Store

log = logging.getLogger(__name__)

WARNINGS = "budget_warning"
"""The topic of the facts that remember this month's warnings, and whether each has been posted."""
_OWN_LIMITS = "own_budgets"
_SHARED = ("day_usd", "day_tokens", "month_usd", "month_tokens")


def budget_uses(settings: Settings, store: Store) -> list[BudgetUse]:
    """The installation's, and those of each repository that has spent this month. The fullest comes first."""
    totals, tightened = store.ledger.totals(now().date()), store.facts.all(_OWN_LIMITS)
    uses = list(uses_of(None, sum(totals.values(), Totals()), settings.budgets))
    for name, spent in totals.items():
        budgets = resolve_policy(settings, name).policy.budgets
        own = {key: min(getattr(budgets, key) or low, low) for key, low in tightened.get(name, {}).items()}
        uses += uses_of(name, spent, budgets.model_copy(update=own))
    return sorted(uses, key=lambda use: -use.share)


def uses_for_a_run(
    settings: Settings, store: Store, repository: str, budgets: Budgets, unsaved: Outlay
) -> list[BudgetUse]:
    """The installation's limits are read from the settings alone, where no repository has a say."""
    totals, pending = store.ledger.totals(now().date()), Totals(unsaved, unsaved)
    return [
        *uses_of(None, sum(totals.values(), pending), settings.budgets),
        *uses_of(repository, totals.get(repository, Totals()) + pending, budgets),
    ]


def note_own_limits(settings: Settings, store: Store, repository: str, budgets: Budgets) -> None:
    """What its file has tightened, for `budget_uses`, which fetches no repository."""
    operators = resolve_policy(settings, repository).policy.budgets
    own = {key: getattr(budgets, key) for key in _SHARED if getattr(budgets, key) != getattr(operators, key)}
    own = {key: limit for key, limit in own.items() if limit}
    if own != (store.facts.get(_OWN_LIMITS, repository) or {}):
        store.facts.put(_OWN_LIMITS, repository, own)


def warn(store: Store, change: Change, uses: list[BudgetUse]) -> None:
    """Once for each budget, period, limit and level, whichever worker sees it first."""
    today = now().date().isoformat()
    for use in (use for use in uses if use.level):
        period = today if use.period == "day" else today[:7]
        key = f"{period}:{use.repository or ''}:{use.setting}:{use.limit:g}:{use.level}"
        if store.facts.get(WARNINGS, key) or not store.facts.put(
            WARNINGS, key, {"change": change.id, "posted": False, **_notice(use)}, replace=False
        ):
            continue
        log.warning("%s", use)
        store.audit.add(Act(Action.BUDGET, str(use), repository=use.repository))
        store.jobs.ask(Job("report", change.id))
        for old in (name for name in store.facts.all(WARNINGS) if name < today[:7]):
            store.facts.remove(WARNINGS, old)


def _notice(use: BudgetUse) -> dict[str, Any]:
    fields = ("scope", "repository", "period", "unit", "used", "limit", "setting")
    return {
        "event": f"budget_{use.level}",
        "text": str(use),
        "budget": {name: getattr(use, name) for name in fields},
    }
