"""What an event is about, for the list of deliveries. The ticket's words stay out: it may be secured."""

from typing import Any

from pipeline.jira.events import JiraEvent, TicketChanged, TicketDeleted
from pipeline.untrusted.payloads import text_at


def ticket_key(payload: dict[str, Any]) -> str:
    return text_at(payload, "issue", "key") or text_at(payload, "key")


def about(event: JiraEvent, key: str = "") -> str:
    """A polled event knows only its ticket's id, until the ticket has been read."""
    parts = [f"Ticket {key or event.ticket}"]
    if isinstance(event, TicketChanged):
        parts += [f"label {label[:100]}" for label in event.labels_added[:5]]
        parts += [f"moved to {event.status[:100]}"] if event.status else []
    if not isinstance(event, TicketDeleted) and event.by:
        parts.append(f"by {(event.by.name or event.by.account)[:100]}")
    return ", ".join(parts)
