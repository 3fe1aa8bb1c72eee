"""The metrics. They are read from the database, so one scrape covers a fleet, and they name no repository."""

import time
from itertools import product

from pipeline.phases.budgets import budget_uses
from pipeline.services import Services
from pipeline.store import signs
from pipeline.store.store import Store
from pipeline.telemetry.metrics import Family
from pipeline.telemetry.tally import OUTSIDE_OUTCOMES
from webhooks import signatures
from webhooks.server import REASONS

_JOB_KINDS = dict.fromkeys(("delivery", "work", "report", "timer"), 0)
_SYSTEMS = ("model", "github", "jira")


def figures(services: Services) -> list[Family]:
    store = services.store
    return [*_work(store), *_workers(store), *_intake(store), *_outside(store), *_control(services)]


def _work(store: Store) -> list[Family]:
    jobs, retrying = _JOB_KINDS | store.jobs.backlog(), _JOB_KINDS | signs.retrying(store.database)
    return [
        Family("fixbox_runs", "Stored runs, by state.", store.runs.counts(), ["state"]),
        Family("fixbox_jobs", "Jobs that are due or being done.", jobs, ["kind"]),
        Family("fixbox_jobs_retrying", "Jobs whose last try failed.", retrying, ["kind"]),
        Family(
            "fixbox_oldest_job_seconds", "How long the oldest unclaimed job has been due.", store.jobs.delay()
        ),
    ]


def _workers(store: Store) -> list[Family]:
    workers = signs.living_workers(store)
    ready = sum(not worker["problem"] for worker in workers.values())

    def disk(name: str, field: str, help: str) -> Family:
        # By host: a worker's name ends in its process id, and each restart would start a new series.
        hosts = {each.rpartition(":")[0]: said[field] for each, said in workers.items() if field in said}
        return Family(name, help, hosts, ["host"])

    return [
        Family("fixbox_workers_ready", "Workers that passed their sandbox check and are alive.", ready),
        disk("fixbox_disk_free_bytes", "free_bytes", "What is free on each worker's state disk."),
        disk("fixbox_disk_size_bytes", "total_bytes", "The size of each worker's state disk."),
        disk("fixbox_disk_short", "short", "1 while runs wait for space or inodes on that disk."),
    ]


def _intake(store: Store) -> list[Family]:
    deliveries: dict[tuple[str, ...], float] = {(a, b): count for a, b, count in store.deliveries.counts()}
    webhooks = _counts(signs.tallies(store, "webhook"), ("github", "jira", "task"), signatures.OUTCOMES)
    dropped = _counts(signs.tallies(store, "connection"), ("dropped",), tuple(REASONS))
    return [
        Family("fixbox_deliveries", "Stored deliveries.", deliveries, ["source", "state"]),
        Family(
            "fixbox_webhooks",
            "Webhooks, by how they were signed.",
            webhooks,
            ["source", "outcome"],
            "counter",
        ),
        Family(
            "fixbox_requests_dropped",
            "Requests and connections that met a limit.",
            {reason: times for (_, reason), times in dropped.items()},
            ["reason"],
            "counter",
        ),
    ]


def _outside(store: Store) -> list[Family]:
    asked, now = signs.tallies(store, "outside"), time.time()
    failing = {system: bool(signs.standing_failure(asked.get(system, {}), now)) for system in _SYSTEMS}
    return [
        Family(
            "fixbox_outside_requests",
            "Requests to outside systems, by how they ended.",
            _counts(asked, _SYSTEMS, OUTSIDE_OUTCOMES),
            ["system", "outcome"],
            "counter",
        ),
        Family("fixbox_outside_failing", "1 while the latest request to it failed.", failing, ["system"]),
    ]


def _control(services: Services) -> list[Family]:
    store = services.store
    cost, tokens = store.runs.spending()
    uses, paused = budget_uses(services.settings, store), store.facts.paused_repositories()
    fullest: dict[tuple[str, ...], float] = {
        kind: max((use.share for use in uses if (use.scope, use.period) == kind), default=0)
        for kind in product(("installation", "repository"), ("day", "month"))
    }
    warned = sum(use.level == "warning" for use in uses)
    return [
        Family(
            "fixbox_budget_used_ratio", "The share used of the fullest budget.", fullest, ["scope", "period"]
        ),
        Family("fixbox_budgets_nearly_spent", "Budgets past `budgets.warn_at`, and not yet spent.", warned),
        Family("fixbox_paused_repositories", "Repositories that are paused by name.", len(paused)),
        Family("fixbox_paused", "1 while the operator has paused Fixbox.", store.facts.paused),
        Family("fixbox_model_cost_usd", "What the stored runs cost, where the price is known.", cost),
        Family("fixbox_model_tokens", "Tokens that the stored runs used.", tokens),
    ]


def _counts(
    tallies: dict[str, signs.Outcomes], subjects: tuple[str, ...], outcomes: tuple[str, ...]
) -> dict[tuple[str, ...], float]:
    """Zeros too, since Prometheus sees no increase in a series that starts at 1."""
    return {
        (subject, outcome): counted.times if (counted := tallies.get(subject, {}).get(outcome)) else 0
        for subject in subjects
        for outcome in outcomes
    }
