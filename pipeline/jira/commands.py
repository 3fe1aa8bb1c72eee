"""The `/fixbox` commands on a ticket. A label, an assignment or a move is `fix`."""

from dataclasses import dataclass, replace
from functools import cached_property

from pipeline.gates.decisions import Meant, what_is_held
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import JiraIssue
from pipeline.jira.events import AutomationAsked, Person, TicketChanged, TicketCommented
from pipeline.jira.following import SECURED, subject_of
from pipeline.jira.mapping import locate_mapped, require_mapped
from pipeline.jira.markup.text import clean_markup
from pipeline.jira.people import People
from pipeline.jira.reading import read_ticket
from pipeline.jira.status import STATUS, status_text
from pipeline.requests.commands import Approve, Cancel, Command, Rebase, Refusal, Reject, Retry, Sender, Start
from pipeline.requests.dispatch import already_done, dispatch
from pipeline.runs.change import Change, Ticket
from pipeline.runs.request import Omission
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.services import Services
from pipeline.untrusted.commands import TypedCommand

Asked = TicketChanged | TicketCommented | AutomationAsked


def _busy(runs: list[Run]) -> bool:
    return any(run.state in UNFINISHED or run.state is State.IN_REVIEW for run in runs)


@dataclass(frozen=True)
class Conversation:
    """One listed person's word on one ticket."""

    services: Services
    jira: Jira
    people: People
    issue: JiraIssue
    event: Asked
    by: Person

    @cached_property
    def restricted(self) -> bool:
        if not isinstance(self.event, TicketCommented):
            return False
        # Data Center's events do not mark an internal note, and Jira hides from us what we may not read.
        comments = self.jira.comments(self.issue)
        public = {comment.id for comment in comments if not comment.restricted}
        return self.event.restricted or self.event.comment not in public

    def obey(self, typed: TypedCommand) -> str:
        store, event = self.services.store, self.event
        sender = Sender(self.people.name_of(self.by), "jira", event.at, event.key)
        change = store.changes.on_subject(subject_of(self.issue.id))
        if done := already_done(store, change, sender.cause):
            return done.summary
        if typed.verb not in ("approve", "reject", "cancel") and not self.people.may_ask(self.by):
            raise Refusal(
                "You may approve, but not ask; ask Fixbox's operator to add you to `jira.allowed_users`."
            )
        runs = store.runs.of_change(change.id) if change else []
        if _busy(runs) and not isinstance(event, TicketCommented):
            return "A run is already under way, as the ticket's status comment says."
        return dispatch(self.services, sender, self._command(typed, change, runs)).summary

    def _command(self, typed: TypedCommand, change: Change | None, runs: list[Run]) -> Command:
        if typed.verb in ("fix", "plan"):
            return self._start(typed, change, runs)
        if change is None:
            raise Refusal("Fixbox has no run on this ticket; start one with `/fixbox fix`.")
        match typed.verb:
            case "rebase":
                return Rebase(change, on_pull=False)
            case "retry":
                require_mapped(self.services, self.issue, change)
                return Retry(change)
            case "cancel":
                return Cancel(change)
            case "approve":
                return Approve(change, self._meant(change, runs))
            case "reject":
                return Reject(change, self._meant(change, runs))
        raise ValueError(f"no command for {typed.verb}")

    def _start(self, command: TypedCommand, change: Change | None, runs: list[Run]) -> Start:
        issue, event, busy = self.issue, self.event, _busy(runs)
        if issue.security:
            raise Refusal(SECURED)
        if issue.is_done:
            raise Refusal("This ticket is resolved; reopen it first.")
        if change and busy:
            require_mapped(self.services, issue, change)
        draft = change if change and busy else self._draft()
        as_sent = event.text if isinstance(event, TicketChanged) else None
        title, request = read_ticket(self.jira, self.people, issue, self.by, event.at, as_sent)
        instructions, dropped = self._own_words(command)
        if request.report == f"# {title}" and not instructions:
            raise Refusal(
                "The ticket's description is empty; say what goes wrong and what you expected, "
                "then comment `/fixbox fix`."
            )
        own = (event.comment,) if instructions and isinstance(event, TicketCommented) else ()
        request = replace(
            request,
            plan_first=command.verb == "plan",
            instructions=instructions,
            comments=(*request.comments, *own),
            dropped=(*request.dropped, *dropped),
        )
        self._close_elsewhere(draft)
        return Start(
            replace(draft, title=title), request, only_if_idle=not isinstance(event, TicketCommented)
        )

    def _close_elsewhere(self, draft: Change) -> None:
        """A ticket has one status comment, and so one open change."""
        for other in self.services.store.changes.all_on_subject(draft.subject):
            if other.state == "open" and other.repository.name != draft.repository.name:
                with self.services.store.edit(other.id) as edit:
                    if _busy(edit.runs()):
                        raise Refusal(
                            f"This ticket has work under way in {other.repository.name}; end it first."
                        )
                    edit.save_change(replace(edit.change, state="closed"))

    def _draft(self) -> Change:
        issue, repository = self.issue, locate_mapped(self.services, self.issue)
        ticket = Ticket(id=issue.id, key=issue.key, url=self.jira.url_of(issue))
        return Change(
            source="jira", repository=repository, subject=subject_of(issue.id), title="", ticket=ticket
        )

    def _own_words(self, command: TypedCommand) -> tuple[str, tuple[Omission, ...]]:
        """What a comment adds to the ticket, and what was withheld of it."""
        if not isinstance(self.event, TicketCommented):
            return "", ()
        if not self.restricted:
            return command.words, clean_markup(self.event.body).dropped
        withheld = Omission(
            kind="the instructions in a restricted comment", content=f"number {self.event.comment}"
        )
        return "", (withheld,) if command.words else ()

    def _meant(self, change: Change, runs: list[Run]) -> Meant:
        """A comment names no run and no digest, so it means what the status comment showed before it."""
        run = next((run for run in runs if run.state in HELD), None)
        if run is None and change.pull and change.state == "open":
            raise Refusal(f"The patch is in its pull request now; review it at {change.pull.url}")
        if run is None:
            raise Refusal("No plan or patch waits for a decision on this ticket.")
        if not self.people.may_decide(self.by, change):
            raise Refusal(
                "You may not decide this; ask someone in `jira.approver_users` or `jira.approver_groups`."
            )
        # Both times are Jira's, so it does not matter whether our clock agrees.
        shown = self.jira.shown_since(self.issue, STATUS, status_text(self.services, change, runs))
        if shown is None or shown > self.event.at:
            with self.services.store.edit(change.id) as edit:
                edit.schedule("report")  # someone may have edited or deleted our comment
            raise Refusal(
                f"That was written before this {what_is_held(run)} was shown; read it and decide again."
            )
        return Meant.as_it_is(run)
