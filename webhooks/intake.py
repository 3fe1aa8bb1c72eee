"""What every webhook shares: a JSON body, an id, and a commit before the answer."""

import asyncio
import hashlib
import logging
from typing import Any

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from pipeline.errors import FixboxError
from pipeline.store.deliveries import Deliveries, Delivery
from pipeline.task import run_id_of

log = logging.getLogger(__name__)

ID_LIMIT = 200
_STORED = JSONResponse({"status": "stored"}, 202)


def json_object(body: bytes) -> dict[str, Any]:
    try:
        payload = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON ({error}); send a JSON object in UTF-8.") from None
    if not isinstance(payload, dict):
        raise HTTPException(400, "The body must be a JSON object.")
    return payload


def delivery_id(source: str, header: str | None, body: bytes) -> str:
    return f"{source}:{header if header and len(header) <= ID_LIMIT else hashlib.sha256(body).hexdigest()}"


class Intake:
    """Deliveries that arrive during one commit share the next, so a burst costs few disk flushes."""

    def __init__(self, deliveries: Deliveries) -> None:
        self._deliveries = deliveries
        self._waiting: list[tuple[Delivery, asyncio.Future[bool]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def accept(self, delivery: Delivery) -> JSONResponse:
        stored: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        try:
            new = await stored
        except FixboxError as error:
            log.error("A delivery was refused: %s", error)
            raise HTTPException(503, "The event could not be stored; send it again later.") from None
        if not new:
            return JSONResponse({"status": "duplicate"})
        if delivery.state == "ignored":
            return JSONResponse({"status": "ignored", "reason": delivery.reason})
        if delivery.source == "task":
            return JSONResponse({"status": "stored", "id": run_id_of(delivery)}, 202)
        return _STORED

    async def _write(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                new = await asyncio.to_thread(self._deliveries.add, [delivery for delivery, _ in batch])
            except Exception as error:
                for _, stored in batch:
                    if not stored.cancelled():
                        stored.set_exception(error)
                continue
            for delivery, stored in batch:
                if not stored.cancelled():
                    stored.set_result(delivery.id in new)
                new.discard(delivery.id)
