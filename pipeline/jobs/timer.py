"""Recurring duties. Each is a job, so one worker of a fleet does it at a time."""

import os
import time

from pipeline.config.settings import Retention
from pipeline.jobs.retrying import LONGEST_WAIT
from pipeline.jobs.rewrites import look_for_rewrites
from pipeline.services import Services
from pipeline.store.jobs import Job, Lease
from pipeline.store.store import Store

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
        _publish_retention(services)
        forget_the_old(services.store, services.settings.retention)
        look_for_rewrites(services)
        return RETENTION_SECONDS
    if duty in services.poll_seconds:
        services.sources[duty]().poll()
    return services.poll_seconds.get(duty)


def forget_the_old(store: Store, retention: Retention) -> None:
    store.deliveries.forget_before(time.time() - retention.delivery_days * DAY)
    store.changes.forget_before(time.time() - retention.days * DAY)
    for name, worker in store.facts.workers().items():
        if worker["seen_at"] < time.time() - LONGEST_WAIT:
            store.facts.remove("worker", name)


def longest_retention(services: Services) -> Retention:
    """For a command, which must not remove what a service with settings of its own would keep."""
    own, theirs = services.settings.retention, services.store.facts.get("retention", "service") or {}
    return own.model_copy(update={name: max(getattr(own, name), days) for name, days in theirs.items()})


def _publish_retention(services: Services) -> None:
    settings = services.settings
    # Otherwise a command reads the same file, and may have read a newer one.
    apart = settings.database_url or any(name.upper().startswith("FIXBOX_RETENTION") for name in os.environ)
    days = settings.retention.model_dump(include={"days", "delivery_days"}) if apart else {}
    services.store.facts.put("retention", "service", days)
