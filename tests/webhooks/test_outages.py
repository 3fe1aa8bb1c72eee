"""What an operator sees of a wrong secret and of a model that is down."""

import re
import time
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from cli import doctor_signs
from pipeline.config.settings import Settings
from pipeline.store.spending import Outlay
from tests.world import wait_for

ROOT = Path(__file__).parents[2]


def scrape(world):
    return httpx.get(f"{world.url}/metrics", trust_env=False, verify=False, timeout=60).text


def samples(world):
    return [sample for family in text_string_to_metric_families(scrape(world)) for sample in family.samples]


def figure(world, name, **labels):
    return next(each.value for each in samples(world) if (each.name, each.labels) == (name, labels))


def test_the_rules_and_the_manual_name_only_what_is_served(world):
    wait_for(lambda: figure(world, "fixbox_workers_ready"))
    served, rules = samples(world), (ROOT / "deploy/alerts.yml").read_text()
    names = {sample.name for sample in served}
    assert set(re.findall(r"fixbox_\w+", rules)) <= names
    for name, label, values in re.findall(r'(fixbox_\w+)\{(\w+)=~?"([^"]+)"', rules):
        assert set(values.split("|")) <= {each.labels[label] for each in served if each.name == name}
    for labels, name in re.findall(r"by \(([^)]+)\) \((?:increase\()?(fixbox_\w+)", rules):
        assert set(labels.split(", ")) <= next(each.labels for each in served if each.name == name).keys()
    described = set(re.findall(r"fixbox_\w+", (ROOT / "docs/monitoring.md").read_text()))
    assert described == set(re.findall(r"# TYPE (\w+)", scrape(world)))


def test_each_workers_disk_the_budgets_and_paused_repositories_show(open_door):
    door = open_door(budgets={"day_usd": 10, "installation_month_usd": 8})
    store, settings = door.store, door.services.settings
    for name, free, age in (("roomy:1", 50, 0), ("low:2", 9, 0), ("full:3", 0, 0), ("gone:4", 0, 1000)):
        disk = {"free_bytes": free * 2**20, "total_bytes": 100 * 2**20, "short": not free}
        store.facts.put("worker", name, {"problem": None, "seen_at": time.time() - age, **disk})
    store.facts.put("worker", "older:5", {"problem": None, "seen_at": time.time()})
    store.facts.set_paused(True, "acme/shop")
    with store.database.write() as connection:
        store.ledger.add(connection, "a-run", "acme/shop", Outlay(usd=9))

    served = door.http.get("/metrics").text
    assert {
        'fixbox_disk_free_bytes{host="low"} 9.437184e+06',
        'fixbox_disk_short{host="full"} 1.0',
        'fixbox_budget_used_ratio{period="day",scope="repository"} 0.9',
        'fixbox_budget_used_ratio{period="month",scope="installation"} 1.125',
        "fixbox_budgets_nearly_spent 1.0",
        "fixbox_paused_repositories 1.0",
    } <= set(served.splitlines())
    assert "gone" not in served and "acme" not in served
    assert [row[:2] for row in doctor_signs.workers_disks(store, settings)] == [
        ("of worker full:3", "failed"),
        ("of worker low:2", "warning"),
        ("of worker roomy:1", "ok"),
    ]
    assert [row[:2] for row in doctor_signs.budgets(store, settings)] == [
        ("", "warning"),
        ("acme/shop", "warning"),
    ]


def test_a_wrong_secret_shows_in_the_log_the_metrics_and_doctor(world):
    def refused():
        return figure(world, "fixbox_webhooks_total", source="task", outcome="wrong_secret")

    before, logged, deliveries = refused(), len(world.log), world.store.deliveries.counts()
    for _ in range(20):
        assert world.task({}, secret="made-up-mistake").status_code == 401
    wait_for(lambda: refused() >= before + 20)
    assert "does not match; sign the raw body with `task.secret`" in world.log
    assert world.log[logged:].count("/webhooks/task was refused") <= 2  # a minute may have passed
    assert world.store.deliveries.counts() == deliveries
    checks = world.json("doctor", status=4, env={"FIXBOX_MODEL__NAME": "", "FIXBOX_GITHUB__APP_ID": ""})[
        "checks"
    ]
    (finding,) = (check for check in checks if (check["part"], check["status"]) == ("webhooks", "failed"))
    assert finding["name"] == "task" and "`task.secret`" in finding["mend"]
    world.task({})
    settings = Settings(home=world.home)
    wait_for(
        lambda: ("task", "failed") not in {row[:2] for row in doctor_signs.webhooks(world.store, settings)}
    )


def test_a_model_that_is_down_shows_at_once_and_until_it_is_back(world):
    world.model.fail(503, times=None, retry_after=0)
    issue = world.labelled_issue(settle=False)
    wait_for(lambda: figure(world, "fixbox_outside_failing", system="model"))
    wait_for(lambda: figure(world, "fixbox_jobs_retrying", kind="work"))
    assert figure(world, "fixbox_outside_requests_total", system="model", outcome="unavailable")
    assert {"model", "jobs"} <= {name for name, *_ in doctor_signs.work(world.store, None)}
    world.model.recover()
    world.settle()
    assert issue.repository.pulls
    wait_for(lambda: not figure(world, "fixbox_outside_failing", system="model"))
