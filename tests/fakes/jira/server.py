"""A strict Jira on loopback, as Cloud or as Data Center (which lives under a context path)."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.fakes.jira.rest import Refusal, Rest
from tests.fakes.jira.site import Site

EMAIL = "fixbox@example.com"


class FakeJira(Site):
    def __init__(self, dialect):
        super().__init__(dialect)
        self.token = "made-up-jira-token-1"
        self.other_tokens = []
        """An account may hold several at once."""
        self.scopes = {"read:jira-work", "write:jira-work", "read:jira-user"}
        self.requests = []
        """Each is (method, path, status)."""
        self.problems = []
        self._faults = []
        self._context = "" if self.cloud else "/jira"
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.jira = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}{self._context}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self._server.shutdown()
        self._server.server_close()
        assert kind or not self.problems, self.problems

    def settings(self, **more):
        """The `[jira]` table."""
        return {
            "url": self.url,
            **({"email": EMAIL} if self.cloud else {}),
            "token": self.token,
            "webhook_secret": self.webhook_secret,
            "allowed_users": [self.account("asker")],
            "projects": {"SHOP": "acme/shop"},
            **more,
        }

    def fail(self, request, status, *, times=1, after_effect=False, headers=None):
        """Answer `status` to the next requests whose "METHOD path" matches."""
        self._faults += [(request, status, after_effect, headers or {})] * times

    def expire_token(self):
        self.token += "-renewed"

    def _authorization(self, token):
        basic = base64.b64encode(f"{EMAIL}:{token}".encode()).decode()
        return f"Basic {basic}" if self.cloud else f"Bearer {token}"

    def respond(self, method, target, headers, data):
        parts = urlsplit(target)
        if headers.get("Authorization") not in map(self._authorization, (self.token, *self.other_tokens)):
            return 401, {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}, b"Client must be authenticated"
        about = "user" if re.search("/(myself|user|groups/picker)$", parts.path) else "work"
        if f"{'read' if method == 'GET' else 'write'}:jira-{about}" not in self.scopes:
            return 401, {}, {"code": 401, "message": "Unauthorized; scope does not match"}
        with self.lock:
            fault = next(
                (each for each in self._faults if re.search(each[0], f"{method} {parts.path}")), None
            )
            if fault:
                self._faults.remove(fault)
        try:
            assert parts.path.startswith(self._context), "the context path is missing"
            assert not data or headers.get("Content-Type") == "application/json"
            reply = None
            if not fault or fault[2]:
                path, query = parts.path.removeprefix(self._context), dict(parse_qsl(parts.query))
                with self.lock:
                    reply = Rest(self).answer(method, path, query, json.loads(data) if data else None)
        except Refusal as refusal:
            return refusal.status, {}, {"errorMessages": [refusal.message], "errors": {}}
        except Exception as error:
            self.problems.append(f"{method} {target}: {error!r}")
            return 400, {}, {"errorMessages": [repr(error)], "errors": {}}
        if fault:
            return fault[1], fault[3], b"<html>Sorry</html>"
        return (204, {}, b"") if reply is None else (200, {}, reply)

    def send(self, body):
        try:
            super().send(body)
        except OSError:
            # Fixbox may be stopping as its own comment comes back to it; a person's deed must arrive.
            if threading.current_thread() is threading.main_thread():
                raise


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        jira = self.server.jira
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, reply = jira.respond(self.command, self.path, self.headers, data)
        jira.requests.append((self.command, urlsplit(self.path).path, status))
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
