"""From Jira's events to stored deliveries, whether they were sent to us or we had to poll for them."""

import json
import logging
import time
from datetime import UTC, datetime
from typing import Any

from pipeline.config.jira import JiraSettings
from pipeline.errors import FixboxError, TryLater
from pipeline.jira.events import JiraEvent, TicketChanged, TicketCommented
from pipeline.jira.payloads import Ignored, parse
from pipeline.services import Services
from pipeline.store.deliveries import Delivery

log = logging.getLogger(__name__)

OVERLAP_SECONDS = 10 * 60
"""Jira's search lags behind its writes, so each poll goes back over the end of the last."""


def as_deliveries(id: str, payload: dict[str, Any], settings: JiraSettings) -> list[Delivery]:
    events = parse(payload)
    if isinstance(events, Ignored):
        return [Delivery(id, "jira", "other", state="ignored", reason=events.reason)]
    reason = "It holds no command, and changes nothing that Fixbox watches."
    useful = [_delivery(event) for event in events if _matters(event, settings)]
    return useful or [Delivery(id, "jira", events[-1].kind, state="ignored", reason=reason)]


def _delivery(event: JiraEvent) -> Delivery:
    return Delivery(event.key, "jira", event.kind, key=event.key, data=event.model_dump_json())


def _matters(event: JiraEvent, settings: JiraSettings) -> bool:
    """What can be told from the event alone, so that most of a busy site's events cost no job."""
    if isinstance(event, TicketCommented):
        return "/fixbox" in json.dumps(event.body).lower()
    if isinstance(event, TicketChanged):
        return bool(event.adds(settings.label) or event.assigned_to or event.status or event.revised)
    return True


def poll(services: Services) -> None:
    from pipeline.jira.polling import events_since

    store, settings = services.store, services.settings
    for project in settings.jira.projects:
        # A newly mapped project starts from now: its old labels and comments asked nothing of us.
        store.facts.put(
            "cursor", f"jira:{project}", dict.fromkeys(("first", "last"), time.time()), replace=False
        )
    for project in settings.jira.projects:
        began, cursor = time.time(), store.facts.get("cursor", f"jira:{project}")
        remembered = began - settings.retention.delivery_days * 24 * 3600
        since = datetime.fromtimestamp(
            max(cursor["first"], cursor["last"] - OVERLAP_SECONDS, remembered), UTC
        )
        try:
            for event in events_since(services.jira(), project, since):
                if _matters(event, settings.jira) and not store.deliveries.get(event.key):
                    store.deliveries.add([_delivery(event)])
        except TryLater:
            raise
        except FixboxError as error:
            log.error("Jira project %s cannot be polled; run `fixbox doctor`. %s", project, error)
            continue
        store.facts.put("cursor", f"jira:{project}", {**cursor, "last": began})
