"""What a finished patch meets before its proof: the flags that need no sandbox."""

from dataclasses import replace

from pipeline.gates.holding import why_held
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.outcomes import Hold, Move, PhaseOutcome, Stop, no_change
from pipeline.proof.flags import patch_flags
from pipeline.proof.lines import edited_line
from pipeline.proof.reports.report import plain
from pipeline.runs.evidence import Flag, FlagName, Proof, Strength
from pipeline.runs.run import ScreenedPatch
from pipeline.runs.states import State


def screen(active: ActiveRun, tree: str) -> PhaseOutcome:
    if stop := keep_patch(active, tree):
        return stop
    if active.run.patch is None:
        return no_change("The fixer changed nothing, so there is nothing to publish.")
    return hold_for_setup(active, tree) or Move(State.PROVING)


def hold_for_setup(active: ActiveRun, tree: str) -> Hold | None:
    if not _needs_new_setup(active, tree):
        return None
    holds = tuple(active.run.flag_names)
    reason = (
        f"{why_held(active.run, holds)} Nothing is installed or tested until a person approves the patch."
    )
    return Hold(State.AWAITING_PUBLISH, reason, holds)


def keep_patch(active: ActiveRun, tree: str) -> Stop | None:
    """Stores the patch as the mirror spells it, with its flags. A patch with a secret stops the run."""
    mirror, run = active.mirror, active.run
    patch, digest = mirror.diff(active.base, tree), mirror.digest(active.base, tree)
    flags = flags_of(active, tree)
    secret = next((flag for flag in flags if flag.name is FlagName.SECRET), None)
    if secret:
        patch = active.redacted(patch.decode(errors="replace")).encode()
    accepted = run.accepted if run.patch and run.patch.digest == digest else ()
    screened = ScreenedPatch(digest=digest, flags=tuple(flags), accepted=accepted) if patch else None
    with active.edit() as edit:
        edit.attach(run, "patch", patch)
        active.run = edit.save(replace(active.run, patch=screened, proof=None))
    return no_change(f"{secret.detail} A patch with a secret in it is never pushed.") if secret else None


def flags_of(active: ActiveRun, tree: str) -> list[Flag]:
    stacks = active.runtime.environments.stacks
    flags = patch_flags(active.mirror, active.base, tree, active.policy, stacks, own_secrets=active.secrets)
    return flags + _setup_flags(active, tree)


def _setup_flags(active: ActiveRun, tree: str) -> list[Flag]:
    """Once its dependencies differ, setup takes a manifest whole from the branch, and it can be code."""
    mirror, base, fork_point = active.mirror, active.base, active.commits.fork_point
    if fork_point == base:
        return []
    edited = set(active.dependency_changes(fork_point, base)) & mirror.changed_entries(base, tree).keys()
    return [
        Flag(
            name=FlagName.DEPENDENCIES_CHANGED,
            detail=active.redacted(plain(f"{path} is edited, and setup reads this branch's copy of it.")),
            path=active.redacted(plain(path)),
            line=edited_line(mirror, base, tree, path),
        )
        for path in sorted(edited - set(active.dependency_changes(base, tree)))
    ]


def _needs_new_setup(active: ActiveRun, tree: str) -> bool:
    # A fork's code never meets the gateway, so there is nothing to approve.
    if FlagName.DEPENDENCIES_CHANGED not in active.run.flag_names or active.change.from_fork:
        return False
    return bool(active.dependency_changes(active.setup_source(), tree))


def ask_for_a_stronger_proof(active: ActiveRun, proof: Proof) -> PhaseOutcome | None:
    """Once. The weak patch is kept, and stands if nothing better comes."""
    run, work = active.run, active.run.work
    first = work.weak_summary is None and work.attempt < active.policy.budgets.attempts
    # Search cannot write a test, and what a person has accepted stays as it is.
    if proof.strength is not Strength.WEAK or not first or work.fixer != "model" or run.accepted:
        return None
    patch = active.attachment("patch") or b""
    with active.edit() as edit:
        edit.attach(run, "weak_patch", patch)
    active.run = replace(active.run, work=replace(work, weak_summary=work.summary))
    return try_again(active, proof.model_copy(update={"reason": f"The proof is weak. {proof.doubts[0]}"}))


def back_to_the_weak_patch(active: ActiveRun) -> PhaseOutcome | None:
    work = active.run.work
    weak = None if work.weak_summary is None else active.attachment("weak_patch")
    if not weak:
        return None
    active.progress("No stronger proof came, so the earlier patch stands.")
    active.run = replace(
        active.run, work=replace(work, summary=work.weak_summary or "", rejected=None, awaits_install=False)
    )
    outcome = screen(active, active.mirror.apply(active.base, weak))
    with active.edit() as edit:
        edit.detach(active.run, "weak_patch")
    return outcome


def try_again(active: ActiveRun, failed: Proof) -> PhaseOutcome:
    """Sends a patch that will not do back to its fixer, while there are attempts left."""
    attempt = active.run.work.attempt
    if attempt >= active.policy.budgets.attempts:
        if outcome := back_to_the_weak_patch(active):
            return outcome
        active.run = replace(active.run, proof=failed)
        tries = f"After {attempt} attempts" if attempt > 1 else "After one attempt"
        return no_change(f"{tries} the patch will not do. {failed.reason}")
    active.progress(f"{failed.reason} Back to the fixer.")
    # The patch is a draft again: nothing has screened what comes next, and nobody has accepted it.
    work = replace(active.run.work, attempt=attempt + 1, rejected=failed, awaits_install=False)
    active.run = replace(active.run, work=work, patch=None, proof=None)
    return Move(State.FIXING)
