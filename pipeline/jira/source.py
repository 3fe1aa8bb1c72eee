"""What a Jira event starts."""

import hashlib
from contextlib import suppress

from pydantic import TypeAdapter

from pipeline.jira.client.api import NotFound, Refused
from pipeline.jira.client.records import Issue
from pipeline.jira.commands import Asked, Conversation
from pipeline.jira.events import (
    AutomationAsked,
    JiraEvent,
    TicketChanged,
    TicketCommented,
    TicketDeleted,
)
from pipeline.jira.following import follow, subject_of
from pipeline.jira.mapping import repository_for
from pipeline.jira.markup.text import clean_markup, command_in, inert_wiki, monospace
from pipeline.jira.people import People
from pipeline.requests.start import Refusal
from pipeline.services import Services
from pipeline.untrusted.commands import VERBS, Command
from templates import render

_EVENT: TypeAdapter[JiraEvent] = TypeAdapter(JiraEvent)


def act_on_ticket(services: Services, data: str) -> str:
    event = _EVENT.validate_json(data)
    jira = services.jira()
    if not isinstance(event, TicketDeleted) and event.by and jira.is_me(event.by.account):
        raise Refusal("Fixbox's own account did this.")
    # Finished changes too: a security level decides who may see their pages.
    changes = services.store.changes.all_on_subject(subject_of(event.ticket))
    for change in changes:
        follow(services, change)
    if changes:
        services.store.deliveries.set_repository(event.key, changes[0].repository.name)
    if not isinstance(event, TicketDeleted) and (command := _command(services, event)):
        try:
            issue = jira.issue(event.ticket, history=True)
        except NotFound:
            raise Refusal("The ticket is gone, or Fixbox's account may not browse its project.") from None
        if not isinstance(event, TicketChanged) or _triggers(services, event, issue.project):
            if event.by is None:
                raise Refusal("Jira does not say who asked.")
            people = People(jira, services.settings.jira, issue)
            try:
                return _answer(Conversation(services, people, issue, event, event.by), command)
            finally:
                _file_delivery(services, event, issue)
    if changes:
        return "Looked at the ticket again."
    raise Refusal("It asks nothing of Fixbox.")


def _file_delivery(services: Services, event: Asked, issue: Issue) -> None:
    """The overview shows people the deliveries of their repositories, and Jira's events name none."""
    change = services.store.changes.on_subject(subject_of(issue.id))
    with suppress(Refusal):  # an unmapped ticket's are for the operator alone
        name = change.repository.name if change else repository_for(services.settings.jira, issue)
        services.store.deliveries.set_repository(event.key, name)


def _command(services: Services, event: Asked) -> Command | None:
    if isinstance(event, AutomationAsked):
        return Command(event.command)
    if isinstance(event, TicketCommented):
        return command_in(clean_markup(event.body).text)
    # Only the ticket tells its project, and most events are not worth fetching it for.
    projects = ["", *services.settings.jira.projects]
    return Command("fix") if any(_triggers(services, event, project) for project in projects) else None


def _triggers(services: Services, event: TicketChanged, project: str) -> bool:
    settings = services.settings.jira
    status = settings.trigger_status_in(project)
    moved = bool(status and event.status and status.casefold() == event.status.casefold())
    return moved or event.adds(settings.label) or services.jira().is_me(event.assigned_to)


def _answer(conversation: Conversation, command: Command) -> str:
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
    if command.verb not in VERBS or command.verb == "help":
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
    with suppress(Refused):  # the delivery's record still says why
        conversation.services.jira().ensure_comment(conversation.issue, marker, text)
