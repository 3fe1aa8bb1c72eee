"""The HTTP of one reply: kept alive, bounded in bytes, and readable whether or not the server streams."""

import json
import socket
import ssl
from collections.abc import AsyncIterator
from typing import Any

import httpx2

from pipeline.fixers.model.dialect import mend_chat_completion

KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 30),
]
"""A model can think in silence for longer than a NAT remembers a connection."""


class ReplyMeter:
    """What has come of one reply. The SDKs wrap any exception in their own, so the facts are kept here."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.bytes = 0
        self.accepted = False
        """The server began to answer, so the prompt is paid for."""
        self.head = self.tail = b""

    @property
    def too_large(self) -> bool:
        return self.bytes > self.limit

    def count(self, chunk: bytes) -> bytes:
        self.bytes += len(chunk)
        if self.too_large:
            raise ValueError("The reply is too large.")
        self.head += chunk[: 1000 - len(self.head)]
        self.tail = (self.tail + chunk[-100:])[-100:]
        return chunk


class NotStreamed(Exception):
    pass


class ModelConnection(httpx2.AsyncClient):
    def __init__(self, meter: ReplyMeter, trust: ssl.SSLContext, seconds: float) -> None:
        super().__init__(verify=trust, timeout=httpx2.Timeout(seconds, connect=10))
        self.meter, self.trust = meter, trust
        self.whole: httpx2.Response | None = None
        """A reply that came in one piece where a stream was asked for. The next request is given it."""

    async def send(self, request: httpx2.Request, *, stream: bool = False, **more: Any) -> httpx2.Response:
        if self.whole:
            return self.whole
        request.extensions["trace"] = _keep_alive
        request.headers["accept-encoding"] = "identity"
        response = await super().send(request, stream=True, **more)
        self.meter.accepted = response.is_success
        # The bytes are counted as they are unpacked, so these no longer describe them.
        packing = ("content-encoding", "content-length")
        headers = {name: value for name, value in response.headers.items() if name not in packing}
        body = _Body(response, self.meter)
        if stream and response.is_success and await body.is_event_stream():
            return httpx2.Response(response.status_code, headers=headers, stream=body, request=request)
        status, content = _mended(response.status_code, b"".join([chunk async for chunk in body]))
        whole = httpx2.Response(status, headers=headers, content=content, request=request)
        self.meter.accepted = whole.is_success
        if stream and whole.is_success:
            self.whole = whole
            raise NotStreamed
        return whole


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, meter: ReplyMeter) -> None:
        self._response, self._meter = response, meter
        self._chunks = response.aiter_bytes()
        self._first = b""

    async def is_event_stream(self) -> bool:
        """By its first character, since servers label either kind wrongly."""
        async for chunk in self._chunks:
            if first := self._meter.count(chunk).lstrip():
                self._first = first
                break
        return not self._first.startswith((b"{", b"[", b"<"))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._first
        async for chunk in self._chunks:
            yield self._meter.count(chunk)

    async def aclose(self) -> None:
        await self._response.aclose()


def _mended(status: int, content: bytes) -> tuple[int, bytes]:
    try:
        body = json.loads(content)
    except ValueError:
        return status, content
    if status != 200 or not isinstance(body, dict):
        return status, content
    if body.get("choices"):
        return status, json.dumps(mend_chat_completion(body)).encode()
    if error := body.get("error"):  # LM Studio and some gateways send these with a 200
        code = error.get("code") if isinstance(error, dict) else None
        return (code if isinstance(code, int) and 400 <= code < 600 else 400), content
    return status, content


async def _keep_alive(event: str, info: dict[str, Any]) -> None:
    """A transport of our own could set these, but would turn off HTTPS_PROXY."""
    if event.endswith("connect_tcp.complete"):
        for option in KEEP_ALIVE:
            info["return_value"].get_extra_info("socket").setsockopt(*option)
