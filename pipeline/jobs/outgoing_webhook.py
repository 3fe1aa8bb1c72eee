"""Posts each notice to `notify.url`, signed, in a body that Slack's incoming webhooks accept."""

import hmac
import html
import json
import logging
import os
import ssl
from functools import partial

from pipeline.config.settings import Settings
from pipeline.errors import TryLater
from pipeline.gates.notices import Notice
from pipeline.gates.public import as_json
from pipeline.requests.telling import tell
from pipeline.runs.change import Change
from pipeline.runs.identifiers import now
from pipeline.runs.run import Run
from pipeline.services import Services
from pipeline.store.jobs import Lease
from pipeline.untrusted.outgoing import inert_line

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
_OF_THE_RUN = ("id", "change", "kind", "state", "repository", "pull_request", "verdict", "strength", "flags")


def post_notices(services: Services, change: Change, lease: Lease) -> None:
    if services.settings.notify.url:
        runs = services.store.runs.of_change(change.id)
        tell(services.store, lease, change, runs, "webhook", partial(_send, services, lease, change))


def _send(services: Services, lease: Lease, change: Change, run: Run, notice: Notice) -> None:
    if (
        status := _post(services.settings, notice.key, _body(run, change, notice, services.run_url(run.id)))
    ) < 300:
        return
    problem = f"`notify.url` answered {status}"
    if status in (408, 429) or status >= 500:
        raise TryLater(f"{problem}; wait until it recovers.")
    log.error("%s to the notice %s; check the address.", problem, notice.key)
    with services.store.edit(change.id, lease) as edit:
        edit.note(run, "progress", f"{problem}, so a notice was not delivered; check the address.")


def _body(run: Run, change: Change, notice: Notice, url: str | None) -> bytes:
    """It holds nothing that a fixer wrote, and of a ticket only the key: a channel has other readers."""
    title = change.ticket.key if change.ticket else inert_line(change.title)
    pull = change.pull or change.verified_pull
    links = [
        f"<{address}|{label}>"
        for address, label in ((pull and pull.url, "Pull request"), (url, "Run"))
        if address
    ]
    said = html.escape(f"{change.repository.name}: {title}\n{notice.headline}", quote=False)
    public = as_json(run, change)
    body = {
        "text": " ".join([said, *links]),
        "id": notice.key,
        "event": notice.event,
        "sent_at": now().isoformat(timespec="seconds"),
        "person": notice.person,
        "run": {"url": url, **{key: public[key] for key in _OF_THE_RUN}},
    }
    return json.dumps(body).encode()


def _post(settings: Settings, id: str, body: bytes) -> int:
    import httpx  # slow to import

    assert settings.notify.url
    headers = {"Content-Type": "application/json", "User-Agent": "fixbox", "X-Fixbox-Delivery": id}
    if secret := settings.notify.secret:
        digest = hmac.new(secret.get_secret_value().encode(), body, "sha256").hexdigest()
        headers["X-Hub-Signature-256"] = f"sha256={digest}"
    try:
        trust = ssl.create_default_context(cafile=settings.ca_bundle or os.environ.get("SSL_CERT_FILE"))
        url = settings.notify.url.get_secret_value()
        with httpx.stream(
            "POST", url, content=body, headers=headers, verify=trust, timeout=TIMEOUT_SECONDS
        ) as reply:
            return reply.status_code
    except (httpx.HTTPError, OSError) as error:
        raise TryLater(
            f"`notify.url` cannot be reached ({type(error).__name__}); check it, the proxy and `ca_bundle`."
        ) from None
