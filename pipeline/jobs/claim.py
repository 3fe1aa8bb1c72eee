"""Doing one job under its lease, and putting it back if it cannot be finished now."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pipeline.errors import FixboxError, Interrupted, TryLater
from pipeline.jobs import check, delivery, timer, work
from pipeline.jobs import report as reporting
from pipeline.jobs.retrying import back_off
from pipeline.services import Services
from pipeline.store.database import StoreUnavailable
from pipeline.store.jobs import Job, Kind, Lease
from pipeline.telemetry.sentry import report

log = logging.getLogger(__name__)

Step = Callable[[Services, Lease], float | None]
"""Returns the seconds until it wants to be done again, if it does."""

_STEPS: dict[Kind, Step] = {
    "delivery": delivery.receive,
    "work": work.work,
    "report": reporting.report,
    "timer": timer.do_duty,
    "check": check.check_as_asked,
}


def perform(services: Services, job: Job) -> Lease | None:
    """Returns the lease that it was done under: None if the job is not due, or is someone else's."""
    jobs = services.store.jobs
    if services.stopping.is_set():
        return None
    try:
        lease = jobs.claim(job, services.name, services.settings.worker.lease_seconds)
    except StoreUnavailable as error:
        log.warning("%s", error)
        return None
    if lease is None:
        return None
    with _holding(services, lease), suppress(StoreUnavailable):  # the lease then runs out by itself
        try:
            jobs.release(lease, again_in=_STEPS[job.kind](services, lease))
        except Interrupted:
            jobs.release(lease, again_in=0)
        except StoreUnavailable as error:
            log.warning("%s", error)
            jobs.release(lease, again_in=services.settings.worker.retry_seconds)
        except Exception as error:
            if isinstance(error, TryLater) and not error.counts:
                log.info("%s %s waits: %s", job.kind, job.subject, error)
                jobs.release(lease, again_in=error.seconds)
                return lease
            if isinstance(error, FixboxError):
                log.warning("%s %s will be tried again: %s", job.kind, job.subject, error)
            else:
                log.exception("%s %s failed unexpectedly", job.kind, job.subject)
                report(error)
            asked_for = error.seconds if isinstance(error, TryLater) else None
            jobs.release(lease, again_in=max(asked_for or 0, back_off(services, lease)), failed=True)
    return lease


def reclaim_from_the_dead(services: Services) -> None:
    """Call before taking any job. After a crash here, work then goes on without waiting out the leases."""
    ours = services.name.rpartition(":")[0]
    for holder in services.store.jobs.holders():
        host, _, pid = holder.rpartition(":")
        # A restarted container has the very name of the process that died in it.
        if holder == services.name or (host == ours and not os.path.exists(f"/proc/{pid}")):
            services.store.jobs.expire(holder)


@contextmanager
def _holding(services: Services, lease: Lease) -> Iterator[None]:
    seconds = services.settings.worker.lease_seconds
    done = threading.Event()

    def renew() -> None:
        while not done.wait(seconds / 4):
            with suppress(FixboxError):
                if not services.store.jobs.renew(lease, seconds):
                    lease.lost.set()
                    return

    services.jobs_in_hand.add(lease)
    threading.Thread(target=renew, name="lease", daemon=True).start()
    try:
        yield
    finally:
        done.set()
        services.jobs_in_hand.discard(lease)
