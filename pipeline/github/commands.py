"""The label and the `/fixbox` commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pipeline.gates.decisions import Meant, what_is_held, why_nothing_waits, written_before
from pipeline.github import verifying
from pipeline.github.events import CommentCreated, IssueLabelled, ReviewSubmitted
from pipeline.github.forge import GitHubForge
from pipeline.github.reading import (
    change_for,
    open_change_on,
    persons_pull,
    read_discussion,
    read_subject,
    read_thread,
)
from pipeline.github.rendering import sentence
from pipeline.requests.commands import Approve, Cancel, Command, Rebase, Refusal, Reject, Retry, Sender, Start
from pipeline.requests.decide import why_decided_elsewhere
from pipeline.requests.dispatch import already_done, dispatch
from pipeline.runs.change import Change
from pipeline.runs.identifiers import now
from pipeline.runs.request import Request
from pipeline.runs.reviews import Gate
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.runs.status import OnHold
from pipeline.services import Services
from pipeline.untrusted.commands import VERBS, TypedCommand, parse_command, quoted
from pipeline.untrusted.incoming import clean_markdown
from pipeline.untrusted.outgoing import clip, code_span
from templates import render

Asked = IssueLabelled | CommentCreated


def labelled(services: Services, forge: GitHubForge, event: IssueLabelled) -> str:
    with _answering(forge, event):
        return _start(services, forge, event, TypedCommand("fix"))


def commented(services: Services, forge: GitHubForge, event: CommentCreated) -> str:
    if (command := parse_command(event.body)) is None:
        raise Refusal("The comment holds no command.")
    with _answering(forge, event):
        if command.verb in ("fix", "plan"):
            return _start(services, forge, event, command)
        if command.verb == "verify":
            if not event.subject.is_pull:
                raise Refusal("An issue has no commits to verify; ask on a pull request.")
            return verifying.asked_for(services, forge, event.subject.number, sender_of(event), comment=True)
        if command.verb in VERBS and command.verb != "help":
            return _decide(services, forge, event, command)
        unknown = None if command.verb == "help" else code_span(clip(command.verb, 40))
        _reply(forge, event, f"reply:{event.comment_id}", render("github/help.md", unknown=unknown))
        return "Answered with the list of commands."


def sender_of(event: Asked | ReviewSubmitted) -> Sender:
    return Sender(event.sender.login, "github", event.at, f"github:{event.key}")


@contextmanager
def _answering(forge: GitHubForge, event: Asked) -> Iterator[None]:
    """The start gate. Whoever is refused, at it or past it, is told why."""
    login = event.sender.login
    # A stranger has one reply on a subject, however often they try.
    marker = f"reply:{login}"
    try:
        if not forge.api.can_write(login):
            raise Refusal(f"Commanding Fixbox takes write access, which GitHub does not confirm for {login}.")
        marker = (
            f"reply:{event.comment_id if isinstance(event, CommentCreated) else int(event.at.timestamp())}"
        )
        yield
    except Refusal as refusal:
        _reply(forge, event, marker, sentence(str(refusal)))
        raise


def _reply(forge: GitHubForge, event: Asked, marker: str, text: str) -> None:
    if isinstance(event, CommentCreated) and event.thread_id:
        forge.api.pulls.ensure_reply(event.subject.number, event.thread_id, marker, text)
    else:
        forge.api.issues.ensure_comment(event.subject.number, marker, text)


def _start(services: Services, forge: GitHubForge, event: Asked, command: TypedCommand) -> str:
    subject, by, sender = event.subject, event.sender.login, sender_of(event)
    if done := already_done(services.store, None, sender.cause):
        return done.summary
    if not subject.is_open:
        raise Refusal("This is closed; reopen it first.")
    change = open_change_on(services, forge, subject.number) if subject.is_pull else None
    if change and change.own_branch:
        if _is_part_of_a_review(forge, event):
            return "It is read with its review, which starts one run for all of its comments."
        # Its description is our own writing, so only the discussion is read.
        discussion, dropped = read_discussion(forge, subject.number, event.at)
        draft, request = change, Request(by=by, instructions=quoted(discussion), dropped=dropped)
    else:
        title, request = read_subject(forge, subject, by, event.at)
        draft = (
            persons_pull(forge, subject.number, title)
            if subject.is_pull
            else Change(
                source="github",
                repository=forge.repository,
                subject=f"issue:{subject.number}",
                title=title,
                issue=subject.number,
            )
        )
    request = replace(request, plan_first=command.verb == "plan", on_pull=subject.is_pull)
    if isinstance(event, CommentCreated):
        thread, withheld = read_thread(forge, event)
        request = replace(
            request,
            instructions="\n\n".join(filter(None, (request.instructions, quoted(thread), command.words))),
            dropped=(*request.dropped, *withheld, *clean_markdown(event.body).dropped),
            threads=(event.thread_id,) if event.thread_id else (),
        )
    start = Start(draft, request, only_if_idle=isinstance(event, IssueLabelled))
    return dispatch(services, sender, start).summary


def _is_part_of_a_review(forge: GitHubForge, event: Asked) -> bool:
    if not (isinstance(event, CommentCreated) and event.review_id):
        return False
    reviews = forge.api.pulls.reviews(event.subject.number)
    return any(each.id == event.review_id and asks_for_a_follow_up(each.state, each.body) for each in reviews)


def asks_for_a_follow_up(state: str, body: str) -> bool:
    """Whether this review of our pull request starts a run."""
    command = parse_command(body)
    if command and command.verb in ("fix", "plan", "reject", "cancel"):
        return command.verb in ("fix", "plan")
    return state == "changes_requested"


def _decide(services: Services, forge: GitHubForge, event: CommentCreated, typed: TypedCommand) -> str:
    subject = event.subject
    change = change_for(services, forge, subject.number, is_pull=subject.is_pull)
    verification = verifying.verification_of(services, forge, subject.number) if subject.is_pull else None
    if verification and (said := _steer_verification(services, forge, event, typed, verification, change)):
        return said
    return _decide_on(services, forge, event, typed.verb, change)


def _steer_verification(
    services: Services,
    forge: GitHubForge,
    event: CommentCreated,
    typed: TypedCommand,
    verification: Change,
    other: Change | None,
) -> str | None:
    """None if the command means only the pull request's `other` change, in which Fixbox writes."""
    store, sender = services.store, sender_of(event)
    runs, others = store.runs.of_change(verification.id), store.runs.of_change(other.id) if other else []
    if typed.verb == "cancel":  # it stops both
        if other and not any(run.state in UNFINISHED or sender.cause in run.decided_by for run in runs):
            return None
        stopped = []
        for change in filter(None, (other, verification)):
            try:
                stopped.append(dispatch(services, sender, Cancel(change)).summary)
            except Refusal:
                if change is verification and not stopped:
                    raise
        return stopped[0]
    if done := already_done(store, verification, sender.cause) or already_done(store, other, sender.cause):
        return done.summary
    if typed.verb == "retry" and all(run.created_at < runs[-1].created_at for run in others):
        return verifying.asked_for(services, forge, event.subject.number, sender, comment=True)
    if typed.verb in ("approve", "reject"):
        decision = verifying.decision_on(services, verification, other, event, typed.verb, typed.argument)
        return dispatch(services, sender, decision).summary if decision else None
    return None


