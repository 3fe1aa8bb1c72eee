"""Health, readiness and metrics. They name no repository, so they need no sign-in."""

import time
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pipeline.errors import FixboxError
from pipeline.services import Services
from pipeline.store.facts import WORKER_SILENT_SECONDS
from pipeline.store.store import Store
from pipeline.telemetry.metrics import CONTENT_TYPE, Family, exposition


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
            return Response(exposition(_figures(store)), media_type=CONTENT_TYPE)
        except FixboxError:
            return Response("The database does not answer.\n", 503)

    return [Route("/healthz", health), Route("/readyz", readiness), Route("/metrics", metrics)]


def _figures(store: Store) -> list[Family]:
    cost, tokens = store.runs.spending()
    deliveries: dict[tuple[str, ...], float] = {(a, b): count for a, b, count in store.deliveries.counts()}
    jobs = dict.fromkeys(("delivery", "work", "report", "timer"), 0) | store.jobs.backlog()
    workers = store.facts.all("worker").values()
    ready = sum(not w["problem"] and w["seen_at"] > time.time() - WORKER_SILENT_SECONDS for w in workers)
    return [
        Family("fixbox_runs", "Stored runs, by state.", store.runs.counts(), ["state"]),
        Family("fixbox_deliveries", "Stored deliveries.", deliveries, ["source", "state"]),
        Family("fixbox_jobs", "Jobs that are due or being done.", jobs, ["kind"]),
        Family(
            "fixbox_oldest_job_seconds", "How long the oldest unclaimed job has been due.", store.jobs.delay()
        ),
        Family("fixbox_workers_ready", "Workers that passed their sandbox check and are alive.", ready),
        Family("fixbox_paused", "1 while the operator has paused Fixbox.", store.facts.paused),
        Family("fixbox_model_cost_usd", "What the stored runs cost, where the price is known.", cost),
        Family("fixbox_model_tokens", "Tokens that the stored runs used.", tokens),
    ]
