"""One HTTP connection, which knows for how long its client has kept us waiting. uvicorn's does not."""

import asyncio
import logging
import time
from typing import Any, Protocol

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

SLOWEST_RATE = 8 * 2**10
"""Bytes a second. A client that sends or reads more slowly falls behind."""
MOST_HEADERS = 200

# uvicorn warns of every malformed request, with which a stranger could fill the log. We count them.
_errors_only = logging.getLogger("uvicorn.error.connection")
_errors_only.setLevel(logging.ERROR)


class Overseer(Protocol):
    crowded: bool
    read_buffer: memoryview

    def dropped(self, reason: str) -> None: ...
    def forget(self, connection: "WatchedConnection") -> None: ...
    def bound_unsent(self, newest: "WatchedConnection") -> None: ...


class WatchedConnection(H11Protocol, asyncio.BufferedProtocol):
    def __init__(self, overseer: Overseer, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.logger = _errors_only
        self._overseer = overseer
        self._began = self._kept_up_until = time.monotonic()
        self._unsent = 0

    @property
    def unsent(self) -> int:
        return self.transport.get_write_buffer_size() if self.transport else 0

    def behind(self, now: float) -> float:
        """Seconds. A head must come whole; a body and an answer must keep up the slowest rate."""
        earlier, self._unsent = self._unsent, self.unsent
        self._credit(max(earlier - self._unsent, 0))
        if not self._waits_for_client:
            self._began = self._kept_up_until = now
        return now - self._kept_up_until

    def waited(self, now: float) -> float:
        """Seconds spent on this request, however busily. Call `behind` first."""
        return now - self._began

    @property
    def _waits_for_client(self) -> bool:
        if not self.transport:
            return False
        if self._unsent or self.cycle is None or self.cycle.response_complete:
            return True
        return self.cycle.more_body and not self.flow.read_paused

    def _credit(self, size: int) -> None:
        """Never into the future, or a fast start would pay for a long stall."""
        self._kept_up_until = min(time.monotonic(), self._kept_up_until + size / SLOWEST_RATE)

    def _start_afresh(self) -> None:
        self._began = self._kept_up_until = time.monotonic()

    def drop(self, reason: str) -> None:
        self._overseer.dropped(reason)
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_afresh()

    def connection_lost(self, exc: Exception | None) -> None:
        self._overseer.forget(self)
        super().connection_lost(exc)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._overseer.read_buffer

    def buffer_updated(self, nbytes: int) -> None:
        self.data_received(bytes(self._overseer.read_buffer[:nbytes]))
        # The rest of a body that was refused earns no time. It is read only so that the refusal arrives.
        if self.cycle and not self.cycle.response_complete:
            self._credit(nbytes)

    def handle_events(self) -> None:
        super().handle_events()
        if self.cycle is None:
            return
        if len(self.headers) > MOST_HEADERS and not self.transport.is_closing():
            self.send_400_response("Too many headers.")
        elif self._overseer.crowded:  # a client with one request after another must take turns too
            self.cycle.keep_alive = False

    def send_400_response(self, msg: str) -> None:
        """uvicorn's would let the application answer as well, and fail where that has answered already."""
        self._overseer.dropped("malformed")
        if self.cycle:
            self.cycle.disconnected = True
        is_head = self.cycle and not self.cycle.response_complete and self.scope["method"] == "HEAD"
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE) and not is_head:
            super().send_400_response(msg)
        self.transport.close()

    def on_response_complete(self) -> None:
        self._start_afresh()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._overseer.bound_unsent(self)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._unsent, self._kept_up_until = self.unsent, time.monotonic()
