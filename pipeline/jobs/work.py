"""Works on a change's oldest run until it finishes or needs a person. One run of a change works at a time."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import assert_never

from pipeline.errors import CacheDamaged, DiskFull, FixboxError, Interrupted, UsageError
from pipeline.gates.notices import reminder_time
from pipeline.jobs.causes import cause_of_error
from pipeline.jobs.recalling import recall_run
from pipeline.jobs.retrying import ATTENDED_TRIES, CRASHES, worth_retrying
from pipeline.jobs.room import WAITING, minding_the_disk, require_room
from pipeline.phases.active_run import ActiveRun, OutOfTime
from pipeline.phases.answer import answer
from pipeline.phases.fix import fix
from pipeline.phases.kinds import kind_of
from pipeline.phases.outcomes import Hold, Move, PhaseOutcome, Published, Stop, Verified, no_change
from pipeline.phases.prepare import prepare
from pipeline.phases.prove import prove_and_publish
from pipeline.phases.target import take_up
from pipeline.phases.verify import prove_only
from pipeline.runs.identifiers import now
from pipeline.runs.states import HELD, UNFINISHED, WORKING, State
from pipeline.runs.status import (
    Answered,
    Ended,
    Failed,
    InReview,
    OnHold,
    Proved,
    Queued,
    Status,
    Working,
    closed,
)
from pipeline.services import Services
from pipeline.store.database import StoreUnavailable
from pipeline.store.jobs import Lease
from pipeline.store.records import AttachmentName
from pipeline.telemetry.logs import run_context
from pipeline.telemetry.sentry import report

log = logging.getLogger(__name__)

_PHASES: dict[State, tuple[str, Callable[[ActiveRun], PhaseOutcome]]] = {
    State.QUEUED: ("prepare", lambda _: Move(State.PREPARING)),
    State.PREPARING: ("prepare", prepare),
    State.FIXING: ("fix", lambda active: (answer if kind_of(active.run).only_answers else fix)(active)),
    State.PROVING: (
        "prove",
        lambda active: (prove_and_publish if kind_of(active.run).pushes else prove_only)(active),
    ),
}


def work(services: Services, lease: Lease) -> float | None:
    store = services.store
    change = store.changes.get(lease.job.subject)
    run = next((run for run in store.runs.of_change(lease.job.subject) if run.state in UNFINISHED), None)
    if change is None or run is None or run.state in HELD:
        return None
    turn = run.status.not_before if isinstance(run.status, Queued) else None
    if turn and turn > now() and not lease.waited:  # once is enough, though the clock has stepped back
        return (turn - now()).total_seconds()
    if store.facts.is_paused(change.repository.name):
        return services.settings.worker.sweep_seconds
    active = kind_of(run).active(services, lease, run, change)
    with run_context(run.id):
        if lease.crashes >= CRASHES:
            reason = (
                f"It was set aside after {CRASHES} workers in a row died on it; see their logs, then retry."
            )
            _apply(active, Stop(Failed(reason=reason)))
        else:
            _run_phases(active)
        log.info("Run %s is %s.", run.id, active.run.state)
    return None  # the run's last move asked for this job again, for the change's next run


def _run_phases(active: ActiveRun) -> None:
    try:
        require_room(active.services.settings)
        with minding_the_disk(active.services.settings):
            recall_run(active)
            if outcome := take_up(active):
                _apply(active, outcome)
            while active.run.state in WORKING:
                name, phase = _PHASES[active.run.state]
                active.begin(name)
                active.check()
                with _undone_by_damage(active):
                    _apply(active, phase(active))
    except OutOfTime as spent:
        _apply(
            active, no_change(str(spent)) if kind_of(active.run).pushes else Stop(Failed(reason=str(spent)))
        )
    except (Interrupted, StoreUnavailable):
        raise
    except Exception as error:
        if active.services.stopping.is_set():
            raise Interrupted("The signal that stops this worker reached its children too.") from error
        if _may_wait(active, error):
            active.wait_for(WAITING if isinstance(error, DiskFull) else f"{error} Fixbox will try again.")
            raise
        _apply(active, Stop(_failure(active, error)))


def _may_wait(active: ActiveRun, error: Exception) -> bool:
    if not active.change.attended:
        return worth_retrying(active.services, active.lease, error)
    # Someone is watching, and would rather be told of an outage than kept waiting.
    return isinstance(error, DiskFull | CacheDamaged) and (
        not error.counts or active.services.store.jobs.failures(active.lease) + 1 < ATTENDED_TRIES
    )


@contextmanager
def _undone_by_damage(active: ActiveRun) -> Iterator[None]:
    """What a fixer saw and did in a damaged sandbox is dropped. What it spent stays on the books."""
    names: tuple[AttachmentName, ...] = ("checkpoint", "patch") if active.run.state is State.FIXING else ()
    before = {name: active.attachment(name) for name in names}
    try:
        yield
    except CacheDamaged:
        with active.edit() as edit:
            for name, content in before.items():
                if content is None:
                    edit.detach(active.run, name)
                else:
                    edit.attach(active.run, name, content)
        raise


def _failure(active: ActiveRun, error: Exception) -> Failed:
    if isinstance(error, FixboxError):
        cause = cause_of_error(error, active.run)
        return Failed(reason=str(error), misconfigured=isinstance(error, UsageError), cause=cause)
    log.exception("Run %s failed unexpectedly", active.run.id)
    report(error, run_id=active.run.id)
    return Failed(reason=f"Fixbox failed unexpectedly ({type(error).__name__}); see its log.")


def _apply(active: ActiveRun, outcome: PhaseOutcome) -> None:
    """The only place where a worker moves a run. What the phase left on `active.run` is saved with it."""
    status: Status
    match outcome:
        case Move() if outcome.to is active.run.state:
            active.save(active.run)
            return
        case Move():
            status = Working(state=outcome.to)
        case Hold():
            until = now() + timedelta(hours=active.policy.gates.expire_hours)
            reason = active.redacted(outcome.reason)
            status = OnHold(
                state=outcome.state,
                reason=reason,
                holds=outcome.holds,
                expires_at=until,
                remind_at=reminder_time(now(), until),
            )
        case Stop():
            status = outcome.ending
            if not isinstance(status, Answered):
                status = replace(status, reason=active.redacted(status.reason))
        case Verified():
            status = Proved()
        case Published():
            _record_push(active, outcome)
            return
        case _:
            assert_never(outcome)
    with active.edit() as edit:
        if isinstance(outcome, Verified):
            edit.attach(active.run, "receipt", outcome.receipt)
        active.run = edit.move(active.run, status)


def _record_push(active: ActiveRun, pushed: Published) -> None:
    # The commit is out, so it is recorded even if the run was cancelled meanwhile.
    with active.edit(even_if_cancelled=True) as edit:
        run, commit = active.run, active.run.commit
        assert commit
        for earlier in edit.runs():
            if earlier.state is State.IN_REVIEW:
                edit.move(earlier, Ended(state=State.SUPERSEDED, reason=f"Run {run.id} followed it."))
        change = edit.change
        edit.save_change(
            replace(
                change,
                head=commit.sha,
                pushed_at=now(),
                digest=pushed.digest,
                same_heads=pushed.same_heads,
                pull=change.pull or pushed.pull,
                reviews=change.reviews and replace(change.reviews, head=commit.sha),
            )
        )
        edit.attach(run, "receipt", pushed.receipt)
        active.run = edit.move(replace(run, commit=replace(commit, published_at=now())), InReview())
        if change.state == "merged":
            reason = "The pull request was merged just before this commit reached its branch."
            active.run = edit.move(active.run, closed(reason))
