"""The HTTP server. It bounds its connections and drops those that stall, so a sound sender always gets in."""

import asyncio
import logging
import resource
import socket
import time

import uvicorn
from starlette.types import ASGIApp

from pipeline.telemetry.tally import tally
from webhooks.connection import WatchedConnection

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 1024
STALL_SECONDS = 10
GRACE_SECONDS = 0.5
"""How far a client may fall behind while another waits for its place."""
UNSENT_BUDGET = 32 * 2**20

REASONS = {
    "stalled": "A connection was dropped, since its client was too slow",
    "crowded": "Every connection is in use, so the slowest are dropped",
    "memory": "Too many large answers are waiting to be read, so the slowest readers are dropped",
    "malformed": "A request was refused, since it was not valid HTTP",
}


def most_connections() -> int:
    """Most files are left for the database, git and the sandboxes."""
    return min(MOST_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)


class BoundedServer(uvicorn.Server):
    """It accepts connections itself: asyncio takes all that come, until the process has no file left."""

    def __init__(
        self, app: ASGIApp, listener: socket.socket, *, most: int, stall_seconds: float = STALL_SECONDS
    ) -> None:
        # No access log: a secret link is in its URL.
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            loop="asyncio",
            ws="none",
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)
        self._listener, self._most, self._stall_seconds = listener, most, stall_seconds
        self._open: set[WatchedConnection] = set()
        self._duties: set[asyncio.Task[None]] = set()
        self._vacancy = asyncio.Event()
        self.crowded = False
        # asyncio would read 256 KB for each connection, before any budget of ours could count it.
        self.read_buffer = memoryview(bytearray(32 * 2**10))
        listener.setblocking(False)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Or the kernel would hold megabytes for each slow reader, and hide how slow it is.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 64 * 2**10)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        self._duties |= {asyncio.create_task(self._accept()), asyncio.create_task(self._drop_stalled())}

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for duty in self._duties:
            duty.cancel()
        await asyncio.wait(self._duties)
        now = await _after_reading()
        for each in [each for each in self._open if each.behind(now) > GRACE_SECONDS]:
            each.transport.abort()  # or any stranger could make a restart wait
        await super().shutdown([self._listener])

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                client, _ = await loop.sock_accept(self._listener)
            except OSError as error:  # such as no file left, for a cause that is not ours
                if tally.count("connection", "failed", "accept"):
                    log.error("Cannot accept connections for now (%s).", error.strerror)
                await asyncio.sleep(0.1)
                continue
            while len(self._open) >= self._most:
                await self._make_room()
            connection = WatchedConnection(
                self, config=self.config, server_state=self.server_state, app_state={}
            )
            self._open.add(connection)
            self._duties.add(opening := asyncio.create_task(self._connect(connection, client)))
            opening.add_done_callback(self._duties.discard)

    async def _connect(self, connection: WatchedConnection, client: socket.socket) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, client)
        except OSError:
            client.close()
            self.forget(connection)

    async def _make_room(self) -> None:
        """Newcomers wait in the kernel's queue meanwhile, where they cost us nothing."""
        self.crowded = True
        now = await _after_reading()
        # A client that keeps just up with the slowest rate gets four times as long, and no more.
        late = {each: max(each.behind(now), each.waited(now) / 4) for each in self._open}
        if len(self._open) >= self._most:
            for each in sorted(late, key=late.__getitem__)[-max(self._most // 8, 1) :]:
                if late[each] > GRACE_SECONDS:
                    each.drop("crowded")
            self._vacancy.clear()
            alarm = asyncio.get_running_loop().call_later(GRACE_SECONDS / 10, self._vacancy.set)
            await self._vacancy.wait()
            alarm.cancel()

    async def _drop_stalled(self) -> None:
        while True:
            await asyncio.sleep(self._stall_seconds / 10)
            now = await _after_reading()
            self.crowded = len(self._open) >= self._most
            for each in [each for each in self._open if each.behind(now) > self._stall_seconds]:
                each.drop("stalled")

    def bound_unsent(self, newest: WatchedConnection) -> None:
        others = [each for each in self._open if each.unsent and each is not newest]
        unsent, now = sum(each.unsent for each in others), time.monotonic()
        while unsent > UNSENT_BUDGET:
            others.remove(slowest := max(others, key=lambda each: each.behind(now)))
            unsent -= slowest.unsent
            slowest.drop("memory")

    def forget(self, connection: WatchedConnection) -> None:
        self._open.discard(connection)
        self._vacancy.set()

    def dropped(self, reason: str) -> None:
        if tally.count("connection", "dropped", reason):
            log.warning("%s (said once a minute).", REASONS[reason])


async def _after_reading() -> float:
    """A moment up to which we have read what clients sent, so that no delay of ours counts against them."""
    now = time.monotonic()
    await asyncio.sleep(0.001)
    return now
