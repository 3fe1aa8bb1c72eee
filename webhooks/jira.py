"""`POST /webhooks/jira`: Jira's own webhooks, and Automation's "Send web request"."""

import base64
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request

from pipeline.config.settings import Settings
from pipeline.jira.deliveries import as_deliveries
from pipeline.jira.payloads import BadPayload
from pipeline.store.deliveries import Delivery
from webhooks.intake import delivery_id, json_object
from webhooks.signatures import BodyCheck, WebhookSecret


def authenticate(request: Request, settings: Settings) -> BodyCheck:
    headers, jira = request.headers, settings.jira
    if "x-hub-signature" in headers or not jira.static_secret:
        secret = WebhookSecret("jira", "webhook_secret", jira.webhook_secret, jira.previous_webhook_secret)
        return secret.expect_signature(headers.get("x-hub-signature"))
    secret = WebhookSecret("jira", "static_secret", jira.static_secret, jira.previous_static_secret)
    return secret.expect_itself(_offered_secret(request))


async def receive(request: Request, body: bytes, settings: Settings) -> list[Delivery]:
    headers, jira = request.headers, settings.jira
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
