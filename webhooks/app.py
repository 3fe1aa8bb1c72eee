"""The HTTP service: webhooks, probes and the reviewer's pages."""

from collections.abc import Awaitable, Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from dashboard.app import make_pages
from dashboard.guard import MAX_FORM_BYTES
from pipeline.config.settings import Settings
from pipeline.services import Services
from pipeline.store.deliveries import Delivery
from pipeline.telemetry.sentry import report
from webhooks import github, jira, task
from webhooks.bodies import Bodies, answer_to
from webhooks.intake import Intake
from webhooks.probes import probe_routes
from webhooks.signatures import BodyCheck

BODY_LIMIT = 25 * 2**20
WEBHOOKS_BUDGET, FORMS_BUDGET = 64 * 2**20, 16 * 2**20
"""For all the bodies in hand at once. They are apart, so that slow pages cannot cost a webhook its room."""

Authenticator = Callable[[Request, Settings], BodyCheck]
Receiver = Callable[[Request, bytes, Settings], Awaitable[list[Delivery]]]


def make_app(services: Services, unready: Callable[[], str | None]) -> Starlette:
    """`unready` says why this process's worker takes no jobs, if it has one and it does not."""
    intake, bodies, settings = Intake(services.store.deliveries), Bodies(WEBHOOKS_BUDGET), services.settings

    def webhook(name: str, authenticate: Authenticator, receive: Receiver) -> Route:
        async def deliveries(request: Request) -> list[Delivery]:
            _require_within_limit(int(request.headers.get("content-length") or 0))
            check = authenticate(request, settings)
            with bodies.room() as incoming:
                body = await bodies.read(incoming, request.receive, BODY_LIMIT)
                _require_within_limit(len(body))
                check(body)
                return await receive(request, body, settings)

        async def endpoint(request: Request) -> Response:
            try:
                return [await intake.accept(delivery) for delivery in await deliveries(request)][-1]
            except (HTTPException, ClientDisconnect) as error:
                return answer_to(error)

        return Route(f"/webhooks/{name}", endpoint, methods=["POST"])

    routes: list[BaseRoute] = [
        webhook("github", github.authenticate, github.receive),
        webhook("jira", jira.authenticate, jira.receive),
        webhook("task", task.authenticate, task.receive),
        *probe_routes(services, unready),
        Mount("", Bodies(FORMS_BUDGET).before(make_pages(services), MAX_FORM_BYTES)),
    ]
    return Starlette(routes=routes, exception_handlers={Exception: _unexpected})


def _require_within_limit(size: int) -> None:
    if size > BODY_LIMIT:
        raise HTTPException(413, "The body is over 25 MB; send less.")


def _unexpected(_request: Request, error: Exception) -> Response:
    report(error)
    return JSONResponse({"error": "Fixbox failed unexpectedly; its log has the details."}, 500)
