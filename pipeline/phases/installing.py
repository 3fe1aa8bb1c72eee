"""A fixer that needs a new dependency asks before it codes against it, and goes on once it is installed."""

from dataclasses import replace

from pipeline.environment.setup_failure import SetupFailed
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.outcomes import Hold, Move, PhaseOutcome
from pipeline.phases.screen import hold_for_setup, keep_patch, try_again
from pipeline.runs.evidence import FlagName, Proof, Verdict
from pipeline.runs.states import State


def wait_for_install(active: ActiveRun, tree: str, why: str) -> PhaseOutcome:
    """At the publish gate, whose approval is what lets setup see a changed manifest."""
    if stop := keep_patch(active, tree):
        return stop
    active.run = replace(active.run, work=replace(active.run.work, summary=why, awaits_install=True))
    hold = hold_for_setup(active, tree)
    if hold is None:
        return go_on_installed(active)
    reason = (
        f"The fixer has not finished: it asks for dependencies to be installed first. {hold.reason}"
        " It then goes on, and these dependencies need no second approval."
    )
    return Hold(hold.state, reason, hold.holds)


def go_on_installed(active: ActiveRun) -> PhaseOutcome:
    try:
        active.environment()
    except SetupFailed as failure:
        with active.edit() as edit:
            edit.detach(active.run, "setup_patch")
        reason = f"The new dependencies cannot be installed. {active.redacted(str(failure))}"
        return try_again(active, Proof(verdict=Verdict.FAILING, reason=reason))
    active.progress("The new dependencies are installed. Back to the fixer.")
    work = replace(active.run.work, awaits_install=False, installs=active.run.work.installs + 1)
    # The patch is a draft again, and what was accepted of it does not hold for what it becomes.
    active.run = replace(active.run, work=work, patch=None, proof=None)
    return Move(State.FIXING)


def less_approved_dependencies(active: ActiveRun, tree: str, holds: tuple[str, ...]) -> tuple[str, ...]:
    """An early approval covers the finished patch's manifests and locks only if they are the same bytes."""
    flagged = {flag.path for flag in active.run.flags if flag.name is FlagName.DEPENDENCIES_CHANGED}
    if not active.run.work.installs or not flagged:
        return holds
    mirror = active.mirror
    approved = mirror.apply(active.base, active.attachment("setup_patch") or b"")
    same = (
        mirror.changed_entries(active.base, approved).keys() - mirror.changed_entries(approved, tree).keys()
    )
    return tuple(hold for hold in holds if hold != FlagName.DEPENDENCIES_CHANGED or not flagged <= same)
