"""`POST /webhooks/jira`: Jira's own webhooks, and Automation's "Send web request"."""

import base64
import hmac
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request

from pipeline.config.settings import Settings
from pipeline.jira.deliveries import as_deliveries
from pipeline.jira.payloads import BadPayload
from pipeline.store.deliveries import Delivery
from webhooks.intake import delivery_id, json_object, require_signature


def receive(request: Request, body: bytes, settings: Settings) -> list[Delivery]:
    headers, jira = request.headers, settings.jira
    static = jira.static_secret.get_secret_value() if jira.static_secret else ""
    if "x-hub-signature" in headers or not static:
        require_signature(body, headers.get("x-hub-signature"), jira.webhook_secret, "jira.webhook_secret")
    elif not hmac.compare_digest(static.encode(), _offered_secret(request)):
        raise HTTPException(401, "The secret does not match; send `jira.static_secret` as X-Fixbox-Secret.")
    id = delivery_id("jira", headers.get("x-atlassian-webhook-identifier"), body)
    try:
        return as_deliveries(id, json_object(body), jira)
    except BadPayload as error:
        raise HTTPException(400, str(error)) from None


def _offered_secret(request: Request) -> bytes:
    """Automation can set a header, recent Data Center a password, and the oldest only an address."""
    if header := request.headers.get("x-fixbox-secret"):
        return header.encode("latin-1")
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return request.query_params.get("secret", "").encode(errors="replace")
