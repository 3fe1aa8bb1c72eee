"""`POST /webhooks/task`: a request from any tool or script."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from pipeline.config.settings import Settings
from pipeline.config.tightening import matches
from pipeline.github.client.records import is_repository_name
from pipeline.requests.commands import Refusal
from pipeline.store.deliveries import Delivery
from pipeline.task import TaskRequested
from webhooks.intake import delivery_id, json_object
from webhooks.signatures import BodyCheck, WebhookSecret

_LONGEST_FILE_NAME = 255
_reader = ThreadPoolExecutor(1, "task-reader")
"""A long report takes a while to clean, which must hold up no other webhook."""


def authenticate(request: Request, settings: Settings) -> BodyCheck:
    secret = WebhookSecret("task", "secret", settings.task.secret, settings.task.previous_secret)
    return secret.expect_signature(request.headers.get("x-hub-signature-256"))


async def receive(request: Request, body: bytes, settings: Settings) -> list[Delivery]:
    try:
        task = TaskRequested.model_validate({**json_object(body), "kind": "task"})
    except ValidationError as error:
        first = error.errors()[0]
        remedy = {"string_too_long": "shorten it", "string_too_short": "name one"}.get(
            first["type"], "send `repository`, `title` and `body` as strings, and any `plan` as true or false"
        )
        raise HTTPException(400, f"`{first['loc'][0]}`: {first['msg']}; {remedy}.") from None
    try:
        await asyncio.wrap_future(_reader.submit(task.read))
    except Refusal as refusal:
        raise HTTPException(400, str(refusal)) from None
    id = delivery_id("task", request.headers.get("x-github-delivery"), body)
    listed = any(matches(task.repository, pattern) for pattern in settings.task.repositories)
    if not listed or ".." in task.repository.split("/"):
        reason = "The repository is not listed in `task.repositories`."
        return [Delivery(id, "task", "task", task.repository, state="ignored", reason=reason)]
    if not (_can_be_a_path(task.repository) or is_repository_name(task.repository)):
        raise HTTPException(400, "`repository` can name no repository; send OWNER/NAME, or an absolute path.")
    return [Delivery(id, "task", "task", task.repository, data=task.model_dump_json())]


def _can_be_a_path(name: str) -> bool:
    """Whether there is a repository there, only the worker's machine knows."""
    fits = all(len(part) <= _LONGEST_FILE_NAME for part in name.encode().split(b"/"))
    return name.startswith("/") and "\0" not in name and fits
