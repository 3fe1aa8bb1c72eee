"""One request to a page: who asks, and the ways to answer."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from dashboard.access import Viewer
from dashboard.rendering import render
from pipeline.errors import FixboxError
from pipeline.runs.change import Change, Options, Repository
from pipeline.runs.run import Run
from pipeline.services import Services
from pipeline.store.summaries import audiences

Cookie = Literal["session", "state", "wanted", "view"]


class Problem(Exception):
    """Ends a request with a page that says why."""

    def __init__(
        self, status: int, kind: str, detail: str = "", *, run: str | None = None, typed: str = ""
    ) -> None:
        super().__init__(kind)
        self.status = status
        self.values = {"kind": kind, "detail": detail, "run_id": run, "typed": typed}
        """`kind` picks the wording in problem.html. What a person typed is handed back, not lost."""


@dataclass
class Visit:
    request: Request
    services: Services
    session: Viewer | None = None
    form: dict[str, str] = field(default_factory=dict)

    @property
    def viewer(self) -> Viewer:
        if self.session is None:
            raise Problem(401, "signed_out")
        return self.session

    @property
    def root(self) -> str:
        """Every link is relative, so the pages work under any prefix that a proxy gives them."""
        return "../" * (self.request.scope["path"].count("/") - 1) or "./"

    @property
    def is_fetch(self) -> bool:
        return "x-fixbox-fetch" in self.request.headers

    @cached_property
    def audiences(self) -> dict[str, tuple[str, str]]:
        """Those with runs that the viewer may see, each with its repository's name and one of its runs."""
        found = audiences(self.services.store.database)
        return {audience: known for audience, known in found.items() if self.viewer.is_in(audience)}

    @property
    def typed(self) -> str:
        """Exactly as in its box: a browser sends each line break as CRLF."""
        return self.form.get("text", "").replace("\r\n", "\n")

    def require_writer(self, repository: Repository) -> None:
        if self.viewer.is_operator:
            return
        try:
            writes = self.services.open_forge(repository, Options()).can_write(self.viewer.login)
        except FixboxError as error:
            raise Problem(503, "unconfirmed", str(error), typed=self.typed) from None
        if not writes:
            raise Problem(403, "no_writer", repository.name, typed=self.typed)

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def number(self, name: str, default: int = 0) -> int:
        if not re.fullmatch("[0-9]{0,15}", text := self.query(name)):
            raise Problem(400, "bad_address", name)
        return int(text or default)

    def run(self) -> tuple[Run, Change]:
        """The run in the address. One that is hidden looks like one that does not exist."""
        id = self.request.path_params["run"]
        found = self.services.store.runs.get(id) if re.fullmatch("[0-9a-f]+", id) else None
        if found is None or not self.viewer.sees(found[1]):
            raise Problem(404, "no_run", typed=self.typed)
        return found

    def html(self, template: str, /, **values: Any) -> str:
        paused = self.session is not None and self.services.store.facts.paused
        return render(template, root=self.root, viewer=self.session, paused=paused, **values)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return HTMLResponse(self.html(template, **values), status)

    def redirect(self, path: str) -> Response:
        return RedirectResponse(self.root + path.lstrip("/"), 303)

    def cookie(self, kind: Cookie) -> str:
        return self.request.cookies.get(self._cookie_name(kind), "")

    def set_cookie(self, response: Response, kind: Cookie, value: str, seconds: int) -> None:
        name = self._cookie_name(kind)
        response.set_cookie(name, value, seconds, secure=self._is_secure, httponly=True, samesite="lax")

    def _cookie_name(self, kind: Cookie) -> str:
        # Browsers share cookies between ports, and the demo may run beside a real service.
        port = re.search(":([0-9]+)$", self.request.headers.get("host", ""))
        return f"{'__Host-' if self._is_secure else ''}fixbox_{kind}{port[1] if port else ''}"

    @property
    def _is_secure(self) -> bool:
        """A proxy may end TLS and hide the host, so only a browser on this machine gets a plain cookie."""
        if self.request.scope["scheme"] == "https":
            return True
        is_local = re.fullmatch(
            r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", self.request.headers.get("host", "")
        )
        proxied = "x-forwarded-for" in self.request.headers or "forwarded" in self.request.headers
        return urlsplit(self.services.settings.public_url or "").scheme == "https" and (
            proxied or not is_local
        )
