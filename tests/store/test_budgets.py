"""The budgets that runs share, from the ledger to the refusal."""

import time
from dataclasses import replace
from datetime import date

import pytest
from sqlalchemy import insert

from pipeline.config.loading import load_settings
from pipeline.config.policy import Budgets
from pipeline.config.settings import Settings
from pipeline.config.tightening import resolve_policy
from pipeline.errors import UsageError
from pipeline.gates.budgets import uses_of, why_over_budget
from pipeline.phases.budgets import budget_uses, note_own_limits, warn
from pipeline.runs.evidence import Usage
from pipeline.runs.identifiers import now
from pipeline.store.spending import Outlay, Totals
from pipeline.store.statistics import bill, spend_by_day
from pipeline.store.summaries import DAY, audiences
from pipeline.store.tables import spending
from tests.records import status
from tests.store.databases import add_run

PRICED, UNPRICED = Usage(input_tokens=1, cost_usd=0.01), Usage(input_tokens=1)


def spend(store, *usages, repository="acme/shop"):
    run = add_run(store, repository)
    for usage in usages:
        with store.edit(run.change) as edit:
            run = edit.save(replace(run, usage=usage), has_spent=True)
    return run


@pytest.mark.parametrize(
    ("repository", "budgets", "day", "month", "run", "setting"),
    [
        ("acme/shop", {}, Outlay(49.9), Outlay(9999), PRICED, None),
        ("acme/shop", {}, Outlay(50), Outlay(50), Usage(), "day_usd"),
        ("acme/shop", {}, Outlay(50), Outlay(50), UNPRICED, "day_usd"),
        ("acme/shop", {}, Outlay(0, 30_000_000), Outlay(), Usage(), "day_tokens"),
        ("acme/shop", {}, Outlay(1, 30_000_000), Outlay(), UNPRICED, "day_tokens"),
        ("acme/shop", {}, Outlay(1, 30_000_000), Outlay(), PRICED, None),
        ("acme/shop", {"month_usd": 99}, Outlay(), Outlay(99), Usage(), "month_usd"),
        ("acme/shop", {"month_tokens": 9}, Outlay(), Outlay(0, 9), UNPRICED, "month_tokens"),
        (None, {}, Outlay(9999), Outlay(9999), PRICED, None),
        (None, {"installation_day_usd": 7}, Outlay(7), Outlay(7), PRICED, "installation_day_usd"),
        (None, {"installation_month_usd": 7}, Outlay(), Outlay(7), Usage(), "installation_month_usd"),
    ],
)
def test_a_spent_budget_names_its_setting(repository, budgets, day, month, run, setting):
    reason = why_over_budget(uses_of(repository, Totals(day, month), Budgets(**budgets)), run)
    assert reason is None if setting is None else f"raise budgets.{setting} " in reason


def test_known_cost_counts_beside_unpriced_tokens_and_outlasts_the_run_and_a_rename(store):
    run = spend(store, Usage(input_tokens=10, cost_usd=2), Usage(input_tokens=15, priced_usd=2))
    today = int(time.time() // DAY)
    shown = bill(spend_by_day(store.database, audiences(store.database), range(today - 1, today + 1)))
    assert shown.cost_usd == store.runs.spending()[0] == 2
    store.facts.set_paused(True, "acme/shop")
    with store.edit(run.change) as edit:
        renamed = replace(edit.change.repository, name="acme/store")
        edit.save_change(replace(edit.change, repository=renamed))
        edit.move(run, status("cancelled"))
    store.changes.forget_before(time.time() + 1)
    assert store.ledger.totals(now().date())["acme/store"].month == Outlay(2, 5)
    assert store.facts.is_paused("acme/store")


def test_a_month_starts_on_its_first_day(store):
    days = {date(2026, 1, 31): 1, date(2026, 2, 1): 2, date(2026, 2, 3): 4}
    row = {"run": "a", "repository": "acme/shop", "unpriced_tokens": 0}
    with store.database.write() as connection:
        rows = [row | {"day": (day - date(1970, 1, 1)).days, "usd": usd} for day, usd in days.items()]
        connection.execute(insert(spending), rows)
    assert store.ledger.totals(date(2026, 2, 3)) == {"acme/shop": Totals(Outlay(4), Outlay(6))}


def test_each_warning_goes_out_once_and_heeds_a_repositorys_own_limit(store, tmp_path):
    settings = Settings(home=tmp_path, budgets={"installation_month_usd": 10})
    note_own_limits(settings, store, "acme/own", Budgets(month_usd=4))
    for repository, usd in (("acme/shop", 7), ("acme/shop", 1), ("acme/shop", 0.5), ("acme/own", 3.5)):
        run = spend(store, Usage(input_tokens=1, cost_usd=usd), repository=repository)
        warn(store, store.changes.get(run.change), budget_uses(settings, store))
    assert [
        each["text"].partition(";")[0] for each in store.audit.records() if each["action"] == "budget"
    ] == [
        "The installation has used $8.00 of its $10.00 for the month",
        "The installation has used $12.00 of its $10.00 for the month",
        "acme/own has used $3.50 of its $4.00 for the month",
    ]


def test_a_repository_can_only_tighten(tmp_path, monkeypatch):
    settings = Settings(home=tmp_path, budgets={"month_usd": 10, "installation_day_usd": 20})
    file = b"[budgets]\nmonth_usd = inf\nmonth_tokens = 5\ninstallation_day_usd = 99\nwarn_at = 1\n"
    resolved = resolve_policy(settings, "acme/shop", file)
    assert resolved.policy.budgets == Budgets(month_usd=10, month_tokens=5, installation_day_usd=20)
    assert set(resolved.overruled) == {"budgets.month_usd", "budgets.installation_day_usd", "budgets.warn_at"}
    (tmp_path / "config.toml").write_text('[repositories."acme/*"]\nbudgets.installation_day_usd = 99')
    monkeypatch.setenv("FIXBOX_HOME", str(tmp_path))
    with pytest.raises(UsageError, match="set it at the top level"):
        load_settings()
