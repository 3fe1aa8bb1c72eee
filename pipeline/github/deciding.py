"""The commands that act on a run that exists: approve, reject, cancel, retry and rebase."""

from pipeline.gates.decisions import Meant, what_is_held, why_nothing_waits, written_before
from pipeline.github import verifying
from pipeline.github.changes import change_for
from pipeline.github.events import CommentCreated
from pipeline.github.forge import GitHubForge
from pipeline.github.starting import sender_of
from pipeline.requests.commands import Approve, Cancel, Command, Rebase, Refusal, Reject, Retry
from pipeline.requests.decide import why_decided_elsewhere
from pipeline.requests.dispatch import already_done, dispatch
from pipeline.requests.meaning import change_to_cancel
from pipeline.runs.change import Change
from pipeline.runs.identifiers import now
from pipeline.runs.reviews import Gate
from pipeline.runs.run import Run, last_request
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.runs.status import OnHold
from pipeline.services import Services
from pipeline.untrusted.commands import TypedCommand


def decide(services: Services, forge: GitHubForge, event: CommentCreated, typed: TypedCommand) -> str:
    subject = event.subject
    change = change_for(services, forge, subject.number, is_pull=subject.is_pull)
    if typed.verb == "cancel":
        change = change_to_cancel(services.store, change, str(subject.number), forge.repository.name)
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
    return last_request(runs)


def _require_own_head(forge: GitHubForge, change: Change) -> None:
    """The gate would not count this approval either, but only its check would say so."""
    if (pull := forge.pull_state(change)) and pull.head != change.head:
        raise Refusal(
            "Someone has pushed since Fixbox did, and a comment names no commit; approve in a review."
        )
