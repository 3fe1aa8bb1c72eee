"""What a finished patch meets before its proof: the flags that need no sandbox."""

from pipeline.environment.manifests import dependency_changes
from pipeline.gates.holding import why_held
from pipeline.phases.active_run import ActiveRun
from pipeline.proof.flags import patch_flags
from pipeline.proof.lines import edited_line
from pipeline.proof.reports.report import plain
from pipeline.runs.evidence import Flag, FlagName, Proof
from pipeline.runs.states import State


def keep_patch(active: ActiveRun, tree: str) -> bool:
    """Store the patch as the mirror spells it, with its flags. False if it holds a secret."""
    mirror, run = active.mirror, active.run
    patch, digest = mirror.diff(active.base, tree), mirror.digest(active.base, tree)
    flags = patch_flags(
        mirror,
        active.base,
        tree,
        active.policy,
        active.workshop.environments.stacks,
        own_secrets=active.secrets,
    )
    flags += _setup_flags(active, tree)
    clean = all(flag.name is not FlagName.SECRET for flag in flags)
    if not clean:
        patch = active.redacted(patch.decode(errors="replace")).encode()
    with active.edit() as edit:
        edit.attach(run, "patch", patch)
        active.run = edit.update(
            active.run,
            digest=digest if patch else None,
            patch_flags=tuple(flags),
            accepted=run.accepted if digest == run.digest else (),
            proof=None,
        )
    if not clean:
        _stop_for_secret(active)
    return clean


def _setup_flags(active: ActiveRun, tree: str) -> list[Flag]:
    """Once its dependencies differ, setup takes a manifest whole from the branch, and it can be code."""
    mirror, base, fork_point = active.mirror, active.base, active.run.fork_point
    if not fork_point or fork_point == base:
        return []
    stacks = active.workshop.environments.stacks
    edited = (
        set(dependency_changes(mirror, fork_point, base, stacks)) & mirror.changed_entries(base, tree).keys()
    )
    return [
        Flag(
            name=FlagName.DEPENDENCIES_CHANGED,
            detail=active.redacted(plain(f"{path} is edited, and setup reads this branch's copy of it.")),
            path=active.redacted(plain(path)),
            line=edited_line(mirror, base, tree, path),
        )
        for path in sorted(edited - set(dependency_changes(mirror, base, tree, stacks)))
    ]


def _stop_for_secret(active: ActiveRun) -> None:
    detail = next(flag.detail for flag in active.run.patch_flags if flag.name is FlagName.SECRET)
    active.move(State.NO_CHANGE, f"{detail} A patch with a secret in it is never pushed.")


def screen(active: ActiveRun, tree: str) -> None:
    if not keep_patch(active, tree):
        return
    run = active.run
    if run.digest is None:
        active.move(State.NO_CHANGE, "The fixer changed nothing, so there is nothing to publish.")
    elif _needs_new_setup(active, tree):
        holds = tuple(run.flag_names)
        reason = f"{why_held(run, holds)} Nothing is installed or tested until a person approves the patch."
        active.hold(State.AWAITING_PUBLISH, reason, holds=holds)
    else:
        active.move(State.PROVING)


def _needs_new_setup(active: ActiveRun, tree: str) -> bool:
    # A fork's code never meets the gateway, so there is nothing to approve.
    if FlagName.DEPENDENCIES_CHANGED not in active.run.flag_names or active.change.from_fork:
        return False
    return bool(
        dependency_changes(active.mirror, active.setup_source(), tree, active.workshop.environments.stacks)
    )


def try_again(active: ActiveRun, failed: Proof) -> None:
    """Send a patch that will not do back to its fixer, while there are attempts left."""
    run = active.run
    if run.attempt >= active.policy.budgets.attempts:
        tries = f"After {run.attempt} attempts" if run.attempt > 1 else "After one attempt"
        active.move(State.NO_CHANGE, f"{tries} the patch will not do. {failed.reason}", proof=failed)
        return
    active.progress(f"{failed.reason} Back to the fixer.")
    # The patch is a draft again: nothing has screened what comes next, and nobody has accepted it.
    fields = {"attempt": run.attempt + 1, "rejected": failed, "proof": None, "digest": None, "accepted": ()}
    if run.state is State.FIXING:
        active.save(**fields)
    else:
        active.move(State.FIXING, None, **fields)
