"""What a browser meets: signing in and registering an App. Also the storage that holds job logs."""

import json
import re
import secrets
from html import escape
from urllib.parse import urlencode

from tests.fakes.github.state import EVENT_PERMISSIONS, App, Token
from tests.fakes.github.wire import Refusal, Reply, found, web


def _redirect(url, **query):
    return Reply(302, None, {"Location": f"{url}?{urlencode(query)}"})


@web("GET /login/oauth/authorize")
def authorize(hub, request):
    """Signs in `hub.browser_user` at once, as GitHub does for someone who has authorised the App before."""
    query, allowed = request.query, hub.app.callback_urls
    if query.get("client_id") != hub.app.client_id:
        raise Refusal(404, "Not Found")
    if allowed is not None and query["redirect_uri"] not in allowed:
        raise Refusal(400, "The redirect_uri is not associated with this application.")
    code = secrets.token_hex(10)
    hub.oauth_codes[code] = hub.browser_user, query["redirect_uri"]
    return _redirect(query["redirect_uri"], code=code, state=query.get("state", ""))


@web("POST /login/oauth/access_token")
def exchange(hub, request):
    """Every failure is a 200."""
    form = request.form
    login, redirect_uri = hub.oauth_codes.pop(form.get("code"), (None, None))
    valid = (hub.app.client_secret, *hub.app.other_client_secrets)
    if form.get("client_id") != hub.app.client_id or form.get("client_secret") not in valid:
        answer = {"error": "incorrect_client_credentials"}
    elif login is None:
        answer = {"error": "bad_verification_code"}
    elif form.get("redirect_uri", redirect_uri) != redirect_uri:
        answer = {"error": "redirect_uri_mismatch"}
    else:
        answer = {"access_token": "ghu_" + secrets.token_hex(18), "token_type": "bearer", "scope": ""}
        hub.tokens[answer["access_token"]] = Token(login, hub.app.permissions, through_app=True)
    return Reply(200, answer if "json" in request.headers.get("Accept", "") else urlencode(answer).encode())


@web("POST /settings/apps/new")
@web("POST /organizations/{organisation}/settings/apps/new")
def register(hub, request, organisation=None):
    manifest = hub.manifest = json.loads(found(request.form.get("manifest")))
    permissions, events = manifest.get("default_permissions", {}), manifest.get("default_events", [])
    problems = [f"{key} wasn't supplied" for key in ("url", "redirect_url") if not manifest.get(key)]
    problems += [
        f"Default events unsupported: {e}" for e in events if EVENT_PERMISSIONS.get(e) not in permissions
    ]
    if len(manifest.get("name", "")) > 34:
        problems.append("Name cannot be longer than 34 characters")
    if re.match(r"https?://(localhost|127\.)", manifest.get("hook_attributes", {}).get("url", "")):
        problems.append("Hook url is not supported because it isn't reachable over the public Internet")
    if problems:
        return Reply(422, escape("; ".join(problems)).encode(), {"Content-Type": "text/html"})
    # A person can change the name on this page, so the slug is never the one that was asked for.
    slug = re.sub(r"\W+", "-", manifest.get("name", "app").lower()) + "-2"
    code = secrets.token_hex(20)
    owner, callbacks = organisation or hub.browser_user, manifest.get("callback_urls", [])
    hub.manifest_codes[code] = App(hub.next_id(), slug, permissions, events, owner, callbacks)
    return _redirect(manifest["redirect_url"], code=code, state=request.query.get("state", ""))


@web("GET /_storage/log")
def download_log(hub, request):
    if "Authorization" in request.headers:
        raise Refusal(403, "Server failed to authenticate the request.")
    log = found(hub.signed_logs.get(request.query.get("sig")))
    return Reply(200, log.encode("utf-8-sig"), {"Content-Type": "text/plain"})


def _upload(hub, request, path, *, signed=False):
    """A private repository's uploads need a browser's session, or a signed address."""
    assert "Authorization" not in request.headers
    holder = found(next((each for each in hub.repositories if path in each.uploads), None))
    return Reply(
        200, found(holder.uploads[path] if signed or not holder.private else None), {"Content-Type": "*/*"}
    )


@web("GET /user-attachments/files/{file}/{name}")
def download_file(hub, request, file, name):
    return _upload(hub, request, f"files/{file}/{name}")


@web("GET /user-attachments/assets/{image}")
def download_image(hub, request, image):
    return _upload(hub, request, f"assets/{image}")


@web("GET /_storage/assets/{image}")
def download_signed_image(hub, request, image):
    return _upload(
        hub,
        request,
        f"assets/{image.removesuffix('.png')}",
        signed=request.query == {"jwt": "signed", "v": "1"},
    )
