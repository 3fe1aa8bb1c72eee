"""Health, readiness and metrics. They name no repository, so they need no sign-in."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pipeline.errors import FixboxError
from pipeline.services import Services
from pipeline.telemetry.metrics import CONTENT_TYPE, exposition
from webhooks.figures import figures


def probe_routes(services: Services, unready: Callable[[], str | None]) -> list[Route]:
    store = services.store

    async def health(_request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    def readiness(_request: Request) -> Response:
        # The broker is not asked: with it down, events are still stored, and nothing is lost.
        try:
            paused, problem = store.facts.paused, unready()
        except FixboxError:
            paused, problem = False, "The database does not answer."
        if problem:
            return JSONResponse({"status": "unready", "reason": problem}, 503)
        return JSONResponse({"status": "ready", "paused": paused})

    def metrics(_request: Request) -> Response:
        try:
            return Response(exposition(figures(services)), media_type=CONTENT_TYPE)
        except FixboxError:
            return Response("The database does not answer.\n", 503)

    return [Route("/healthz", health), Route("/readyz", readiness), Route("/metrics", metrics)]
