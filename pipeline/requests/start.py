"""Adding runs to a change: a new request, a retry, a rebase."""

import time
from dataclasses import replace
from datetime import datetime
from functools import partial

from pipeline.config.tightening import resolve_policy
from pipeline.gates import limits
from pipeline.gates.decisions import asked_after, why_not_retried
from pipeline.requests.commands import Done, Rebase, Refusal, Retry, Sender, Start, started
from pipeline.runs.change import VERIFYING, Change
from pipeline.runs.request import Request
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.runs.status import Queued, cancelled, closed
from pipeline.services import Services
from pipeline.store.editing import Edit


def next_turn(services: Services, change: Change, sender: Sender) -> datetime | None:
    """When the hourly limits let one more run start, if not now. Refuses a subject that is in a loop.

    Anyone can cause a verification that nobody asked for, so those are counted apart from the rest.
    """
    name = change.repository.name
    unasked = sender.cause.startswith(VERIFYING)
    started_since = partial(services.store.runs.started_since, unasked=unasked)
    budgets = resolve_policy(services.settings, name).policy.budgets
    since = time.time() - limits.HOUR
    if reason := limits.why_too_many(len(started_since(name, since, change.subject)), budgets):
        raise Refusal(reason)
    recent = started_since(name, since)
    if unasked and (reason := limits.why_no_room(len(recent), budgets)):
        raise Refusal(reason)
    return limits.next_turn(recent, budgets)


def start(edit: Edit, sender: Sender, command: Start, turn: datetime | None) -> Done:
    for run in edit.runs() if command.only_if_idle else ():
        if run.state in UNFINISHED or run.state is State.IN_REVIEW:
            raise Refusal(f"Run {run.id} is already {run.state.in_words} for this.")
    if command.request.verifies and (done := _already_verifying(edit, sender, command.request)):
        return done
    if edit.change.head is None:
        edit.save_change(replace(edit.change, title=command.draft.title))
    return started(add_run(edit, sender, command.request, turn))


def _already_verifying(edit: Edit, sender: Sender, request: Request) -> Done | None:
    """Unasked, a commit is verified once. A person may ask again, and need not wait for its turn."""
    runs = [run for run in edit.runs() if run.request.verifies == request.verifies]
    if request.automatic:
        found = next((run for run in runs if run.state is not State.CANCELLED), None)
        return Done(found, f"Run {found.id} has this commit.", repeated=True) if found else None
    for run in (run for run in runs if run.state in UNFINISHED):
        if run.state in HELD:
            raise Refusal(f"Run {run.id} has this commit, and waits for a decision on its dependencies.")
        if isinstance(run.status, Queued) and run.request.automatic:
            edit.move(run, cancelled(f"{request.by} asked for a new run in its place."))
        else:
            answering = replace(run.request, on_pull=run.request.on_pull or request.on_pull)
            asked = replace(run, request=answering, decided_by=(*run.decided_by, sender.cause))
            return Done(edit.save(asked), f"Run {run.id} is verifying this commit already.")
    return None


def retry(edit: Edit, sender: Sender, command: Retry, turn: datetime | None) -> Done:
    runs = edit.runs()
    run = edit.run(command.run) if command.run else runs[-1]
    if reason := why_not_retried(run, edit.change, runs):
        raise Refusal(reason)
    if command.run is None and asked_after(run, sender.at):
        raise Refusal(f"Run {run.id} was asked for after that was written; retry again if you mean that one.")
    return started(add_run(edit, sender, replace(run.request, by=sender.name, automatic=False), turn))


def rebase(edit: Edit, sender: Sender, command: Rebase, turn: datetime | None) -> Done:
    if not (edit.change.head and edit.change.state == "open"):
        raise Refusal("Fixbox has no open pull request here to rebase.")
    return started(
        add_run(edit, sender, Request(kind="rebase", by=sender.name, on_pull=command.on_pull), turn)
    )


def add_run(edit: Edit, sender: Sender, request: Request, turn: datetime | None = None) -> Run:
    """A person's request takes the place of a run that waits at a gate. An automatic one waits behind it."""
    change, request = edit.change, replace(request, asked_at=sender.at)
    if not request.automatic:
        for held in edit.runs():
            if held.state in HELD:
                edit.move(held, closed(f"{request.by} asked for a new run in its place."))
        if change.head is None and request.by not in change.requesters:
            edit.save_change(replace(edit.change, requesters=(*change.requesters, request.by)))
        if request.kind == "fix" and _planner_has_asked(edit):
            request = replace(request, plan_first=True)
    waiting = Queued()
    if turn:
        reason = f"It waits until {turn:%H:%M} UTC, to keep within `budgets.runs_per_repository_hour`."
        waiting = Queued(reason=reason, not_before=turn)
    run = Run(change=change.id, request=request, status=waiting)
    edit.add(run, sender.cause)
    if request.revises and (patch := edit.attachment(edit.run(request.revises), "patch")):
        edit.attach(run, "patch", patch)
    return run


def _planner_has_asked(edit: Edit) -> bool:
    """Then the answer must not skip the plan that was wanted."""
    return any(run.question and run.request.plan_first and not run.plan for run in edit.runs()[-1:])
