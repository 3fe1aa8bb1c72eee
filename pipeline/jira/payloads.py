"""From a webhook's body, or a polled ticket, to events."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, ValidationError

from pipeline.config.section import AnyCase
from pipeline.jira.client.records import (
    AccountName,
    FieldChange,
    Id,
    JiraComment,
    JiraIssue,
    JiraModel,
    Key,
    User,
)
from pipeline.jira.events import (
    AutomationAsked,
    JiraEvent,
    Person,
    TicketChanged,
    TicketCommented,
    TicketDeleted,
)
from pipeline.untrusted.payloads import BadPayload, Ignored

__all__ = ["AUTOMATION_BODY", "BadPayload", "Ignored", "happenings", "parse"]

AUTOMATION_BODY = '{"key": "{{issue.key}}", "actor": "{{initiator.accountId}}", "at": "{{issue.updated}}"}'

_REVISIONS = {"summary", "description", "key", "project", "security"}


class _Changelog(JiraModel):
    id: Id | None = None
    items: tuple[FieldChange, ...] = ()


class _IssueHook(JiraModel):
    timestamp: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    issue: JiraIssue
    user: User = User()
    changelog: _Changelog = _Changelog()
    comment: JiraComment | None = None
    action: str = Field("issue_commented", validation_alias="issue_event_type_name")


class _CommentHook(JiraModel):
    comment: JiraComment
    issue: JiraIssue | None = None


class _Automation(JiraModel):
    key: Key
    actor: AccountName
    at: AwareDatetime
    command: Annotated[Literal["fix", "plan"], AnyCase] = "fix"


def parse(payload: dict[str, Any]) -> list[JiraEvent] | Ignored:
    """Data Center sends a comment and the field changes made with it in one body, so there may be two."""
    name = payload.get("webhookEvent")
    try:
        match name:
            case None:
                return [_automation(_Automation.model_validate(payload))]
            case "comment_created":
                return _comment_hook(_CommentHook.model_validate(payload))
            case "jira:issue_created" | "jira:issue_updated" | "jira:issue_deleted":
                return _issue_hook(name, _IssueHook.model_validate(payload), payload)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))[:100]
        remedy = "send Jira's own body, unchanged" if name else f"from Automation, send {AUTOMATION_BODY}"
        raise BadPayload(f"`{field}`: {first['msg']}; {remedy}.") from None
    return Ignored("Fixbox does not use this kind of event.")


def happenings(issue: JiraIssue) -> Iterator[JiraEvent]:
    """The events that webhooks would have sent about a ticket, rebuilt from its history."""
    if issue.created:
        history = sorted(issue.history, key=lambda entry: entry.created)
        first = {item.field.lower(): item for entry in reversed(history) for item in entry.items}
        yield TicketChanged(
            key=f"jira:created:{issue.id}",
            at=issue.created,
            ticket=issue.id,
            by=issue.creator.person,
            labels_added=tuple(first["labels"].old_text.split()) if "labels" in first else issue.labels,
            assigned_to=first["assignee"].old or None if "assignee" in first else issue.assignee.account,
            text=issue.text if issue.description and "description" not in first else None,
        )
    for entry in issue.history:
        yield _changed(f"jira:change:{entry.id}", entry.created, issue.id, entry.author, entry.items)
    for comment in issue.comments:
        # An edited comment may hold words that its author never wrote.
        if comment.written == comment.created:
            yield _commented(comment, issue.id)


def _automation(body: _Automation) -> AutomationAsked:
    key = body.key.upper()
    return AutomationAsked(
        key=f"jira:automation:{key}:{body.actor}:{body.at.timestamp()}:{body.command}",
        at=datetime.now(UTC),  # the body's time is the ticket's last edit, which may be long past
        ticket=key,
        by=Person(account=body.actor),
        command=body.command,
    )


def _comment_hook(hook: _CommentHook) -> list[JiraEvent] | Ignored:
    if hook.issue:
        return [_commented(hook.comment, hook.issue.id)]
    if found := re.search(r"/issue/([0-9]{1,20})/comment/", hook.comment.address):
        return [_commented(hook.comment, found[1])]
    return Ignored("The comment names no ticket.")


def _issue_hook(name: str, hook: _IssueHook, payload: dict[str, Any]) -> list[JiraEvent]:
    issue, at = hook.issue, hook.timestamp
    if name == "jira:issue_deleted":
        return [TicketDeleted(key=f"jira:deleted:{issue.id}", at=at, ticket=issue.id)]
    if name == "jira:issue_created":
        change = TicketChanged(
            key=f"jira:created:{issue.id}",
            at=at,
            ticket=issue.id,
            by=hook.user.person,
            labels_added=issue.labels,
            assigned_to=issue.assignee.account,
        )
    else:
        id = hook.changelog.id or hashlib.sha256(ascii(payload).encode()).hexdigest()
        change = _changed(f"jira:change:{id}", at, issue.id, hook.user, hook.changelog.items)
    events: list[JiraEvent] = [change.model_copy(update={"text": issue.text if issue.description else None})]
    if (
        hook.comment
        and hook.action != "issue_comment_edited"
        and hook.comment.written == hook.comment.created
    ):
        events.append(_commented(hook.comment, issue.id))
    return events


def _changed(key: str, at: datetime, ticket: str, by: User, items: Sequence[FieldChange]) -> TicketChanged:
    fields = {item.field.lower(): item for item in items}
    labels, assignee, status = (fields.get(name) for name in ("labels", "assignee", "status"))
    return TicketChanged(
        key=key,
        at=at,
        ticket=ticket,
        by=by.person,
        labels_added=tuple(sorted({*labels.new_text.split()} - {*labels.old_text.split()})) if labels else (),
        assigned_to=assignee.new or None if assignee else None,
        status=status.new_text if status and status.new_text != status.old_text else None,
        revised=not _REVISIONS.isdisjoint(fields),
    )


def _commented(comment: JiraComment, ticket: str) -> TicketCommented:
    return TicketCommented(
        key=f"jira:comment:{comment.id}",
        at=comment.created,
        ticket=ticket,
        by=comment.author.person,
        comment=comment.id,
        body=comment.body,
        restricted=comment.restricted,
    )
