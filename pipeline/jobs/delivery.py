"""Acting on a stored delivery, and recording what came of it."""

import logging

from pipeline.errors import FixboxError, Interrupted
from pipeline.gates.holding import text_digest
from pipeline.jobs.retrying import CRASHES, worth_retrying
from pipeline.ports import locate
from pipeline.requests.start import Refusal, read_report, start_run, started
from pipeline.runs.change import Change
from pipeline.runs.task_event import TaskRequested
from pipeline.services import Services
from pipeline.store.deliveries import Delivery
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
        deliveries.settle(delivery.id, "done", _act(services, delivery))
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


def _act(services: Services, delivery: Delivery) -> str:
    """Returns what was done, in a sentence; raises `Refusal` where nothing was."""
    assert delivery.data
    if delivery.source == "github":
        from pipeline.github.source import act_on

        return act_on(services, delivery.data)
    if delivery.source == "jira":
        from pipeline.jira.source import act_on_ticket

        return act_on_ticket(services, delivery.data)
    return _start_task(services, TaskRequested.model_validate_json(delivery.data), delivery.id)


def _start_task(services: Services, task: TaskRequested, trigger: str) -> str:
    title, request = read_report(task.title, task.body, by="a signed task")
    # By its text, so that a replay under a new id finds the change that is already under way.
    subject = f"task:{text_digest(task.title, task.body)[:16]}"
    draft = Change(source="task", repository=locate(services, task.repository), subject=subject, title=title)
    request = request.model_copy(update={"plan_first": task.plan})
    return started(start_run(services, draft, request, trigger, only_if_idle=True))
