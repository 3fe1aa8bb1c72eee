"""From GitHub's payloads to stored deliveries, whether they were sent to us or we had to fetch them."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pipeline.config.settings import Settings
from pipeline.github.about import about
from pipeline.github.events import CommentCreated, GitHubEvent, IssueLabelled, IssueOpened, RepositoryEvent
from pipeline.github.payloads import Ignored, parse
from pipeline.services import Services
from pipeline.store.cursors import polling_since
from pipeline.store.deliveries import Delivery
from pipeline.untrusted.payloads import BadPayload

if TYPE_CHECKING:
    from pipeline.github.client.connection import GitHub

log = logging.getLogger(__name__)

LABEL = "fixbox"
OVERLAP_SECONDS = 15 * 60
"""GitHub's list of deliveries can lag, so each look goes back over the end of the last."""


def as_delivery(id: str, name: str, payload: dict[str, Any], settings: Settings) -> Delivery:
    return replace(_read(id, name, payload, settings), about=about(payload))


def _read(id: str, name: str, payload: dict[str, Any], settings: Settings) -> Delivery:
    event = parse(name, payload, app_id=settings.github.app_id)
    if isinstance(action := payload.get("action"), str):
        name = f"{name}.{action[:50]}"
    if isinstance(event, Ignored):
        repository = payload.get("repository")
        where = repository.get("full_name") if isinstance(repository, dict) else None
        where = where[:200] if isinstance(where, str) else None
        return Delivery(id, "github", name, where, state="ignored", reason=event.reason)
    where = event.repository.full_name if isinstance(event, RepositoryEvent) else None
    if reason := _not_for_us(event, settings):
        return Delivery(id, "github", name, where, state="ignored", reason=reason)
    return Delivery(id, "github", name, where, key=event.key, data=event.model_dump_json())


def _not_for_us(event: GitHubEvent, settings: Settings) -> str | None:
    """What can be told from the payload alone, so that most of a busy repository's events cost no job."""
    if isinstance(event, RepositoryEvent) and not settings.github.serves(
        event.repository.full_name.split("/")[0]
    ):
        return "The account is not in `github.allowed_accounts`."
    if isinstance(event, IssueLabelled) and event.label.lower() != LABEL:
        return f"The label is not `{LABEL}`."
    if isinstance(event, IssueLabelled | IssueOpened | CommentCreated) and event.sender.is_bot:
        return "Bots cannot command Fixbox."
    return None


def catch_up(services: Services, github: "GitHub") -> None:
    """GitHub never sends a failed delivery again, so we fetch those that we do not have."""
    store, days = services.store, services.settings.retention.delivery_days

    def is_stored(guid: str) -> bool:
        return store.deliveries.get(f"github:{guid}") is not None

    with polling_since(store.facts, "github", overlap=OVERLAP_SECONDS, kept_days=days) as since:
        for missed in github.missed_deliveries(since, is_stored):
            id = f"github:{missed.guid}"
            try:
                delivery = as_delivery(id, missed.event, missed.payload, services.settings)
            except BadPayload as error:
                delivery = Delivery(id, "github", missed.event, state="ignored", reason=str(error))
            if store.deliveries.add([delivery]):
                log.info("Fetched the missed delivery %s (%s).", missed.guid, delivery.event)
