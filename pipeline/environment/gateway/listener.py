"""HTTP on a Unix socket. The peer is a sandbox, so it gets GET and HEAD and a bounded number of threads."""

import os
import re
import selectors
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from threading import BoundedSemaphore, Thread
from typing import Any

from pipeline.environment.gateway.replies import GatewayReply

Answer = Callable[[str, str, str], GatewayReply]
"""Takes the request's target, and its Host and Accept headers."""

_MAX_CONNECTIONS = 256
_MAX_AT_WORK = 16


@contextmanager
def listen(path: Path, answer: Answer) -> Iterator[None]:
    connections: set[socket.socket] = set()
    at_work = BoundedSemaphore(_MAX_AT_WORK)

    def answer_in_turn(target: str, host: str, accept: str) -> GatewayReply:
        with at_work:
            return answer(target, host, accept)

    def serve(connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError):
                _GatewayHandler(connection, answer_in_turn)
        finally:
            connections.discard(connection)

    def accept() -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(server, selectors.EVENT_READ)
            selector.register(stopped, selectors.EVENT_READ)
            while all(key.fileobj is server for key, _ in selector.select()):
                with suppress(OSError):
                    connection, _ = server.accept()
                    if len(connections) >= _MAX_CONNECTIONS:
                        connection.close()
                        continue
                    connections.add(connection)
                    Thread(target=serve, args=[connection], name="gateway", daemon=True).start()

    stop, stopped = socket.socketpair()
    with stop, stopped, socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen(_MAX_CONNECTIONS)
        thread = Thread(target=accept, name="gateway-accept", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.shutdown(socket.SHUT_RDWR)
            thread.join()
            for connection in list(connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


class _GatewayHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 900

    def __init__(self, connection: socket.socket, answer: Answer) -> None:
        self._answer = answer
        super().__init__(connection, ("sandbox", 0), None)  # type: ignore[arg-type]

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        if self.command not in ("GET", "HEAD"):
            self.send_error(405, "The gateway is read-only")
        elif "Transfer-Encoding" in self.headers or self.headers.get("Content-Length", "0") != "0":
            self.send_error(400, "The gateway takes no request body")
        elif not re.fullmatch(r"[\w.:\[\]-]{1,255}", self.headers.get("Host", ""), re.ASCII):
            self.send_error(400, "The request needs a Host header")
        else:
            return True
        return False

    def do_GET(self) -> None:
        reply = self._answer(self.path, self.headers["Host"], self.headers.get("Accept", ""))
        if isinstance(reply.body, bytes):
            if self._send_head(reply, len(reply.body)):
                self.wfile.write(reply.body)
            return
        with reply.body as file:
            if self._send_head(reply, os.fstat(file.fileno()).st_size):
                file.seek(0)
                self.connection.sendfile(file)

    do_HEAD = do_GET

    def _send_head(self, reply: GatewayReply, length: int) -> bool:
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        return self.command == "GET"

    def log_message(self, format: str, *args: Any) -> None:
        """A request line is the repository's text, and stays out of the operator's logs."""
