"""Recurring duties. Each is a job, so one worker of a fleet does it at a time."""

import shutil
import time

from pipeline.jobs.retrying import LONGEST_WAIT
from pipeline.services import Services
from pipeline.store.jobs import Job, Lease

DAY = 24 * 3600
RETENTION_SECONDS = 3600


def start_timers(services: Services) -> None:
    services.store.jobs.ask(Job("timer", "retention"))
    if services.github:
        services.store.jobs.ask(Job("timer", "github"))
    if services.settings.jira.polls:
        services.store.jobs.ask(Job("timer", "jira"))


def ring(services: Services, lease: Lease) -> float | None:
    if lease.job.subject == "retention":
        _forget_the_old(services)
        return RETENTION_SECONDS
    if lease.job.subject == "github" and services.github:
        from pipeline.github.deliveries import catch_up

        catch_up(services, services.github)
        return services.settings.worker.poll_seconds
    if lease.job.subject == "jira" and services.settings.jira.polls:
        from pipeline.jira.deliveries import poll

        poll(services)
        return services.settings.jira.poll_seconds
    return None


def _forget_the_old(services: Services) -> None:
    store, retention = services.store, services.settings.retention
    store.deliveries.forget_before(time.time() - retention.delivery_days * DAY)
    store.changes.forget_before(time.time() - retention.days * DAY)
    for name, worker in store.facts.all("worker").items():
        if worker["seen_at"] < time.time() - LONGEST_WAIT:
            store.facts.remove("worker", name)


def prune_caches(services: Services) -> None:
    """Every worker has caches of its own, so every worker does this."""
    retention = services.settings.retention
    services.workshop(None).environments.prune(retention.cache_mb * 2**20)
    home = services.settings.home
    for mirror in (*home.glob("mirrors/*.git"), *home.glob("cases/*.git")):
        if mirror.stat().st_mtime < time.time() - retention.days * DAY:
            shutil.rmtree(mirror, ignore_errors=True)