def _decide_on(
    services: Services, forge: GitHubForge, event: CommentCreated, verb: str, change: Change | None
) -> str:
    sender = sender_of(event)
    if change is None:
        raise Refusal("Fixbox has no run here; start one with `/fixbox fix`.")
    if done := already_done(services.store, change, sender.cause):
        return done.summary
    command: Command
    match verb:
        case "rebase":
            command = Rebase(change, on_pull=True)
        case "retry":
            command = Retry(change)
        case "cancel":
            command = Cancel(change)
        case "reject":
            command = Reject(change, _meant(services, change, event))
        case "approve":
            command = Approve(change, _meant(services, change, event))
            if command.meant.gate is Gate.MERGE:
                _require_own_head(forge, change)
        case _:
            raise ValueError(f"no command for {verb}")
    return dispatch(services, sender, command).summary


def _meant(services: Services, change: Change, event: CommentCreated) -> Meant:
    """A comment names no run and no digest, so it means what was shown above it."""
    run = _undecided(services.store.runs.of_change(change.id), on_pull=event.subject.is_pull)
    if reason := why_nothing_waits(run, now()):  # now, since it may come to wait unseen in a moment
        raise Refusal(reason)
    if not isinstance(run.status, OnHold):
        return Meant(run.id, run.gate)
    if change.confidential:
        raise Refusal("What waits is shown only on the ticket; read it and decide there.")
    held, shown_at, here = what_is_held(run), run.status.shown_at, event.subject.number
    # Told first, since reading it in the right place would not help.
    if reason := why_decided_elsewhere(services, run, change, event.sender.login, "github"):
        raise Refusal(reason)
    if shown_at and here not in shown_at:
        raise Refusal(
            f"A {held} waits on number {min(shown_at)}, and is not shown here; read it and decide there."
        )
    if here not in shown_at or written_before(event.at, shown_at[here]):
        raise Refusal(f"That was written before this {held} was shown; read it and decide again.")
    return Meant.as_it_is(run)


def _undecided(runs: list[Run], *, on_pull: bool) -> Run:
    for run in runs:
        if run.state in HELD:
            return run
    for index, run in enumerate(runs):
        if run.state is State.IN_REVIEW:
            if not on_pull:
                raise Refusal("The patch is in its pull request now; decide there.")
            # A word meant for a held plan or patch must not merge or close the pull request instead.
            if any(later.shown for later in runs[index + 1 :]):
                raise Refusal(
                    "The plan or patch that was shown here no longer waits; "
                    "to decide on the pull request itself, review it or close it."
                )
            return run
    return runs[-1]


def _require_own_head(forge: GitHubForge, change: Change) -> None:
    """The gate would not count this approval either, but only its check would say so."""
    if (pull := forge.pull_state(change)) and pull.head != change.head:
        raise Refusal(
            "Someone has pushed since Fixbox did, and a comment names no commit; approve in a review."
        )
