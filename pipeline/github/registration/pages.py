"""The two loopback pages of the manifest flow: one sends the browser to GitHub, one takes it back."""

import hmac
import json
import queue
import secrets
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pipeline.config.settings import Settings
from pipeline.errors import FixboxError, TryLater, UsageError
from pipeline.github.client.errors import NotFound
from pipeline.github.registration.manifest import Manifest, NewApp, convert
from templates import render

# GitHub's own limit for the whole flow.
WAIT_SECONDS = 3600


class SetupPages(ThreadingHTTPServer):
    def __init__(
        self, settings: Settings, manifest: Manifest, port: int, keep: Callable[[NewApp], None]
    ) -> None:
        try:
            super().__init__(("127.0.0.1", port), _PageHandler)
        except OSError as error:
            raise UsageError(
                f"Cannot listen on port {port} ({error.strerror}); choose another --port."
            ) from None
        self._settings = settings
        self._manifest = manifest
        self._keep = keep
        # Known only to this terminal, so another user of the machine cannot plant an App of theirs.
        self._state = secrets.token_urlsafe(24)
        self._origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self._origin}/?state={self._state}"
        self.one_at_a_time = threading.Lock()
        self._outcome: queue.SimpleQueue[NewApp | FixboxError] = queue.SimpleQueue()

    def wait(self) -> NewApp:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        try:
            outcome = self._outcome.get(timeout=WAIT_SECONDS)
        except queue.Empty:
            raise FixboxError("No App was created within GitHub's hour; run setup again.") from None
        finally:
            self.shutdown()
        with self.one_at_a_time:  # Lets the last page reach the browser.
            if isinstance(outcome, FixboxError):
                raise outcome
            return outcome

    def page(self, path: str, query: dict[str, str]) -> tuple[int, str]:
        if not hmac.compare_digest(query.get("state", "").encode(), self._state.encode()):
            return 403, render("setup/problem.html", message="Open the link that your terminal shows.")
        if path != "/created" or not query.get("code"):
            return 200, render(
                "setup/start.html",
                manifest=self._manifest,
                host=self._settings.github.host,
                action=self._manifest.form_url(self._settings.github.git_url, self._state),
                fields=json.dumps(self._manifest.fields(f"{self._origin}/created")),
            )
        try:
            app = convert(self._settings, query["code"])
            self._keep(app)
        except NotFound:
            message = "GitHub's code is used or expired. Delete the App there, then open the link again."
            return 400, render("setup/problem.html", message=message)
        except TryLater as error:
            return 502, render("setup/problem.html", message=f"{error} Reload this page to go on.")
        except FixboxError as error:
            self._outcome.put(error)
            return 500, render("setup/problem.html", message=str(error))
        self._outcome.put(app)
        return 200, render("setup/created.html", app=app)


class _PageHandler(BaseHTTPRequestHandler):
    server: SetupPages

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        with self.server.one_at_a_time:
            status, page = self.server.page(url.path, dict(parse_qsl(url.query)))
            body = page.encode()
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
            self.send_header("Referrer-Policy", "strict-origin")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The address holds the one-time code."""
