"""Signing in, through the GitHub App or by the secret link, and signing out."""

import hmac
import re
import secrets
import time
from dataclasses import replace

from starlette.responses import RedirectResponse, Response

from dashboard import access
from dashboard.visit import Visit
from pipeline.errors import FixboxError

STATE_SECONDS = 600
FRESH_SECONDS = 60
_OWN_PATH = re.compile(r"/(\w[\w.]*(/\w+)*)?(\?[!$-\[\]-~]{0,2500})?", re.ASCII)


def ask(visit: Visit) -> Response:
    """Answers in place of a page that needs a session, and leads back to it."""
    if visit.is_fetch:
        return Response(status_code=401)
    wanted = _address(visit)
    if visit.session:
        return _to_github(visit, wanted)
    response = _page(visit, 401, wanted)
    if _own_path(wanted) != "/":  # the secret link is the same for every page, and cannot carry it
        signed = access.sign(visit.services.store, "wanted", wanted)
        visit.set_cookie(response, "wanted", signed, STATE_SECONDS)
    return response


def is_outdated(visit: Visit) -> bool:
    """Whether GitHub must be asked again what this person can read."""
    viewer = visit.viewer
    if viewer.needs_renewal or viewer.is_operator or visit.is_fetch:
        return viewer.needs_renewal
    changed_at = visit.services.store.facts.repositories_changed_at
    return viewer.since < changed_at < time.time()  # another server's clock may be ahead


def may_be_news(visit: Visit) -> bool:
    """What is hidden may have been opened to them since sign-in. It asks alike for what does not exist."""
    viewer = visit.viewer
    if viewer.is_operator or visit.is_fetch or visit.request.method != "GET":
        return False
    address = _address(visit)
    asked = viewer.came_for == address and time.time() < viewer.since + FRESH_SECONDS
    return not asked and _own_path(address) == address


def _address(visit: Visit) -> str:
    query = visit.request.scope["query_string"].decode(errors="replace")
    return str(visit.request.scope["path"]) + (f"?{query}" if query else "")


def login(visit: Visit) -> Response:
    wanted = visit.query("next")
    if token := visit.query("token"):
        if not access.is_secret_link(visit.services, token):
            return _page(visit, 403, wanted, "bad_link")
        earlier = access.unsign(visit.services.store, "wanted", visit.cookie("wanted"), STATE_SECONDS)
        response = _admit(visit, access.operator(), wanted or str(earlier or ""))
        if earlier:
            visit.set_cookie(response, "wanted", "", 0)
        return response
    return visit.redirect(_own_path(wanted)) if visit.session else _page(visit, 200, wanted)


def start(visit: Visit) -> Response:
    return _to_github(visit, visit.query("next"))


def callback(visit: Visit) -> Response:
    github = access.github_sign_in(visit.services)
    started = access.unsign(visit.services.store, "state", visit.cookie("state"), STATE_SECONDS)
    if github is None or not isinstance(started, list):
        return _page(visit, 400, "/", "bad_state")
    state, wanted = started
    if not hmac.compare_digest(state.encode(), visit.query("state").encode()):
        return _page(visit, 400, wanted, "bad_state")
    if not (code := visit.query("code")):
        return _page(visit, 403, wanted, "declined")
    try:
        viewer = access.from_github(github.complete(code, _callback_url(visit)))
    except FixboxError as error:
        return _page(visit, 403, wanted, "refused", str(error))
    if not (viewer.repositories or access.is_administrator(visit.services, viewer)):
        access.close_session(visit.services.store, visit.cookie("session"))
        return _page(visit, 403, wanted, "no_repository", viewer.login)
    response = _admit(visit, replace(viewer, came_for=wanted), wanted)
    visit.set_cookie(response, "state", "", 0)
    return response


def logout(visit: Visit) -> Response:
    access.close_session(visit.services.store, visit.cookie("session"))
    response = visit.redirect("/login")
    visit.set_cookie(response, "session", "", 0)
    return response


def _to_github(visit: Visit, wanted: str) -> Response:
    if (github := access.github_sign_in(visit.services)) is None:
        return visit.redirect("/login")
    state = secrets.token_urlsafe(32)
    response = RedirectResponse(github.authorize_url(_callback_url(visit), state), 303)
    started = access.sign(visit.services.store, "state", [state, _own_path(wanted)])
    visit.set_cookie(response, "state", started, STATE_SECONDS)
    return response


def _admit(visit: Visit, viewer: access.Viewer, wanted: str) -> Response:
    if visit.session:
        access.close_session(visit.services.store, visit.cookie("session"))
        if visit.session.login == viewer.login:  # the forms in their other tabs stay good
            viewer = replace(viewer, csrf=visit.session.csrf)
    response = visit.redirect(_own_path(wanted))
    visit.set_cookie(response, "session", access.open_session(visit.services.store, viewer), viewer.lifetime)
    return response


def _page(visit: Visit, status: int, wanted: str, problem: str = "", detail: str = "") -> Response:
    visit.session = None
    github = access.github_sign_in(visit.services) is not None
    return visit.page(
        "sign_in.html", status, github=github, wanted=_own_path(wanted), problem=problem, detail=detail
    )


def _callback_url(visit: Visit) -> str:
    return (visit.services.settings.public_url or str(visit.request.base_url)).rstrip("/") + "/login/callback"


def _own_path(wanted: str) -> str:
    """Sign-in leads only to our own pages."""
    return wanted if _OWN_PATH.fullmatch(wanted) and not wanted.startswith("/log") else "/"
