"""What every request passes through: the session, the CSRF check, and the headers that confine a page."""

import hmac
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dashboard import access, sign_in
from dashboard.visit import Problem, Visit
from pipeline.errors import FixboxError
from pipeline.services import Services

MAX_FORM_BYTES = 256_000

Page = Callable[[Visit], Response]


def endpoint(services: Services, page: Page, *, public: bool) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        body = b""
        try:
            async for chunk in request.stream():
                if len(body := body + chunk) > MAX_FORM_BYTES:
                    break
        except ClientDisconnect:
            return Response(status_code=400)
        return await run_in_threadpool(_answer, Visit(request, services), body, page, public)

    return answer


def _answer(visit: Visit, body: bytes, page: Page, public: bool) -> Response:
    visit.form = dict(parse_qsl(body[:MAX_FORM_BYTES].decode(errors="replace")))
    try:
        try:
            visit.session = access.find_session(visit.services, visit.cookie("session"))
            if len(body) > MAX_FORM_BYTES:
                raise Problem(413, "too_long")
            if visit.request.method == "POST":
                _check_form(visit)
            elif not public and (visit.session is None or sign_in.is_outdated(visit)):
                return sign_in.ask(visit)
            return page(visit)
        except Problem as problem:
            if problem.values["kind"] in ("no_run", "no_repository") and sign_in.may_be_news(visit):
                return sign_in.ask(visit)
            return visit.page("problem.html", problem.status, **problem.values)
    except FixboxError as error:
        # The message can name the database or GitHub's server, which is no business of a stranger's.
        detail = str(error) if visit.session else ""
        visit.session = None
        outage = Problem(503, "unavailable", detail, typed=visit.form.get("text", ""))
        return visit.page("problem.html", outage.status, **outage.values)


def _check_form(visit: Visit) -> None:
    if visit.request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise Problem(403, "forged")
    typed = visit.form.get("text", "")
    if visit.session is None:
        raise Problem(401, "signed_out", typed=typed)
    if not hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.session.csrf.encode()):
        raise Problem(403, "forged", typed=typed)


class Confined:
    """Adds the headers to every answer, errors and static files included."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        github = urlsplit(services.settings.github.git_url)
        # Browsers hold a form's redirects to form-action too, and renewing a session passes through GitHub.
        renewal = f" {github.scheme}://{github.netloc}" if access.github_sign_in(services) else ""
        self._headers = {
            "content-security-policy": (
                "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                f"connect-src 'self'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'{renewal}"
            ),
            "x-content-type-options": "nosniff",
            "x-frame-options": "DENY",
            "referrer-policy": "no-referrer",
            "cross-origin-opener-policy": "same-origin",
            "cross-origin-resource-policy": "same-origin",
            "cache-control": "no-store",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_confined)
