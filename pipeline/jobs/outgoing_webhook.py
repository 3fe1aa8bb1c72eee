"""Posts each notice to `notify.url`, signed, in a body that Slack's incoming webhooks accept."""

import hashlib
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
from pipeline.phases.budgets import WARNINGS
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
        _post_budget_warnings(services, lease, change)


def _post_budget_warnings(services: Services, lease: Lease, change: Change) -> None:
    """Each goes out with the report of the change that set it off, and so from one worker."""
    facts = services.store.facts
    for key, warning in facts.all(WARNINGS).items():
        if warning["change"] == change.id and not warning["posted"]:
            body = {
                "text": html.escape(warning["text"], quote=False),
                "id": (id := f"budget:{hashlib.sha256(key.encode()).hexdigest()[:16]}"),
                "event": warning["event"],
                "sent_at": now().isoformat(timespec="seconds"),
                "budget": warning["budget"],
            }
            run = services.store.runs.of_change(change.id)[-1]
            _deliver(services, lease, run, id, json.dumps(body).encode())
            facts.put(WARNINGS, key, warning | {"posted": True})


def _send(services: Services, lease: Lease, change: Change, run: Run, notice: Notice) -> None:
    _deliver(services, lease, run, notice.key, _body(run, change, notice, services.run_url(run.id)))


def _deliver(services: Services, lease: Lease, run: Run, id: str, body: bytes) -> None:
    if (status := _post(services.settings, id, body)) < 300:
        return
    problem = f"`notify.url` answered {status}"
    if status in (408, 429) or status >= 500:
        raise TryLater(f"{problem}; wait until it recovers.")
    log.error("%s to the notice %s; check the address.", problem, id)
    with services.store.edit(run.change, lease) as edit:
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
    for suffix, secret in (("", settings.notify.secret), ("-Previous", settings.notify.previous_secret)):
        if secret:
            digest = hmac.new(secret.get_secret_value().encode(), body, "sha256").hexdigest()
            headers[f"X-Hub-Signature-256{suffix}"] = f"sha256={digest}"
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
