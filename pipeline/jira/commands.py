"""The `/fixbox` commands on a ticket. A label, an assignment or a move is `fix`."""

from dataclasses import dataclass
from functools import cached_property

from pipeline.gates.holding import Decision
from pipeline.jira.client.records import Issue
from pipeline.jira.events import AutomationAsked, Person, TicketChanged, TicketCommented
from pipeline.jira.following import SECURED, subject_of
from pipeline.jira.mapping import locate_mapped, require_mapped
from pipeline.jira.markup.text import clean_markup
from pipeline.jira.people import People
from pipeline.jira.reading import read_ticket
from pipeline.jira.status import STATUS, status_text
from pipeline.requests import decide as deciding
from pipeline.requests.start import Refusal, next_slot, start_run, started
from pipeline.runs.change import Change, Ticket
from pipeline.runs.run import Request, Run
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.services import Services
from pipeline.untrusted.commands import Command

Asked = TicketChanged | TicketCommented | AutomationAsked


def _busy(runs: list[Run]) -> bool:
    return any(run.state in UNFINISHED or run.state is State.IN_REVIEW for run in runs)


@dataclass(frozen=True)
class Conversation:
    """One listed person's word on one ticket."""

    services: Services
    people: People
    issue: Issue
    event: Asked
    by: Person

    @cached_property
    def restricted(self) -> bool:
        if not isinstance(self.event, TicketCommented):
            return False
        # Data Center's events do not mark an internal note, and Jira hides from us what we may not read.
        comments = self.services.jira().comments(self.issue)
        public = {comment.id for comment in comments if not comment.restricted}
        return self.event.restricted or self.event.comment not in public

    def obey(self, command: Command) -> str:
        store, cause = self.services.store, self.event.key
        change = store.changes.on_subject(subject_of(self.issue.id))
        runs = store.runs.of_change(change.id) if change else []
        if store.runs.triggered(cause) or any(cause in run.decided_by for run in runs):
            return "It had already been acted on."
        if command.verb not in ("approve", "reject", "cancel") and not self.people.may_ask(self.by):
            raise Refusal(
                "You may approve, but not ask; ask Fixbox's operator to add you to `jira.allowed_users`."
            )
        if command.verb in ("fix", "plan"):
            return self._start(command, change, runs)
        if change is None:
            raise Refusal("Fixbox has no run on this ticket; start one with `/fixbox fix`.")
        decision = Decision(by=self.people.name_of(self.by), cause=cause)
        if command.verb == "rebase":
            if not (change.head and change.state == "open"):
                raise Refusal("Fixbox has no open pull request for this ticket to rebase.")
            return started(start_run(self.services, change, Request(kind="rebase", by=decision.by), cause))
        if command.verb == "retry":
            require_mapped(self.services, self.issue, change)
            not_before = next_slot(self.services, change)
            return started(deciding.retry(store, runs[-1].id, decision, not_before=not_before))
        if command.verb == "cancel":
            for run in [run for run in runs if run.state in UNFINISHED] or runs[-1:]:
                deciding.cancel(store, run.id, decision)
            return "Cancelled."
        return self._decide(command.verb, change, runs)

    def _start(self, command: Command, change: Change | None, runs: list[Run]) -> str:
        issue, event = self.issue, self.event
        busy = _busy(runs)
        if busy and not isinstance(event, TicketCommented):
            return "A run is already under way, as the ticket's status comment says."
        if issue.security:
            raise Refusal(SECURED)
        if issue.is_done:
            raise Refusal("This ticket is resolved; reopen it first.")
        if change and busy:
            require_mapped(self.services, issue, change)
        draft = change if change and busy else self._draft()
        as_sent = event.text if isinstance(event, TicketChanged) else None
        title, request = read_ticket(self.services.jira(), self.people, issue, self.by, event.at, as_sent)
        instructions, dropped = self._own_words(command)
        if request.report == f"# {title}" and not instructions:
            raise Refusal(
                "The ticket's description is empty; say what goes wrong and what you expected, "
                "then comment `/fixbox fix`."
            )
        own = (event.comment,) if instructions and isinstance(event, TicketCommented) else ()
        request = request.model_copy(
            update={
                "plan_first": command.verb == "plan",
                "instructions": instructions,
                "comments": (*request.comments, *own),
                "dropped": (*request.dropped, *dropped),
            }
        )
        draft = draft.model_copy(update={"title": title})
        self._close_elsewhere(draft)
        only_if_idle = not isinstance(event, TicketCommented)
        return started(start_run(self.services, draft, request, event.key, only_if_idle=only_if_idle))

    def _close_elsewhere(self, draft: Change) -> None:
        """A ticket has one status comment, and so one open change."""
        for other in self.services.store.changes.all_on_subject(draft.subject):
            if other.state == "open" and other.repository.name != draft.repository.name:
                with self.services.store.edit(other.id) as edit:
                    if _busy(edit.runs()):
                        raise Refusal(
                            f"This ticket has work under way in {other.repository.name}; end it first."
                        )
                    edit.update_change(state="closed")

    def _draft(self) -> Change:
        issue, repository = self.issue, locate_mapped(self.services, self.issue)
        ticket = Ticket(id=issue.id, key=issue.key, url=self.services.jira().url_of(issue))
        return Change(
            source="jira", repository=repository, subject=subject_of(issue.id), title="", ticket=ticket
        )

    def _own_words(self, command: Command) -> tuple[str, tuple[str, ...]]:
        """What a comment adds to the ticket, and what was withheld of it."""
        if not isinstance(self.event, TicketCommented):
            return "", ()
        if not self.restricted:
            return command.words, clean_markup(self.event.body).dropped
        withheld = f"the instructions in a restricted comment: number {self.event.comment}"
        return "", (withheld,) if command.words else ()

    def _decide(self, verb: str, change: Change, runs: list[Run]) -> str:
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
        shown = self.services.jira().shown_since(self.issue, STATUS, status_text(self.services, change, runs))
        if shown is None or shown > self.event.at:
            with self.services.store.edit(change.id) as edit:
                edit.schedule("report")  # someone may have edited or deleted our comment
            held = "plan" if run.state is State.AWAITING_PLAN else "patch"
            raise Refusal(f"That was written before this {held} was shown; read it and decide again.")
        decision = Decision(by=self.people.name_of(self.by), digest=run.digest, cause=self.event.key)
        if verb == "approve":
            deciding.approve(self.services.store, run.id, decision)
            return f"Approved run {run.id}."
        deciding.reject(self.services.store, run.id, decision)
        return f"Rejected run {run.id}."
