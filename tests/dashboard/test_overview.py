import time
from datetime import timedelta

from pipeline.runs.evidence import Proof, Usage
from pipeline.runs.identifiers import now
from pipeline.store.deliveries import Delivery


def add_history(site):
    def add(state, on, wait=None, usd=None, days=1, **fields):
        asked = now() - timedelta(days=days)
        published = asked + timedelta(seconds=wait) if wait else None
        usage = Usage(input_tokens=1000, cost_usd=usd)
        site.add(state, on=on, created_at=asked, published_at=published, usage=usage, **fields)

    add("merged", "acme/shop", wait=60, usd=1)
    add("superseded", "acme/shop", wait=100, usd=0.5, days=2)
    add("closed", "acme/shop", wait=900, usd=0.25, proof=Proof(verdict="passing", reason=""))
    add("failed", "acme/shop", usd=0.25)
    add("fixing", "acme/shop", usd=1)
    add("merged", "acme/docs", wait=20)
    add("merged", "acme/old", wait=5, usd=7, days=40)


def assert_figures(site):
    text = site.operator().open("/overview").text
    assert "Proven 60% 3 of 5 concluded runs" in text
    assert "Merged 67% 2 of 3 published changes" in text
    assert "Time to PR 1m 20s" in text
    assert "Spend $3.00+ 1.0k tokens have no price" in text
    assert "acme/shop 5 50% 50% 1m 40s $3.00" in text
    assert "acme/docs 1 100% 100% 20s No price" in text and "acme/old" not in text
    assert f"{now() - timedelta(days=1):%b %-d}: 2 proven and 1 passing, of 4" in text


def test_rates_times_and_spend(site):
    add_history(site)
    assert_figures(site)
    assert "acme/old 1 100% 100% 5.0s $7.00" in site.operator().open("/overview").follow("90 days").text


def test_an_empty_overview_says_what_is_missing(site):
    person = site.operator()
    text = person.open("/overview").text
    assert (
        "No runs in the last 30 days" in text and "fixbox worker" in text and "No webhook has arrived" in text
    )
    site.add("queued")
    assert "0 of 0 concluded runs" in person.open("/overview").text
    assert person.open("/overview?days=0").status == 400


def test_workers_show_their_isolation_and_trouble(site):
    for name, backend, problem, age in [
        ("a", "gvisor", None, 0),
        ("b", None, "No sandbox.", 0),
        ("c", "docker", None, 999),
    ]:
        worker = {"backend": backend, "runs": 2, "problem": problem, "seen_at": time.time() - age}
        site.store.facts.put("worker", name, worker)
    text = site.operator().open("/overview").text
    assert "a Ready gVisor Application kernel" in text
    assert "b Not taking runs No sandbox." in text and "c Silent Docker" in text


def test_deliveries_say_why_they_were_ignored_to_those_who_may_know(site, app_site):
    for name in ("acme/shop", "acme/vault", None):
        ignored = Delivery(
            f"github:{name}", "github", "issues.labeled", name, state="ignored", reason=f"Why {name}."
        )
        site.store.deliveries.add([ignored])
    assert site.operator().open("/overview").text.count("Ignored Why") == 3
    text = app_site.signed_in("reader").open("/overview").text
    assert "Ignored Why acme/shop." in text and text.count("Ignored Why") == 1
