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
    for source in services.poll_seconds:
        services.sources[source]().start_polling()
        services.store.jobs.ask(Job("timer", source))


def do_duty(services: Services, lease: Lease) -> float | None:
    duty = lease.job.subject
    if duty == "retention":
        _forget_the_old(services)
        return RETENTION_SECONDS
    if duty in services.poll_seconds:
        services.sources[duty]().poll()
    return services.poll_seconds.get(duty)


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
    services.runtime(None).environments.prune(retention.cache_mb * 2**20)
    home = services.settings.home
    for mirror in (*home.glob("mirrors/*.git"), *home.glob("cases/*.git")):
        if mirror.stat().st_mtime < time.time() - retention.days * DAY:
            shutil.rmtree(mirror, ignore_errors=True)
