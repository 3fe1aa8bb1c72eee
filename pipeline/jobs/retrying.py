"""How long to go on trying when something outside is down."""

from pipeline.errors import TryLater
from pipeline.services import Services
from pipeline.store.database import StoreUnavailable
from pipeline.store.jobs import Lease

TRIES = 12
"""With the default first wait, this sits out an outage of about an hour."""
ATTENDED_TRIES = 4
"""For a command whose disk keeps filling up, or whose caches keep being damaged."""
LONGEST_WAIT = 15 * 60
CRASHES = 5
"""Workers that may die on a job, with no progress between, before it is set aside."""


def back_off(services: Services, lease: Lease) -> float:
    failures = min(services.store.jobs.failures(lease), TRIES)
    return min(services.settings.worker.retry_seconds * 2.0**failures, LONGEST_WAIT)


def worth_retrying(services: Services, lease: Lease, error: Exception) -> bool:
    if not isinstance(error, TryLater):
        return False
    if isinstance(error, StoreUnavailable) or not error.counts:
        return True
    return services.store.jobs.failures(lease) + 1 < TRIES
