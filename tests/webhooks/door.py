"""The HTTP service alone, in this process, and clients that speak to it over bare sockets."""

import hmac
import itertools
import json
import socket
import threading
from contextlib import ExitStack, suppress

import httpx

from pipeline.config.settings import Settings
from pipeline.telemetry.tally import tally
from pipeline.wiring import wire
from webhooks.app import make_app
from webhooks.server import BoundedServer

SECRET = "made-up-webhook-secret"
WRONG = f"X-Hub-Signature-256: sha256={'0' * 64}\r\nX-Hub-Signature: sha256={'0' * 64}\r\n"
_numbers = itertools.count()


def signature(secret, body):
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


def head(path, length=None, more=""):
    framing = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    return f"POST {path} HTTP/1.1\r\nHost: x\r\n{framing}\r\n{more}\r\n".encode()


def until_closed(connection):
    """All that the server sends. A server that never closes makes it time out."""
    received = b""
    with suppress(ConnectionError):
        while more := connection.recv(2**16):
            received += more
    return received


class Clients(ExitStack):
    def __init__(self, port, secret=SECRET):
        super().__init__()
        self.port, self.secret = port, secret
        fresh = httpx.Limits(max_keepalive_connections=0)
        url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60, limits=fresh)
        self.enter_context(self.http)

    def connect(self, sending=b""):
        connection = self.enter_context(socket.create_connection(("127.0.0.1", self.port), 60))
        with suppress(ConnectionError):
            connection.sendall(sending)
        return connection

    def ping(self, size=0, secret=None):
        """The status of a new, signed delivery."""
        body = json.dumps({"zen": next(_numbers), "padding": "x" * size}).encode()
        headers = {"X-GitHub-Event": "ping", "X-Hub-Signature-256": signature(secret or self.secret, body)}
        return self.http.post("/webhooks/github", content=body, headers=headers).status_code


class Door(Clients):
    def __init__(self, home, app=None, most=100, stall_seconds=60, **settings):
        listener = socket.create_server(("127.0.0.1", 0), backlog=500)
        super().__init__(listener.getsockname()[1])
        self.services = wire(Settings(home=home, **{"github": {"webhook_secret": SECRET}} | settings))
        self.store = self.services.store
        self.callback(self.store.database.engine.dispose)
        self.counted()
        app = app or make_app(self.services, lambda: None)
        self.server = BoundedServer(app, listener, most=most, stall_seconds=stall_seconds)
        threading.Thread(target=self.server.run, daemon=True).start()
        self.callback(setattr, self.server, "should_exit", True)

    def counted(self):
        """Since this was last asked."""
        with tally.taken() as counts:
            return {key[1:]: counted.times for key, counted in counts.items()}
