"""Reads requests' bodies within a budget, since a signature can be checked only after the last byte."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.telemetry.tally import tally

log = logging.getLogger(__name__)

SMALL = 32 * 2**10
"""Most webhooks are smaller. Such a body is never given up, since the number of connections bounds them."""


class IncomingBody:
    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self.size = 0
        self.given_up = False


class Bodies:
    """When the budget is spent, the large body that has been arriving longest is given up.

    To refuse the newest instead would let a few unfinished bodies shut everyone else out.
    """

    def __init__(self, budget: int) -> None:
        self._free = budget
        self._arriving: dict[IncomingBody, None] = {}
        """Oldest first."""

    @contextmanager
    def room(self) -> Iterator[IncomingBody]:
        """The body counts towards the budget until the block ends."""
        body = IncomingBody()
        self._arriving[body] = None
        try:
            yield body
        finally:
            self._release(body)

    async def read(self, body: IncomingBody, receive: Receive, limit: int) -> bytes:
        """It stops reading once the body is over the limit, which the caller sees by its length."""
        more = True
        while more and body.size <= limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            more = message.get("more_body", False)
            self._add(body, message.pop("body", b""))
        del self._arriving[body]
        pieces, body.pieces = body.pieces, []
        return b"".join(pieces)

    def _add(self, body: IncomingBody, piece: bytes) -> None:
        if not body.given_up:
            if body.pieces and len(body.pieces[-1]) < 1024:  # or a byte at a time would cost forty
                body.pieces[-1] += piece
            else:
                body.pieces.append(piece)
            body.size += len(piece)
            self._free -= len(piece)
        while self._free < 0 and (oldest := next((b for b in self._arriving if b.size > SMALL), None)):
            self._release(oldest)
            oldest.given_up = True
            if tally.count("connection", "dropped", "memory"):
                log.warning("Too many large bodies are arriving at once, so the oldest are refused.")
        if body.given_up:
            busy = "Too many large requests are arriving at once; send it again shortly."
            raise HTTPException(503, busy, {"Retry-After": "10"})

    def _release(self, body: IncomingBody) -> None:
        self._arriving.pop(body, None)
        self._free += body.size
        body.pieces, body.size = [], 0

    def before(self, app: ASGIApp, limit: int) -> ASGIApp:
        """For an application that reads bodies itself, and refuses those over `limit`."""

        async def budgeted(scope: Scope, receive: Receive, send: Send) -> None:
            with self.room() as body:
                try:
                    unread = [await self.read(body, receive, limit)]
                except (HTTPException, ClientDisconnect) as error:
                    await answer_to(error)(scope, receive, send)
                    return

                async def replay() -> Message:
                    return {"type": "http.request", "body": unread.pop()} if unread else await receive()

                await app(scope, replay, send)

        return budgeted


def answer_to(error: HTTPException | ClientDisconnect) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
