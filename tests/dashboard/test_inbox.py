from dataclasses import replace
from urllib.parse import urlencode

import pytest

from dashboard.inbox import PAGE
from pipeline.runs.change import PullLink, Ticket
from pipeline.runs.identifiers import now
from pipeline.runs.request import Request
from tests.dashboard.site import PROVEN


def waiting(page):
    return [id for id in page.runs if page.response.text.index(id) < page.response.text.index('id="all"')]


def test_an_empty_inbox_says_how_to_start(site):
    assert "/fixbox fix" in site.operator().open("/").text


def test_what_waits_depends_on_who_asks(app_site):
    held, in_review = (app_site.add(state, on=app_site.shop) for state in ("awaiting_publish", "in_review"))
    app_site.add("fixing", on=app_site.shop)
    expected = {"reviewer": {held.id, in_review.id}, "maintainer": {held.id}, "reader": set()}
    for login, ids in expected.items():
        assert set(waiting(app_site.signed_in(login).open("/"))) == ids


def test_filters_combine_and_search_takes_text_literally(site):
    coupon = site.add("merged", title="100% Coupon", on="acme/shop")
    export = site.add(
        "merged", title="Export", proof=PROVEN.model_validate({"verdict": "passing", "reason": ""})
    )
    failed = site.add("failed", title="coupon_code", on="acme/shop")
    person = site.operator()
    for query, runs in {
        "status=merged": [export, coupon],
        "verdict=passing": [export],
        "repository=acme/shop": [failed, coupon],
        "q=COUPON": [failed, coupon],
        "q=coupon&status=failed": [failed],
        "q=%25": [coupon],
        "q=_": [failed],
        f"q={export.id[:8]}": [export],
        "q=%00'--": [],
        "repository=%00": [],
    }.items():
        assert person.open(f"/?{query}").runs == [run.id for run in runs], query
    assert "No run matches" in person.open("/?q=nothing").text


def test_paging_shows_each_run_once_while_new_ones_arrive(site):
    same_moment = now()
    ids = sorted((site.add("failed", created_at=same_moment).id for _ in range(2 * PAGE + 3)), reverse=True)
    pages = [site.operator().open("/?status=failed")]
    assert not pages[0].link("Newer")
    while pages[-1].link("Older"):
        site.add("failed")
        site.add("cancelled", created_at=same_moment)
        pages.append(pages[-1].follow("Older"))
    assert [id for page in pages for id in page.runs] == ids
    assert pages[2].follow("Newer").runs == pages[1].runs


@pytest.mark.parametrize("query", ["status=nope", "verdict=x", "before=1", "after=nan-a", "q=" + "x" * 201])
def test_a_bad_filter_is_named(site, query):
    page = site.operator().open(f"/?{query}")
    assert page.status == 400 and f"Its {query.partition('=')[0]} has" in page.text


def test_a_pause_is_announced(site):
    site.store.facts.set_paused(True)
    assert "has paused Fixbox" in site.operator().open("/").text


def test_a_search_that_matches_very_many_titles_still_leaves_out_the_rest(site):
    matching = [site.add("failed", title="Coupon").id for _ in range(510)]
    site.add("failed", title="Export")
    assert site.operator().open("/?q=coupon").runs == matching[: -PAGE - 1 : -1]


def test_hidden_runs_take_no_room_and_leave_no_trace_in_a_search(app_site):
    ticket = {"id": "1", "key": "SHOP-1", "url": "https://jira.test/browse/SHOP-1", "secured": True}
    plain = app_site.add("failed", on=app_site.shop)
    for _ in range(PAGE + 2):
        app_site.add("failed", title="Takeover", on=app_site.shop, change={"ticket": ticket})
    reader = app_site.signed_in("reader")
    assert reader.open("/").runs == [plain.id]
    search = reader.open("/?q=takeover&before=99999999999.0-f")
    assert (search.runs, bool(search.link("Newer")), bool(search.link("Older"))) == ([], False, False)


SEARCHES = {
    "PAY-80": "ticket",
    "#1086": "issue",
    "PR #5086": "pull",
    "button login": "issue",
    "zurich": "ticket",
    "ошибка": "pull",
    "can't": "other",
    "Zu\u0308rich, pay\u201180": "ticket",
    "https://jira.test/browse/PAY-80?focusedId=1": "ticket",
    "https://github.test/acme/shop/pull/5086/files#diff-1": "pull",
    "acme/shop#1086": "issue",
    "issue 1086": "issue",
    "fixbox/Login-7": "issue",
    "@Mira": "other",
    '"STRASSE"': "other",
    "支払": "other",
}


def add_runs_to_search(site):
    def add(state, title, by="maintainer", **change):
        return site.add(state, title=title, on="acme/shop", change=change, request=Request(by=by))

    def ticket(key):
        return {"id": key, "key": key, "url": "https://jira.test"}

    site.add("failed", on="acme/docs", change={"issue": 10860, "ticket": ticket("PAY-801")})
    return {
        "ticket": add("failed", "Refunds in Zürich", ticket=ticket("PAY-80")),
        "issue": add("failed", "Login: the button is dead", issue=1086, branch="fixbox/login-7"),
        "pull": add("merged", "ОШИБКА при оплате", pull={"number": 5086, "url": "https://github.test"}),
        "other": add("failed", "Can\u2019t find Straße お支払い", by="mira"),
    }


def assert_searches(site):
    runs, person = add_runs_to_search(site), site.operator()
    for typed, name in SEARCHES.items():
        assert person.open(f"/?{urlencode({'q': typed})}").runs == [runs[name].id], typed


def test_search_takes_what_people_type(site):
    assert_searches(site)


def test_search_follows_a_change_as_it_gains_a_pull_request_or_is_secured(app_site):
    run, reader = app_site.add("failed", on=app_site.shop), app_site.signed_in("reader")
    secured = Ticket(id="1", key="SHOP-1", url="", secured=True)
    for gained, found in [({"pull": PullLink(number=9, url="")}, [run.id]), ({"ticket": secured}, [])]:
        with app_site.store.edit(run.change) as edit:
            edit.save_change(replace(edit.change, **gained))
        assert reader.open("/?q=%239").runs == found
