"""What a Jira event starts."""

import hashlib
from contextlib import suppress
from functools import cached_property

from pydantic import TypeAdapter

from pipeline.jira.about import about
from pipeline.jira.client.api import JiraNotFound, JiraRefused
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import JiraIssue
from pipeline.jira.commands import Asked, Conversation
from pipeline.jira.deliveries import poll
from pipeline.jira.events import (
    AutomationAsked,
    JiraEvent,
    TicketChanged,
    TicketCommented,
    TicketDeleted,
)
from pipeline.jira.following import follow, subject_of, ticket_objection
from pipeline.jira.mapping import repository_for
from pipeline.jira.markup.text import clean_markup, command_in, inert_wiki, monospace
from pipeline.jira.people import People
from pipeline.jira.status import report_to_ticket
from pipeline.ports import Forge, Source
from pipeline.requests.commands import Refusal
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.status import Ended
from pipeline.services import Services
from pipeline.store.cursors import start_cursor
from pipeline.store.deliveries import Delivery
from pipeline.store.jobs import Lease
from pipeline.untrusted.commands import VERBS, TypedCommand
from templates import render

_EVENT: TypeAdapter[JiraEvent] = TypeAdapter(JiraEvent)


class JiraSource(Source):
    def __init__(self, services: Services) -> None:
        self._services = services

    @cached_property
    def _jira(self) -> Jira:
        return Jira(self._services.settings)

    def act_on(self, delivery: Delivery) -> str:
        return _act_on(self._services, self._jira, _EVENT.validate_json(delivery.data or ""))

    def objection(self, run: Run, change: Change, forge: Forge) -> Ended | None:
        return ticket_objection(self._services, self._jira, run, change, forge)

    def why_decided_there(self, change: Change) -> str | None:
        settings = self._services.settings.jira
        if settings.approver_users or settings.approver_groups:
            return "This change began in Jira, so its plans and patches are decided on the ticket."
        return None

    def report(self, change: Change, lease: Lease) -> None:
        report_to_ticket(self._services, self._jira, lease, change)

    def start_polling(self) -> None:
        for project in self._services.settings.jira.projects:
            start_cursor(self._services.store.facts, f"jira:{project}")

    def poll(self) -> None:
        poll(self._services, self._jira)


def _act_on(services: Services, jira: Jira, event: JiraEvent) -> str:
    if not isinstance(event, TicketDeleted) and event.by and jira.is_me(event.by.account):
        raise Refusal("Fixbox's own account did this.")
    # Finished changes too: a security level decides who may see their pages.
    changes = services.store.changes.all_on_subject(subject_of(event.ticket))
    for change in changes:
        follow(services, jira, change)
    if changes:
        services.store.deliveries.set_repository(event.key, changes[0].repository.name)
    if not isinstance(event, TicketDeleted) and (command := _command(services, jira, event)):
        try:
            issue = jira.issue(event.ticket, history=True)
        except JiraNotFound:
            raise Refusal("The ticket is gone, or Fixbox's account may not browse its project.") from None
        if not isinstance(event, TicketChanged) or _triggers(services, jira, event, issue.project):
            if event.by is None:
                raise Refusal("Jira does not say who asked.")
            people = People(jira, services.settings.jira, issue)
            try:
                return _answer(Conversation(services, jira, people, issue, event, event.by), command)
            finally:
                _file_delivery(services, event, issue)
    if changes:
        return "Looked at the ticket again."
    raise Refusal("It asks nothing of Fixbox.")


def _file_delivery(services: Services, event: Asked, issue: JiraIssue) -> None:
    """The overview shows people the deliveries of their repositories, and Jira's events name none."""
    services.store.deliveries.describe(event.key, about(event, issue.key))
    change = services.store.changes.on_subject(subject_of(issue.id))
    with suppress(Refusal):  # an unmapped ticket's are for administrators alone
        name = change.repository.name if change else repository_for(services.settings.jira, issue)
        services.store.deliveries.set_repository(event.key, name)


def _command(services: Services, jira: Jira, event: Asked) -> TypedCommand | None:
    if isinstance(event, AutomationAsked):
        return TypedCommand(event.command)
    if isinstance(event, TicketCommented):
        return command_in(clean_markup(event.body).text)
    # Only the ticket tells its project, and most events are not worth fetching it for.
    projects = ["", *services.settings.jira.projects]
    return (
        TypedCommand("fix")
        if any(_triggers(services, jira, event, project) for project in projects)
        else None
    )


def _triggers(services: Services, jira: Jira, event: TicketChanged, project: str) -> bool:
    settings = services.settings.jira
    status = settings.trigger_status_in(project)
    moved = bool(status and event.status and status.casefold() == event.status.casefold())
    return moved or event.adds(settings.label) or jira.is_me(event.assigned_to)


def _answer(conversation: Conversation, command: TypedCommand) -> str:
    """The start gate. Whoever is refused, at it or past it, is told why; a customer is told nothing."""
    services, people, by = conversation.services, conversation.people, conversation.by
    if by.customer or not (people.may_ask(by) or people.is_approver(by)):
        if people.may_be_customer(by):
            raise Refusal(
                "A service desk's customer, or an account that Jira will not vouch for, can trigger nothing."
            )
        refusal = (
            "Only listed people can command Fixbox; ask its operator to add you to `jira.allowed_users`."
        )
        if conversation.issue.project in services.settings.jira.projects:
            # A stranger has one reply on a ticket, however often they try.
            _reply(conversation, by.account, inert_wiki(refusal))
        raise Refusal(f"Jira user {by.account} is in neither `jira.allowed_users` nor `jira.allowed_groups`.")
    if command.verb not in VERBS or command.verb in ("help", "verify"):  # a ticket has no commits
        unknown = None if command.verb == "help" or conversation.restricted else monospace(command.verb[:40])
        text = render("jira/help.txt", unknown=unknown, label=monospace(services.settings.jira.label))
        _reply(conversation, conversation.event.key, text)
        return "Answered with the list of commands."
    try:
        return conversation.obey(command)
    except Refusal as refusal:
        _reply(conversation, conversation.event.key, inert_wiki(str(refusal)))
        raise


def _reply(conversation: Conversation, cause: str, text: str) -> None:
    marker = "reply " + hashlib.sha256(cause.encode()).hexdigest()[:8]
    with suppress(JiraRefused):  # the delivery's record still says why
        conversation.jira.ensure_comment(conversation.issue, marker, text)
