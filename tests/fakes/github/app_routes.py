"""The API outside any one repository: the App, its tokens and deliveries, and users."""

import secrets
from datetime import UTC, datetime

from tests.fakes.github import auth, shapes
from tests.fakes.github.repository import WRITERS
from tests.fakes.github.state import Token, pem, private_key
from tests.fakes.github.wire import Refusal, Reply, api, found


def _installation(hub, installation_id):
    return found(next((each for each in hub.installations.values() if each.id == installation_id), None))


@api("GET /meta")
def get_meta(hub, request):
    return {"verifiable_password_authentication": False}


@api("GET /app", "app")
def get_app(hub, request):
    return shapes.app(hub, hub.app)


@api("GET /app/installations", "app")
def list_installations(hub, request):
    return request.page(list(hub.installations.values()), shapes.installation)


@api("GET /repos/{owner}/{repo}/installation", "app")
def get_installation(repository, request):
    return shapes.installation(found(repository.installation))


@api("POST /app/installations/{installation_id}/access_tokens", "app")
def mint_token(hub, request, installation_id):
    installation, asked = _installation(hub, installation_id), request.json
    if installation.suspended_at:
        raise Refusal(403, "This installation has been suspended")
    permissions = asked.get("permissions", installation.permissions) | {"metadata": "read"}
    if any(installation.permissions.get(name) not in (level, "write") for name, level in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    known = {
        key: each
        for each in installation.repositories
        for key in (each.id, each.full_name.split("/")[1].lower())
    }
    wanted = [name.lower() for name in asked.get("repositories", [])] + asked.get("repository_ids", [])
    if any(key not in known for key in wanted):
        raise Refusal(422, "There is at least one repository that does not exist or is not accessible.")
    token = Token(hub.bot, permissions, installation, [known[key] for key in wanted] or None)
    token.early_refusals = list(hub.token_lag)
    text = f"ghs_{hub.app.id}_" + ".".join(secrets.token_urlsafe(size) for size in (27, 290, 64))
    hub.tokens[text] = token
    expires = datetime.fromtimestamp(token.expires, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    narrowed = {"repositories": list(map(shapes.repository, token.repositories))} if wanted else {}
    return Reply(201, {"token": text, "expires_at": expires, "permissions": permissions} | narrowed)


@api("GET /installation/repositories", "token")
def list_repositories(hub, request):
    if request.caller.installation is None:
        raise Refusal(403, "You must authenticate with an installation access token")
    reached = [each for each in hub.repositories if auth.reaches(request.caller, each)]
    return request.page(reached, shapes.repository, "repositories")


@api("GET /app/hook/deliveries", "app")
def list_deliveries(hub, request):
    log, size = hub.deliveries.log, min(int(request.query.get("per_page", 30)), 100)
    end = int(request.query.get("cursor", f"v1_{len(log)}").removeprefix("v1_"))
    start = max(end - size, 0)
    shown = [shapes.delivery(each) for each in reversed(log[start:end])]
    return Reply(200, shown, request.link(cursor=f"v1_{start}") if start else {})


@api("GET /app/hook/deliveries/{delivery_id}", "app")
def get_delivery(hub, request, delivery_id):
    delivery = found(next((each for each in hub.deliveries.log if each.id == delivery_id), None))
    return shapes.delivery(delivery) | {
        "request": {"headers": {"X-GitHub-Event": delivery.event}, "payload": delivery.payload},
        "response": {"headers": {}, "payload": delivery.response},
    }


@api("POST /app-manifests/{code}/conversions")
def convert_manifest(hub, request, code):
    app = hub.app = found(hub.manifest_codes.pop(code, None))
    keys = {name: getattr(app, name) for name in ("client_id", "client_secret", "webhook_secret")}
    return Reply(201, shapes.app(hub, app) | keys | {"pem": pem(private_key())})


@api("PATCH /app/hook/config", "app")
def configure_webhook(hub, request):
    hub.app.webhook_secret = request.json.get("secret", hub.app.webhook_secret)
    return {"content_type": "json", "secret": "********"}


@api("GET /users/{username}")
def get_user(hub, request, username):
    if request.caller == auth.APP:
        raise Refusal(401, "Bad credentials")
    return shapes.profile(hub, username)


@api("GET /user", "token")
def get_own_user(hub, request):
    if request.caller.installation:
        raise Refusal(403, "Resource not accessible by integration")
    return shapes.profile(hub, request.caller.login)


def _visible(request, installation):
    if not request.caller.through_app:
        raise Refusal(403, "You must authenticate with an access token authorized to a GitHub App")
    return [each for each in installation.repositories if request.caller.login in each.roles]


@api("GET /user/installations", "token")
def list_own_installations(hub, request):
    visible = [each for each in hub.installations.values() if _visible(request, each)]
    return request.page(visible, shapes.installation, "installations")


@api("GET /user/installations/{installation_id}/repositories", "token")
def list_own_repositories(hub, request, installation_id):
    def with_rights(repository):
        role = repository.role(request.caller.login)
        rights = {"admin": role == "admin", "push": role in WRITERS, "pull": True}
        return shapes.repository(repository) | {"permissions": rights}

    return request.page(_visible(request, _installation(hub, installation_id)), with_rights, "repositories")
