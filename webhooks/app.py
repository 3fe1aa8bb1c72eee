"""The HTTP service: webhooks, probes and the reviewer's pages."""

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from dashboard.app import make_pages
from pipeline.config.settings import Settings
from pipeline.services import Services
from pipeline.store.deliveries import Delivery
from pipeline.telemetry.sentry import report
from webhooks import github, jira, task
from webhooks.intake import Intake, read_body
from webhooks.probes import probe_routes

Receiver = Callable[[Request, bytes, Settings], Delivery | list[Delivery]]


def make_app(services: Services, unready: Callable[[], str | None]) -> Starlette:
    """`unready` says why this process's worker takes no jobs, if it has one and it does not."""
    intake = Intake(services.store.deliveries)

    def webhook(name: str, receive: Receiver) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                received = receive(request, await read_body(request), services.settings)
                batch = received if isinstance(received, list) else [received]
                return [await intake.accept(delivery) for delivery in batch][-1]
            except HTTPException as refusal:
                return JSONResponse({"error": refusal.detail}, refusal.status_code)
            except ClientDisconnect:
                return Response(status_code=400)

        return Route(f"/webhooks/{name}", endpoint, methods=["POST"])

    routes: list[BaseRoute] = [
        webhook("github", github.receive),
        webhook("jira", jira.receive),
        webhook("task", task.receive),
        *probe_routes(services, unready),
        Mount("", make_pages(services)),
    ]
    return Starlette(routes=routes, exception_handlers={Exception: _unexpected})


def _unexpected(_request: Request, error: Exception) -> Response:
    report(error)
    return JSONResponse({"error": "Fixbox failed unexpectedly; its log has the details."}, 500)
