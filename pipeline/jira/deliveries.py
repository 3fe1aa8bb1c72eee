"""From Jira's events to stored deliveries, whether they were sent to us or we had to poll for them."""

import logging
from typing import TYPE_CHECKING, Any

from pipeline.config.jira import JiraSettings
from pipeline.errors import FixboxError, TryLater
from pipeline.jira.about import about, ticket_key
from pipeline.jira.events import JiraEvent, TicketChanged
from pipeline.jira.markup.text import may_address_us
from pipeline.jira.payloads import Ignored, parse
from pipeline.services import Services
from pipeline.store.cursors import polling_since
from pipeline.store.deliveries import Delivery

if TYPE_CHECKING:
    from pipeline.jira.client.connection import Jira

log = logging.getLogger(__name__)

OVERLAP_SECONDS = 10 * 60
"""Jira's search lags behind its writes, so each poll goes back over the end of the last."""


def as_deliveries(id: str, payload: dict[str, Any], settings: JiraSettings) -> list[Delivery]:
    events, key = parse(payload), ticket_key(payload)
    if isinstance(events, Ignored):
        return [Delivery(id, "jira", "other", state="ignored", reason=events.reason, about=key or None)]
    reason = "It holds no command, and changes nothing that Fixbox watches."
    useful = [_delivery(event, key) for event in events if _matters(event, settings)]
    last = events[-1]
    return useful or [Delivery(id, "jira", last.kind, state="ignored", reason=reason, about=about(last, key))]


def _delivery(event: JiraEvent, ticket: str = "") -> Delivery:
    data = event.model_dump_json()
    return Delivery(event.key, "jira", event.kind, key=event.key, data=data, about=about(event, ticket))


def _matters(event: JiraEvent, settings: JiraSettings) -> bool:
    """What can be told from the event alone, so that most of a busy site's events cost no job."""
    if isinstance(event, TicketChanged):
        if may_address_us(event.description_when_new or ""):
            return True
        return bool(event.adds(settings.label) or event.assigned_to or event.status or event.revised)
    return True


def poll(services: Services, jira: "Jira") -> None:
    from pipeline.jira.polling import events_since  # taking a webhook needs no client

    store, settings = services.store, services.settings
    for project in settings.jira.projects:
        days = settings.retention.delivery_days
        try:
            with polling_since(
                store.facts, f"jira:{project}", overlap=OVERLAP_SECONDS, kept_days=days
            ) as since:
                for event in events_since(jira, project, since):
                    if _matters(event, settings.jira) and not store.deliveries.get(event.key):
                        store.deliveries.add([_delivery(event)])
        except TryLater:
            raise
        except FixboxError as error:
            log.error("Jira project %s cannot be polled; run `fixbox doctor`. %s", project, error)
