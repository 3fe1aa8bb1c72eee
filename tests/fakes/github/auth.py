"""Who is calling, and what they may do."""

import base64
import time
from contextlib import suppress

import jwt

from tests.fakes.github.repository import WRITERS
from tests.fakes.github.state import private_key
from tests.fakes.github.wire import Refusal, found

APP = "the App itself"


def identify(hub, request):
    """APP, a Token, or None for a stranger."""
    scheme, _, credential = request.headers.get("Authorization", "").partition(" ")
    if not scheme:
        return None
    if scheme.lower() == "basic":
        user, _, credential = base64.b64decode(credential).decode().partition(":")
        if credential.startswith("ghs_") and user != "x-access-token":
            raise Refusal(401, "Bad credentials")
    elif scheme == "Bearer" and credential.startswith("eyJ"):
        return _check_jwt(hub, credential)
    token = hub.tokens.get(credential)
    if token is None or token.expires < time.time():
        raise Refusal(401, "Bad credentials")
    if token.early_refusals:
        status = token.early_refusals.pop(0)
        raise Refusal(
            status, "Bad credentials" if status == 401 else "Resource not accessible by integration"
        )
    if token.installation and token.installation.suspended_at:
        raise Refusal(403, "This installation has been suspended")
    return token


def authorise(caller, repository, needs):
    """`needs` is like "issues:write"; with "issues|pull_requests:write" either will do."""
    names, level = needs.split(":")
    if caller == APP:
        raise Refusal(401, "Bad credentials")
    if level == "read" and not found(repository).private and names != "collaborators":
        return
    if not reaches(caller, found(repository)):
        if repository.private:
            raise Refusal(404, "Not Found")
        raise (
            Refusal(403, "Resource not accessible by integration")
            if caller
            else Refusal(401, "Requires authentication")
        )
    granted = [caller.permissions.get(name) for name in names.replace("collaborators", "metadata").split("|")]
    if "write" not in granted and level not in granted:
        who = "integration" if caller.installation else "personal access token"
        raise Refusal(403, f"Resource not accessible by {who}")
    for_writers = needs in ("contents:write", "collaborators:read")
    if for_writers and not caller.installation and repository.role(caller.login) not in WRITERS:
        raise Refusal(403, "Must have push access to this repository")


def reaches(token, repository):
    if token is None:
        return False
    if token.installation is None:
        return repository.role(token.login) != "none"
    narrowed_out = token.repositories is not None and repository not in token.repositories
    return repository.installation is token.installation and not narrowed_out


def _check_jwt(hub, text):
    options = {"require": ["exp", "iat", "iss"]}
    for name in hub.app.keys:
        with suppress(jwt.PyJWTError):
            claims = jwt.decode(text, private_key(name).public_key(), algorithms=["RS256"], options=options)
            break
    else:
        raise Refusal(401, "A JSON web token could not be decoded")
    if str(claims["iss"]) not in (str(hub.app.id), hub.app.client_id):
        raise Refusal(401, "'Issuer' claim ('iss') does not name this App")
    if claims["exp"] > time.time() + 600:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
    return APP
