"""An operator's jobs in a browser, on seeded runs."""

import csv
import json
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from pipeline.runs.evidence import Usage
from pipeline.runs.identifiers import now
from pipeline.runs.run import Work
from pipeline.store.deliveries import Delivery
from tests.dashboard.chromium import Mouse, tab_to
from tests.dashboard.site import Site
from tests.dashboard.test_inbox import SEARCHES, add_runs_to_search

pytestmark = pytest.mark.full


def test_searching_going_back_and_signing_in_keep_the_list_and_its_controls_together(site, new_tab, hand):
    runs = add_runs_to_search(site)
    tab = new_tab(f"{site.url}/?repository=acme/shop&status=merged")
    expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
    tab.goto(site.link())
    person, titles = hand(tab), tab.locator("#all .title")
    expect(tab.get_by_label("Repository")).to_have_value("acme/shop")
    expect(titles).to_have_count(1)

    if hand is Mouse:
        tab.get_by_label("State").select_option("failed")
    else:
        tab_to(tab, "State", "f")
    person.press("Filter")
    expect(titles).to_have_count(3)
    tab.go_back()
    expect(titles).to_have_count(1)
    expect(tab.get_by_label("State")).to_have_value("merged")

    tab.goto(site.url)
    for typed in list(SEARCHES)[:7]:
        person.write("Search runs", typed) if hand is Mouse else tab.keyboard.press("/")
        if hand is not Mouse:
            tab.keyboard.press("Control+a")
            tab.keyboard.insert_text(typed)
        with tab.expect_navigation():
            person.press("Filter") if hand is Mouse else tab.keyboard.press("Enter")
        assert [each.get_attribute("href") for each in titles.all()] == [f"./runs/{runs[SEARCHES[typed]].id}"]


def test_last_months_spend_its_failures_and_their_export(tmp_path, new_tab, hand):
    first = (now().replace(day=1) - timedelta(1)).replace(day=1, hour=0, minute=0, second=0)
    with Site(tmp_path, repositories={"acme/shop": {"budgets": {"day_usd": 4}}}) as site:

        def add(state, on, model, usd, at=first, **more):
            spent = {"work": Work(fixer="model", model=model), "usage": Usage(input_tokens=900, cost_usd=usd)}
            return site.add(state, on=on, created_at=at, **spent | more)

        add("merged", "acme/shop", "big", 3)
        failed = add("failed", "acme/shop", "big", 2, title="=SUM(A1) in Zürich", ending={"cause": "setup"})
        add("no_change", "acme/docs", "own", None)
        add("failed", "acme/shop", "big", 50, at=first - timedelta(seconds=1), ending={"cause": "setup"})
        site.add("queued", title="Still waiting")
        tab = new_tab(site.link())
        person = hand(tab)
        person.press("Spend")
        person.press(f"{first:%b}")
        expect(tab.locator("#spend")).to_have_text("$5.00+")
        expect(tab.locator("#models tbody tr")).to_contain_text(["$5.00", "No price"])
        expect(tab.locator("#accounts tbody tr")).to_contain_text(["125% of $4.00", "No price"])

        person.press("Overview")
        expect(tab.locator("#queue")).to_contain_text("Still waiting")
        person.press(f"{first:%b}")
        expect(tab.locator("#causes tbody th")).to_have_count(2)
        figure = tab.locator("#causes tr", has_text="could not be set up").get_by_text("1 run")
        figure.click() if hand is Mouse else figure.press("Enter")
        expect(tab.locator(".title")).to_have_text("=SUM(A1) in Zürich")

        with tab.expect_download() as download:
            person.press("CSV")
        [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        assert (row["id"], row["title"], row["cause"]) == (failed.id, "'=SUM(A1) in Zürich", "setup")
        with tab.expect_download() as download:
            tab.get_by_label("Audit trail as JSON").press("Enter")
        [entry] = json.loads(download.value.path().read_bytes())
        assert (entry["run"], entry["text"]) == (failed.id, "Asked for by maintainer.")


def test_a_new_or_renamed_repositorys_runs_open_at_once(app_site, new_tab):
    old = app_site.add(on=app_site.shop)
    app_site.github.browser_user = "reviewer"
    tab = new_tab(f"{app_site.url}/?repository=acme/shop")
    Mouse(tab).press("Continue with GitHub")
    expect(tab.get_by_label("Repository")).to_have_value("acme/shop")

    first = app_site.add(on=app_site.github.repository("acme/new"), title="The first run")
    tab.goto(f"{app_site.url}/runs/{first.id}")
    expect(tab.locator("h1")).to_have_text("The first run")

    app_site.shop.rename("store")
    new = app_site.add(on=app_site.shop)
    tab.goto(f"{app_site.url}/?repository=acme/store")
    found = [each.get_attribute("href") for each in tab.locator(".title").all()]
    assert found == [f"./runs/{run.id}" for run in (new, old)]


def test_an_ignored_label_is_found_however_much_came_after_it(site, new_tab, hand):
    why = {"state": "ignored", "reason": "It takes write access."}
    about = "Issue #1086 Totals, label fixbox, by mira"
    site.store.deliveries.add(
        [Delivery("label", "github", "issues.labeled", "acme/shop", about=about, **why)]
    )
    site.store.deliveries.add([Delivery(str(n), "github", "check_run.completed", **why) for n in range(60)])
    tab = new_tab(site.link("/overview"))
    person = hand(tab)
    expect(tab.locator("#deliveries tbody tr")).to_contain_text([about])
    person.press("Search every delivery")
    person.press("Older")
    expect(tab.locator("tbody tr")).to_have_count(11)
    person.write("Search deliveries", "MIRA #1086")
    person.press("Filter")
    expect(tab.locator("tbody tr")).to_have_count(1)
    expect(tab.locator("tbody tr")).to_contain_text("It takes write access.")
