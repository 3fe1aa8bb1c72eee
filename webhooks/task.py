"""`POST /webhooks/task`: a request from any tool or script."""

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from pipeline.config.settings import Settings
from pipeline.config.tightening import matches
from pipeline.store.deliveries import Delivery
from pipeline.task import TaskRequested
from webhooks.intake import delivery_id, json_object, require_signature


def receive(request: Request, body: bytes, settings: Settings) -> Delivery:
    require_signature(body, request.headers.get("x-hub-signature-256"), settings.task.secret, "task.secret")
    try:
        task = TaskRequested.model_validate({**json_object(body), "kind": "task"})
    except ValidationError as error:
        first = error.errors()[0]
        raise HTTPException(
            400, f"`{first['loc'][0]}`: {first['msg']}; send `repository`, `title` and `body` as strings."
        ) from None
    if not (task.title.strip() or task.body.strip()):
        raise HTTPException(400, "The task is empty; describe the problem in `title` or `body`.")
    id = delivery_id("task", request.headers.get("x-github-delivery"), body)
    listed = any(matches(task.repository, pattern) for pattern in settings.task.repositories)
    if not listed or ".." in task.repository.split("/"):
        reason = "The repository is not listed in `task.repositories`."
        return Delivery(id, "task", "task", task.repository, state="ignored", reason=reason)
    return Delivery(id, "task", "task", task.repository, data=task.model_dump_json())
