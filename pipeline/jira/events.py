"""What Jira can tell us, as a closed union. A webhook and a poll give one event the same `key`."""

from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field

from pipeline.runs.evidence import Record

Markup = str | dict[str, Any]
"""Wiki markup, or a document in Atlassian's format (ADF)."""


class Person(Record):
    account: str
    """The account id on Cloud; the user name on Data Center."""
    name: str = ""
    customer: bool | None = None
    """Whether they are a service desk's customer. Data Center's events do not say."""


class TicketText(Record):
    summary: str
    description: Markup


class _TicketEvent(Record):
    key: str
    at: AwareDatetime
    """By Jira's clock."""
    ticket: str
    """Its id, which outlives a move; or its key, where Automation sent only that."""


class TicketChanged(_TicketEvent):
    kind: Literal["ticket_changed"] = "ticket_changed"
    by: Person | None
    labels_added: tuple[str, ...] = ()
    assigned_to: str | None = None
    status: str | None = None
    revised: bool = False
    """Its text, key or security level changed, which matters to a run under way."""
    text: TicketText | None = None

    @property
    def description_when_new(self) -> Markup | None:
        return self.text.description if self.text and self.key.startswith("jira:created:") else None

    def adds(self, label: str) -> bool:
        return label.lower() in map(str.lower, self.labels_added)


class TicketCommented(_TicketEvent):
    kind: Literal["ticket_commented"] = "ticket_commented"
    by: Person | None
    comment: str
    body: Markup
    restricted: bool


class AutomationAsked(_TicketEvent):
    kind: Literal["automation_asked"] = "automation_asked"
    by: Person
    command: Literal["fix", "plan"] = "fix"


class TicketDeleted(_TicketEvent):
    kind: Literal["ticket_deleted"] = "ticket_deleted"


JiraEvent = Annotated[
    TicketChanged | TicketCommented | AutomationAsked | TicketDeleted, Field(discriminator="kind")
]
