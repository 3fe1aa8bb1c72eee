"""Runs that were taken back after a restore have no proof and no request, and their pages still open."""

from dataclasses import replace

from pipeline.github.forge import locate_on_github, open_github
from pipeline.github.recalling import recall_pull
from pipeline.github.traces import hidden
from pipeline.runs.change import Change
from pipeline.runs.identifiers import new_id, now
from pipeline.runs.request import Comparison
from pipeline.runs.states import WORKING, State
from pipeline.runs.trace import TracedRun, pack, trace_of


def test_every_recovered_run_has_a_page_and_the_one_in_review_shows_its_patch(app_site):
    services, shop, bot = app_site.services, app_site.shop, app_site.github.bot
    repository = locate_on_github(services, shop.full_name)
    change = Change(source="github", repository=repository, subject="branch:main", title="")
    pull = shop.open_pull({"cart.py": "RECOVERED = 1\n"}, branch=change.branch_name, by=bot)

    def trace(change, *runs):
        runs = tuple(TracedRun(id=new_id(), by="maintainer", at=now(), **run) for run in runs)
        return replace(trace_of(change, []), pull=pull.number, runs=runs)

    ended = [
        {"state": state} for state in State if state not in (*WORKING, "in_review", "merged", "verified")
    ]
    published = {"state": "in_review", "head": pull.head, "published_at": now()}
    verified = {"state": "verified", "kind": "verify", "verifies": Comparison(head=pull.head, target="main")}
    verification = replace(change, id=new_id(), subject=f"verify:{pull.number}")
    for marker, each in (
        ("status", trace(change, *ended, published)),
        ("verify", trace(verification, verified)),
    ):
        pull.comment(f"<!-- fixbox:{marker} -->{hidden(pack([each]))}\nDone.", by=bot)
    recall_pull(services, open_github(services, repository), pull.number)

    reviewer, runs = app_site.signed_in("reviewer"), app_site.store.runs.newest()
    assert {run.recovered for run, _ in runs} == set(State) - WORKING - {"merged"}
    for run, _ in runs:
        page = reviewer.open(f"/runs/{run.id}")
        assert page.status == 200 and ("RECOVERED" in page.text) is (run.state == "in_review")
    assert reviewer.open("/").status == 200
