"""Driving a change's runs, oldest first. The job is the change's, so one run of it works at a time."""

import logging
from collections.abc import Callable

from pipeline.errors import FixboxError, Interrupted, TryLater, UsageError
from pipeline.jobs.retrying import CRASHES, worth_retrying
from pipeline.phases.active_run import ActiveRun, OutOfTime
from pipeline.phases.fix import fix
from pipeline.phases.prepare import prepare
from pipeline.phases.prove import prove_and_publish
from pipeline.runs.change import now
from pipeline.runs.states import HELD, UNFINISHED, WORKING, State
from pipeline.services import Services
from pipeline.store.database import StoreUnavailable
from pipeline.store.jobs import Lease
from pipeline.telemetry.logs import run_context
from pipeline.telemetry.sentry import report

log = logging.getLogger(__name__)

_PHASES: dict[State, tuple[str, Callable[[ActiveRun], None]]] = {
    State.QUEUED: ("prepare", lambda active: active.move(State.PREPARING)),
    State.PREPARING: ("prepare", prepare),
    State.FIXING: ("fix", fix),
    State.PROVING: ("prove", prove_and_publish),
}


def work(services: Services, lease: Lease) -> float | None:
    store = services.store
    change = store.changes.get(lease.job.subject)
    run = next((run for run in store.runs.of_change(lease.job.subject) if run.state in UNFINISHED), None)
    if change is None or run is None or run.state in HELD:
        return None
    if run.not_before and run.not_before > now():
        return (run.not_before - now()).total_seconds()
    if change.source != "cli" and store.facts.paused:
        return services.settings.worker.sweep_seconds
    active = ActiveRun(services, lease, run, change)
    with run_context(run.id):
        if lease.crashes >= CRASHES:
            active.move(
                State.FAILED,
                f"It was set aside after {CRASHES} workers in a row died on it; see their logs, then retry.",
            )
        else:
            _drive(active)
        log.info("Run %s is %s.", run.id, active.run.state)
    return None  # coming to rest asked for this job again, for the change's next run


def _drive(active: ActiveRun) -> None:
    services = active.services
    try:
        active.fetch_commits()
        while active.run.state in WORKING:
            phase, step = _PHASES[active.run.state]
            active.begin(phase)
            active.check()
            step(active)
    except OutOfTime as spent:
        active.move(State.NO_CHANGE, str(spent))
    except (Interrupted, StoreUnavailable):
        raise
    except Exception as error:
        if services.stopping.is_set():
            raise Interrupted("The signal that stops this worker reached its children too.") from error
        # Someone is watching a run from the command line, and would rather be told than kept waiting.
        if active.change.source != "cli" and worth_retrying(services, active.lease, error):
            _wait_for(active, error)
            raise
        if isinstance(error, FixboxError):
            active.move(State.FAILED, str(error), misconfigured=isinstance(error, UsageError))
            return
        log.exception("Run %s failed unexpectedly", active.run.id)
        report(error, run_id=active.run.id)
        active.move(State.FAILED, f"Fixbox failed unexpectedly ({type(error).__name__}); see its log.")


def _wait_for(active: ActiveRun, error: Exception) -> None:
    assert isinstance(error, TryLater)
    reason = f"{active.redacted(str(error))} Fixbox will try again."
    if reason == active.run.reason:
        return
    with active.edit() as edit:
        active.run = edit.update(active.run, reason=reason)
        edit.note(active.run, "progress", reason)
