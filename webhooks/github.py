"""`POST /webhooks/github`."""

from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request

from pipeline.config.settings import Settings
from pipeline.github.deliveries import as_delivery
from pipeline.github.payloads import BadPayload
from pipeline.store.deliveries import Delivery
from webhooks.intake import delivery_id, json_object
from webhooks.signatures import BodyCheck, WebhookSecret


def authenticate(request: Request, settings: Settings) -> BodyCheck:
    github = settings.github
    secret = WebhookSecret("github", "webhook_secret", github.webhook_secret, github.previous_webhook_secret)
    return secret.expect_signature(request.headers.get("x-hub-signature-256"))


async def receive(request: Request, body: bytes, settings: Settings) -> list[Delivery]:
    headers = request.headers
    if not (event := headers.get("x-github-event")):
        raise HTTPException(400, "The X-GitHub-Event header is missing; name the event in it.")
    id = delivery_id("github", headers.get("x-github-delivery"), body)
    if body.startswith(b"payload="):
        body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
    try:
        return [as_delivery(id, event[:100], json_object(body), settings)]
    except BadPayload as error:
        raise HTTPException(400, str(error)) from None
