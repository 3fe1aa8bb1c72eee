"""Looking at a change again, and making the world outside agree with it. Safe to do at any time."""

import logging
from collections.abc import Callable, Iterator

from pipeline.errors import FixboxError
from pipeline.jobs.retrying import worth_retrying
from pipeline.local import merge_locally
from pipeline.runs.change import Change, now
from pipeline.runs.states import HELD, State
from pipeline.services import Services
from pipeline.store.jobs import Lease

log = logging.getLogger(__name__)

Reporter = Callable[[Services, Lease, Change], None]


def report(services: Services, lease: Lease) -> float | None:
    if (change := services.store.changes.get(lease.job.subject)) is None:
        return None
    next_expiry = _expire(services, lease)
    trouble: FixboxError | None = None
    for reporter in _reporters(change):  # one system being down must not keep the news from another
        try:
            reporter(services, lease, services.store.changes.get(change.id) or change)
        except FixboxError as error:
            if change.source != "cli" and worth_retrying(services, lease, error):
                trouble = error
            else:
                _note_failure(services, lease, error)
    if trouble:
        raise trouble
    return next_expiry


def _reporters(change: Change) -> Iterator[Reporter]:
    if change.repository.forge == "local":
        yield merge_locally
    else:
        from pipeline.github.merge import follow_pull
        from pipeline.github.status import report_status

        yield follow_pull
        if not change.options.personal_token:
            yield report_status
    if change.ticket:
        from pipeline.jira.status import report_to_ticket

        yield report_to_ticket


def _expire(services: Services, lease: Lease) -> float | None:
    """Close what has waited too long at a gate. Returns the seconds until the next will have."""
    with services.store.edit(lease.job.subject, lease) as edit:
        for run in edit.runs():
            if run.state in HELD and run.expires_at:
                if run.expires_at > now():
                    return (run.expires_at - now()).total_seconds()
                edit.move(
                    run, State.CLOSED, "Nobody decided in time (`gates.expire_hours`); retry to run again."
                )
    return None


def _note_failure(services: Services, lease: Lease, error: FixboxError) -> None:
    log.error("Change %s could not be reported on: %s", lease.job.subject, error)
    with services.store.edit(lease.job.subject, lease) as edit:
        edit.note(edit.runs()[-1], "progress", f"Reporting failed. {error}")
