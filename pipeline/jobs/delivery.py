"""Acting on a stored delivery, and recording what came of it."""

import logging

from pipeline.errors import FixboxError, Interrupted
from pipeline.jobs.retrying import CRASHES, worth_retrying
from pipeline.jobs.room import minding_the_disk
from pipeline.requests.commands import Refusal
from pipeline.services import Services
from pipeline.store.jobs import Lease
from pipeline.telemetry.sentry import report

log = logging.getLogger(__name__)


def receive(services: Services, lease: Lease) -> None:
    deliveries = services.store.deliveries
    delivery = deliveries.get(lease.job.subject)
    if delivery is None or delivery.state != "pending":
        return
    if lease.crashes >= CRASHES:
        deliveries.settle(delivery.id, "failed", f"Set aside: {CRASHES} workers died acting on it.")
        return
    try:
        with minding_the_disk(services.settings):
            deliveries.settle(delivery.id, "done", services.sources[delivery.source]().act_on(delivery))
    except Refusal as refusal:
        deliveries.settle(delivery.id, "ignored", str(refusal))
    except Interrupted:
        raise
    except Exception as error:
        if worth_retrying(services, lease, error):
            raise
        expected = isinstance(error, FixboxError)
        log.error("Delivery %s failed: %s", delivery.id, error, exc_info=not expected)
        if not expected:
            report(error)
        reason = str(error) if expected else "Fixbox failed unexpectedly; its log has the details."
        deliveries.settle(delivery.id, "failed", reason)
