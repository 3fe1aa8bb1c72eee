"""The one place where a command takes effect, whichever front end it came through."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import assert_never

from pipeline.requests import decide, start
from pipeline.requests.commands import (
    Approve,
    Cancel,
    Command,
    Dismiss,
    Done,
    Rebase,
    Refusal,
    Reject,
    RequestChanges,
    Retry,
    Sender,
    Stale,
    Start,
    already_started,
)
from pipeline.requests.dismiss import dismiss
from pipeline.runs.change import COMMAND_LINE, Change
from pipeline.runs.reviews import Gate, MergeRules
from pipeline.runs.run import Run
from pipeline.services import Services
from pipeline.store.editing import Edit
from pipeline.store.store import Store


def dispatch(services: Services, sender: Sender, command: Command) -> Done:
    """Raises `Refusal` if it gets nowhere."""
    store = services.store
    change = command.draft if isinstance(command, Start) else command.change
    if isinstance(command, Start) and sender.at < services.started_at:  # the database may be a restored one
        for source in services.sources_of(change).values():
            source.recall(replace(change, created_at=sender.at))
    if done := already_done(store, change, sender.cause):
        return done
    # Whatever is slow, or reads other changes, comes before this one is locked.
    turn = _next_turn(services, sender, command, change)
    rules = None
    if isinstance(command, Approve) and _means_the_merge_gate(store, command):
        rules = decide.rules_for_approving(services, change, sender.name)

    with store.open_change(change) if isinstance(command, Start) else store.edit(change.id) as edit:
        edit.via = sender.via
        if done := _repeat(edit.triggered(sender.cause), edit.runs(), sender.cause):
            return done
        done = _apply(services, edit, sender, command, turn, rules)
        if change.attended and sender.via == COMMAND_LINE and isinstance(command, Start | Approve | Retry):
            edit.wake_no_worker()  # the command drives it, with keys and files that a service may lack
        return done


def _apply(
    services: Services,
    edit: Edit,
    sender: Sender,
    command: Command,
    turn: datetime | None,
    rules: MergeRules | None,
) -> Done:
    match command:
        case Start():
            return start.start(edit, sender, command, turn)
        case Retry():
            for run in edit.runs():  # a retry would close it, which is as good as rejecting it
                if reason := decide.why_decided_elsewhere(
                    services, run, edit.change, sender.name, sender.via
                ):
                    raise Refusal(reason)
            return start.retry(edit, sender, command, turn)
        case Rebase():
            return start.rebase(edit, sender, command, turn)
        case Approve():
            run = decide.take_decision(services, edit, sender, command.meant)
            if run.gate is not Gate.MERGE:
                return decide.approve_held(edit, sender, run)
            if rules is None:
                raise Stale(f"Run {run.id} was published meanwhile; read it as it is now and decide again.")
            return decide.approve_merge(edit, sender, run, rules)
        case Reject():
            return decide.reject(edit, sender, decide.take_decision(services, edit, sender, command.meant))
        case RequestChanges():
            return decide.request_changes(services, edit, sender, command, turn)
        case Dismiss():
            return dismiss(edit, sender, command)
        case Cancel():
            return decide.cancel(edit, sender, command.run)
        case _:
            assert_never(command)


def already_done(store: Store, change: Change | None, cause: str) -> Done | None:
    """A front end asks this first where its own checks would refuse an event that it meets again."""
    return _repeat(store.runs.triggered(cause), store.runs.of_change(change.id) if change else (), cause)


def _repeat(triggered: Run | None, runs: Sequence[Run], cause: str) -> Done | None:
    if triggered:
        return already_started(triggered)
    decided = (run for run in runs if cause in run.decided_by)
    return next((Done(run, "It had already been acted on.", repeated=True) for run in decided), None)


def _next_turn(services: Services, sender: Sender, command: Command, change: Change) -> datetime | None:
    """The hourly limits hold for whatever starts a run, but a new `fixbox fix` cannot be part of a loop."""
    if isinstance(command, Approve | Reject | Cancel | Dismiss) or (
        isinstance(command, Start) and change.attended
    ):
        return None
    try:
        return start.next_turn(services, change, sender)
    except Refusal as limit:
        if isinstance(command, Start) and start.would_steer(services, command):
            return None
        if isinstance(command, RequestChanges):
            raise Refusal(f"{limit}{decide.block_merge_without_a_run(services, sender, command)}") from None
        raise


def _means_the_merge_gate(store: Store, command: Approve) -> bool:
    return (
        command.meant.gate in (None, Gate.MERGE) and store.runs.find(command.meant.run)[0].gate is Gate.MERGE
    )
