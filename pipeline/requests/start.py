"""Adding runs to a change: a new request, a retry, a rebase."""

import time
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from pipeline.config.tightening import resolve_policy
from pipeline.gates import limits
from pipeline.gates.decisions import asked_after, why_not_retried
from pipeline.gates.steering import can_join
from pipeline.requests.commands import Done, Rebase, Refusal, Retry, Sender, Start, started
from pipeline.runs.change import VERIFYING, Change
from pipeline.runs.identifiers import new_id, now
from pipeline.runs.request import Request
from pipeline.runs.run import Run, last_request
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.runs.status import Queued, cancelled, closed
from pipeline.services import Services
from pipeline.store.editing import Edit
from pipeline.store.records import AttachmentName
from pipeline.untrusted.images import pack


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


def would_steer(services: Services, command: Start) -> bool:
    """Whether it is the one instruction that waits for a working run. No limit may keep that from it."""
    draft, request = command.draft, command.request
    change = services.store.changes.on_subject(draft.subject, draft.repository.name)
    runs = services.store.runs.of_change(change.id) if change and request.instructions else []
    unfinished = [run for run in runs if run.state in UNFINISHED]
    return len(unfinished) == 1 and can_join(Run(change=draft.id, request=request), unfinished[0])


def start(edit: Edit, sender: Sender, command: Start, turn: datetime | None) -> Done:
    for run in edit.runs() if command.only_if_idle else ():
        if run.state in UNFINISHED or run.state is State.IN_REVIEW:
            raise Refusal(f"Run {run.id} is already {run.state.in_words} for this.")
    if command.request.verifies and (done := _already_verifying(edit, sender, command.request)):
        return done
    if edit.change.head is None:
        edit.save_change(replace(edit.change, title=command.draft.title))
    request = command.request
    # Free text may be no more than a remark, so the work that waits is carried into its run.
    if held := request.may_be_a_question and next((each for each in edit.runs() if each.state in HELD), None):
        request = replace(request, revises=held.id, plan_first=held.state is State.AWAITING_PLAN)
    run = add_run(edit, sender, request, turn, command.run_id)
    if command.images:
        edit.attach(run, "screenshots", pack(command.images))
    ahead = next(each for each in edit.runs() if each.state in UNFINISHED)
    if ahead.id != run.id and ahead.commit is None and can_join(run, ahead):
        return Done(run, f"Passed on to run {ahead.id}, which is under way.", joins=ahead.id)
    return started(run)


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
    run = edit.run(command.run) if command.run else last_request(runs)
    if reason := why_not_retried(run, edit.change, runs):
        raise Refusal(reason)
    if command.run is None and asked_after(run, sender.at):
        raise Refusal(f"Run {run.id} was asked for after that was written; retry again if you mean that one.")
    request = replace(run.request, by=sender.name, automatic=False)
    if command.words:
        # A fixer that asked is told its question with what led to it. One that failed may leave no trace.
        earlier = "" if run.question and request.kind == "fix" else request.instructions
        request = replace(request, instructions="\n\n".join(filter(None, (earlier, command.words))))
    again = add_run(edit, sender, request, turn)
    _copy(edit, "screenshots", run, again)
    return started(again)


def rebase(edit: Edit, sender: Sender, command: Rebase, turn: datetime | None) -> Done:
    if not (edit.change.head and edit.change.state == "open"):
        raise Refusal("Fixbox has no open pull request here to rebase.")
    return started(
        add_run(edit, sender, Request(kind="rebase", by=sender.name, on_pull=command.on_pull), turn)
    )


def add_run(
    edit: Edit, sender: Sender, request: Request, turn: datetime | None = None, id: str | None = None
) -> Run:
    """A person's request takes the place of a run that waits at a gate. An automatic one waits behind it."""
    change, request = edit.change, replace(request, asked_at=sender.at)
    if not request.automatic:
        for held in edit.runs():
            if held.state in HELD:
                edit.move(held, closed(f"{request.by} asked for a new run in its place.", by=request.by))
        if change.head is None and request.by not in change.requesters:
            edit.save_change(replace(edit.change, requesters=(*change.requesters, request.by)))
        if request.kind == "fix" and _planner_has_asked(edit):
            request = replace(request, plan_first=True)
    waiting = Queued()
    if turn:
        reason = f"It waits until {turn:%H:%M} UTC, to keep within `budgets.runs_per_repository_hour`."
        waiting = Queued(reason=reason, not_before=turn)
    # Runs are ordered by age, and the clock may have stepped back.
    created_at = max([now(), *(each.created_at + timedelta(milliseconds=1) for each in edit.runs())])
    run = Run(
        id=id or new_id(),
        change=change.id,
        cause=sender.cause,
        request=request,
        status=waiting,
        created_at=created_at,
        told=(),
    )
    edit.add(run, sender.cause)
    if request.revises:
        _copy(edit, "patch", edit.run(request.revises), run)
        _copy(edit, "screenshots", edit.run(request.revises), run)
    return run


def _copy(edit: Edit, name: AttachmentName, source: Run, to: Run) -> None:
    if content := edit.attachment(source, name):
        edit.attach(to, name, content)


def _planner_has_asked(edit: Edit) -> bool:
    """Then the answer must not skip the plan that was wanted."""
    run = last_request(runs) if (runs := edit.runs()) else None
    return bool(run and run.question and run.request.plan_first and not run.plan)
