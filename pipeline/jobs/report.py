"""Looking at a change again, and making the world outside agree with it. Safe to do at any time."""

import logging
from collections.abc import Callable
from functools import partial

from pipeline.errors import FixboxError
from pipeline.jobs.merge import follow_review
from pipeline.jobs.outgoing_webhook import post_notices
from pipeline.jobs.recalling import recall
from pipeline.jobs.retrying import worth_retrying
from pipeline.jobs.room import minding_the_disk
from pipeline.runs.change import Change
from pipeline.runs.identifiers import now
from pipeline.runs.status import OnHold, closed
from pipeline.services import Services
from pipeline.store.jobs import Lease

log = logging.getLogger(__name__)


def report(services: Services, lease: Lease) -> float | None:
    if (change := services.store.changes.get(lease.job.subject)) is None:
        return None
    next_expiry = _expire(services, lease)
    trouble: FixboxError | None = None
    sources = list(reversed(services.sources_of(change)))
    reporters: list[Callable[[Change, Lease], None]] = [partial(_follow_review, services)]
    reporters += [partial(_report_to, services, source) for source in sources]
    reporters.append(partial(post_notices, services))
    for reporter in reporters:
        try:
            with minding_the_disk(services.settings):
                reporter(services.store.changes.get(change.id) or change, lease)
        except FixboxError as error:  # one system being down must not keep the news from another
            if not change.attended and worth_retrying(services, lease, error):
                trouble = error
            else:
                _note_failure(services, lease, error)
    if trouble:
        raise trouble
    return next_expiry


def _follow_review(services: Services, change: Change, lease: Lease) -> None:
    if change.repository.forge in services.sources:
        change = recall(services, change, change.repository.forge)
    follow_review(services, change, lease)


def _report_to(services: Services, source: str, change: Change, lease: Lease) -> None:
    services.sources[source]().report(recall(services, change, source), lease)


def _expire(services: Services, lease: Lease) -> float | None:
    """Closes what has waited too long at a gate. Returns the seconds until the next reminder or expiry."""
    with services.store.edit(lease.job.subject, lease) as edit:
        for run in edit.runs():
            if isinstance(run.status, OnHold):
                for moment in filter(None, (run.status.remind_at, run.status.expires_at)):
                    if (left := (moment - now()).total_seconds()) > 0:
                        return left
                edit.move(run, closed("Nobody decided in time (`gates.expire_hours`); retry to run again."))
    return None


def _note_failure(services: Services, lease: Lease, error: FixboxError) -> None:
    log.error("Change %s could not be reported on: %s", lease.job.subject, error)
    with services.store.edit(lease.job.subject, lease) as edit:
        edit.note(edit.runs()[-1], "progress", f"Reporting failed. {error}")
