"""The pages' addresses. A route needs a session unless it says otherwise."""

from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from dashboard import (
    comments,
    decisions,
    deliveries,
    exports,
    inbox,
    overview,
    repositories,
    run_page,
    sign_in,
    sources,
    spend,
)
from dashboard.guard import Confined, Page, endpoint
from dashboard.rendering import asset
from dashboard.visit import Problem, Visit
from pipeline.services import Services


def make_pages(services: Services) -> ASGIApp:
    def route(path: str, page: Page, *methods: str, public: bool = False) -> Route:
        return Route(path, endpoint(services, page, public=public), methods=methods or ["GET"])

    routes = [
        route("/", inbox.page),
        route("/overview", overview.page),
        route("/spend", spend.page),
        route("/deliveries", deliveries.page),
        route("/repositories", repositories.listing),
        route("/repository", repositories.page),
        route("/repository/check", repositories.check, "POST"),
        route("/repository/start", repositories.start, "POST"),
        route("/runs.{format}", exports.runs),
        route("/audit.{format}", exports.audit),
        route("/runs/{run}", run_page.page),
        route("/runs/{run}/live", run_page.live),
        route("/runs/{run}/diff", run_page.diff_part),
        route("/runs/{run}/test", sources.named_test),
        route("/runs/{run}/source", sources.named_place),
        route("/runs/{run}/comments", comments.save, "POST"),
        route("/runs/{run}/timeline", run_page.timeline_part),
        route("/runs/{run}/patch", run_page.patch_file),
        route("/runs/{run}/receipt", run_page.receipt_file),
        route("/runs/{run}/decision", decisions.decide, "POST"),
        route("/logout", sign_in.logout, "POST"),
        route("/login", sign_in.login, public=True),
        route("/login/github", sign_in.start, public=True),
        route("/login/callback", sign_in.callback, public=True),
        Route("/static/{name}", asset),
        route("/{anything:path}", _missing, public=True),
    ]
    return Confined(Router(routes, redirect_slashes=False), services)


def _missing(_visit: Visit) -> Response:
    raise Problem(404, "no_page")
