"""A writer's word during a run reaches that run before anything is pushed.

The word arrives as a queued run, which the working one takes up. So if this one ends first, nothing is lost.
"""

import time
from dataclasses import replace

from pipeline.gates.steering import can_join, news_in
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.outcomes import Move, PhaseOutcome, Stop
from pipeline.runs.request import Addition, Omission, Request
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.runs.status import Ended, closed
from pipeline.store.editing import Edit

_EVENTS_AWAITED_FOR = 30
_LATE_IMAGE = Omission(
    kind="an image that came during the run", content="an image", remedy="ask again once the run has ended"
)


def take_up_requests(active: ActiveRun) -> None:
    if not any(_joins(each, active.run) for each in active.other_runs()):
        return
    with active.edit() as edit:
        for waiting in edit.runs():
            if _joins(waiting, active.run):
                asked, reason = waiting.request, f"Run {active.run.id}, which was under way, took it up."
                edit.move(waiting, Ended(state=State.SUPERSEDED, reason=reason, taken_up_by=active.run.id))
                news = news_in(asked, active.run.request)
                active.run = replace(active.run, request=_joined(active.run.request, asked))
                add_instruction(active, edit, asked.by, news)


def _joins(waiting: Run, working: Run) -> bool:
    return can_join(waiting, working) and not _wants_a_plan(waiting, working)


def _wants_a_plan(waiting: Run, working: Run) -> bool:
    planning = working.request.plan_first and working.plan is None
    return can_join(waiting, working) and waiting.request.plan_first and not planning


def _joined(known: Request, asked: Request) -> Request:
    new = [each for each in asked.dropped if each not in known.dropped]
    if known.report_hash and asked.report_hash:  # whatever is new in the report is in the instruction
        known = replace(
            known,
            report_hash=asked.report_hash,
            body_hash=asked.body_hash,
            report_read_at=asked.report_read_at,
        )
    return replace(
        known,
        dropped=(*known.dropped, *new, *[_LATE_IMAGE] * (asked.screenshots - known.screenshots)),
        threads=tuple(dict.fromkeys((*known.threads, *asked.threads))),
        numbered_threads=tuple(dict.fromkeys((*known.numbered_threads, *asked.numbered_threads))),
        comments=tuple(dict.fromkeys((*known.comments, *asked.comments))),
    )


def add_instruction(active: ActiveRun, edit: Edit, by: str, text: str) -> None:
    run = active.run
    if text:
        additions = (*run.request.additions, Addition(by=by, text=text))
        run = replace(run, request=replace(run.request, additions=additions))
        edit.detach(run, "weak_patch")  # it may be the very patch that is not wanted
        edit.note(run, "audit", f"{by} added to the request.")
        edit.schedule("report")
    active.run = edit.save(run)


def steer(active: ActiveRun) -> PhaseOutcome | None:
    """Asked of a finished patch. Sends it back if there is an instruction that its fixer has not heard."""
    _await_events(active)
    if planned := next((each for each in active.other_runs() if _wants_a_plan(each, active.run)), None):
        by = planned.request.by
        return Stop(closed(f"{by} asked for a plan first, so nothing was pushed.", by=by))
    take_up_requests(active)
    run = active.run
    # What search cannot hear, a person decides on at the publish gate.
    if run.work.heard == len(run.request.additions) or run.work.fixer == "search":
        return None
    active.progress("A writer has added to the request. Back to the fixer.")
    active.run = replace(
        active.run, work=replace(run.work, rejected=None), patch=None, proof=None, commit=None
    )
    return Move(State.FIXING)


def _await_events(active: ActiveRun) -> None:
    """An instruction may have been acknowledged, and not yet read."""
    deliveries, name, until = active.services.store.deliveries, active.change.repository.name, time.time()
    while not active.change.attended and deliveries.any_pending(
        name, time.time() - _EVENTS_AWAITED_FOR, until
    ):
        active.check()
        time.sleep(0.1)
