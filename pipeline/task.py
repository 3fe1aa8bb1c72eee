"""Signed tasks: requests that any tool or script sends to `/webhooks/task`."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from pipeline.ports import Source
from pipeline.requests.commands import Refusal, Sender, Start
from pipeline.requests.dispatch import dispatch
from pipeline.requests.report import EmptyReport, read_report
from pipeline.runs.change import Change
from pipeline.runs.evidence import Record
from pipeline.runs.identifiers import text_digest
from pipeline.runs.request import REPORT_LIMIT, Request
from pipeline.services import Services
from pipeline.store.deliveries import Delivery

_SENDER = "a signed task"


class TaskRequested(Record):
    kind: Literal["task"] = "task"
    repository: str = Field(min_length=1, max_length=1000)
    title: str = Field(max_length=1000)
    body: str = Field(max_length=REPORT_LIMIT)
    plan: bool = False

    def read(self) -> tuple[str, Request]:
        """Its change's title and first request. The webhook calls this too, to refuse what a worker would."""
        try:
            return read_report(self.title, self.body, by=_SENDER)
        except EmptyReport:
            raise Refusal(
                "The task is empty, or holds only what Markdown hides, such as an HTML comment; "
                "describe the problem in `title` or `body`."
            ) from None


def run_id_of(delivery: Delivery) -> str:
    """Known before the run is, so that the sender can be told it at once."""
    return text_digest(delivery.id)[:12]


class TaskSource(Source):
    def __init__(self, services: Services) -> None:
        self._services = services

    def act_on(self, delivery: Delivery) -> str:
        task = TaskRequested.model_validate_json(delivery.data or "")
        sender = Sender(_SENDER, "task", datetime.fromtimestamp(delivery.received_at, UTC), delivery.id)
        title, request = task.read()
        # By its text, so that a replay under a new id finds the change that is already under way.
        subject = f"task:{text_digest(task.title, task.body)[:16]}"
        repository = self._services.locate(task.repository)
        draft = Change(source="task", repository=repository, subject=subject, title=title)
        start = Start(
            draft, replace(request, plan_first=task.plan), only_if_idle=True, run_id=run_id_of(delivery)
        )
        return dispatch(self._services, sender, start).summary
