"""The `/fixbox` commands on a ticket. A label, an assignment or a move is `fix`."""

from dataclasses import dataclass, replace
from functools import cached_property

from pipeline.gates.decisions import Meant, what_is_held
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import JiraComment, JiraIssue
from pipeline.jira.events import AutomationAsked, Person, TicketChanged, TicketCommented
from pipeline.jira.following import SECURED, subject_of
from pipeline.jira.mapping import locate_mapped, require_mapped
from pipeline.jira.markup.text import clean_markup
from pipeline.jira.people import People
from pipeline.jira.reading import RECENT_EDIT, read_ticket
from pipeline.jira.status import STATUS, status_text
from pipeline.requests.commands import (
    Approve,
    Cancel,
    Command,
    Done,
    Rebase,
    Refusal,
    Reject,
    Retry,
    Sender,
    Start,
)
from pipeline.requests.dispatch import already_done, dispatch
from pipeline.requests.meaning import accepts_a_reply, change_to_cancel, question_before
from pipeline.requests.report import ReadRequest
from pipeline.runs.change import ASKING, Change, Ticket
from pipeline.runs.request import Omission
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.services import Services
from pipeline.untrusted.commands import FREE_TEXT, TypedCommand, quoted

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

    @cached_property
    def change(self) -> Change | None:
        return self.services.store.changes.on_subject(subject_of(self.issue.id))

    @cached_property
    def runs(self) -> list[Run]:
        return self.services.store.runs.of_change(self.change.id) if self.change else []

    @cached_property
    def reporters_replies(self) -> list[JiraComment]:
        """To Fixbox's open question, from a reporter who may not command it."""
        asked_at, reporter, at = (
            question_before(self.change, self.runs, self.event.at),
            self.issue.reporter,
            self.event.at,
        )
        if asked_at is None or self.people.may_ask(reporter.person):
            return []
        return [
            each
            for each in self.jira.comments(self.issue)
            if each.author.account == reporter.account
            and asked_at <= each.created < at
            and not each.restricted
            and (each.written == each.created or each.written < at - RECENT_EDIT)
        ]

    def obey(self, typed: TypedCommand) -> Done:
        store, event, change, runs = self.services.store, self.event, self.change, self.runs
        sender = Sender(self.people.name_of(self.by), "jira", event.at, event.key)
        if done := already_done(store, change, sender.cause):
            return done
        if typed.verb not in ("approve", "reject", "cancel") and not self.people.may_ask(self.by):
            raise Refusal(
                "You may approve, but not ask; ask Fixbox's operator to add you to `jira.allowed_users`."
            )
        if _busy(runs) and not isinstance(event, TicketCommented):
            return Done(runs[-1], "A run is already under way, as the ticket's status comment says.")
        return dispatch(self.services, sender, self._command(typed, change, runs))

    def _command(self, typed: TypedCommand, change: Change | None, runs: list[Run]) -> Command:
        if typed.asks_for_work:
            return self._start(typed, change, runs)
        if typed.verb == "ask":
            return self._ask(typed)
        if typed.verb == "cancel":
            change = change_to_cancel(self.services.store, change, subject_of(self.issue.id), None)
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
        accepts = isinstance(event, TicketCommented) and accepts_a_reply(command)
        read = self._read(command, draft, self.reporters_replies if accepts else [])
        if read.only_a_title and not read.request.instructions:
            raise Refusal(
                "The ticket's description is empty; say what goes wrong and what you expected, "
                "then comment `/fixbox fix`."
            )
        request = replace(
            read.request, plan_first=command.verb == "plan", may_be_a_question=command.verb == FREE_TEXT
        )
        self._close_elsewhere(draft)
        return Start(
            replace(draft, title=read.title), request, not isinstance(event, TicketCommented), read.images
        )

    def _ask(self, command: TypedCommand) -> Start:
        """Questions have a change of their own, so that none waits behind a fix or takes the place of one."""
        if self.issue.security:
            raise Refusal(SECURED)
        if self.restricted:
            raise Refusal("Fixbox reads no restricted comment; ask in a public one.")
        if not command.words:
            raise Refusal("Write the question after `/fixbox ask`.")
        draft = self._draft()
        read = self._read(command, draft, [])
        fix = self.change
        pull = (
            fix.pull if fix and fix.state == "open" and fix.repository.name == draft.repository.name else None
        )
        reads = f"refs/pull/{pull.number}/head" if pull else None
        request = replace(read.request, kind="answer", report_hash=None, reads=reads)
        return Start(
            replace(draft, subject=ASKING + draft.subject, title=read.title), request, images=read.images
        )

    def _read(self, command: TypedCommand, draft: Change, accepted: list[JiraComment]) -> ReadRequest:
        event = self.event
        words, dropped = self._own_words(command)
        own = [event.comment] if words and isinstance(event, TicketCommented) else []
        own += [each.id for each in accepted]
        as_sent = event.text if isinstance(event, TicketChanged) else None
        sees_images = self.services.forge_of(draft).sees_images
        read = read_ticket(
            self.jira,
            self.people,
            self.issue,
            self.by,
            event.at,
            as_sent,
            told_apart=own,
            sees_images=sees_images,
        )
        replies = [clean_markup(each.body) for each in accepted]
        vouched = [f"The reporter answered:\n\n{quoted(each.text)}" for each in replies]
        request = replace(
            read.request,
            instructions="\n\n".join(filter(None, [*vouched, words])),
            comments=(*read.request.comments, *own),
            dropped=(*read.request.dropped, *dropped, *(each for text in replies for each in text.dropped)),
        )
        return replace(read, request=request)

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
            return command.argument if command.verb == "ask" else "", ()
        if not self.restricted:
            return command.words, clean_markup(self.event.body).dropped
        withheld = Omission(
            kind="the instructions in a restricted comment",
            content=f"number {self.event.comment}",
            remedy="repeat them in a public comment",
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
