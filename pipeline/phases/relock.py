"""Lock files in a fixer's patch. A fixer has no network, so their own tools write them, after the approval.

A lock that joins a patch changes no byte that was approved: the fixer's edits to it are dropped before
anyone is asked. The approval covers it only while it holds no surprise.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipeline.environment.lock_files import LockFile
from pipeline.environment.manifests import locks_touched
from pipeline.environment.relocking import CannotLock, UnusableLock
from pipeline.gates.holding import BY_POLICY
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds import kind_of
from pipeline.phases.outcomes import PhaseOutcome
from pipeline.phases.screen import flags_of, hold_for_setup, keep_patch, try_again
from pipeline.proof.reports.report import excerpt, plain
from pipeline.runs.evidence import Flag, FlagName, Proof, Verdict
from pipeline.runs.left_out import LeftOut, Reason
from pipeline.runs.lock_update import LockOutcome, LockUpdate
from pipeline.runs.run import ScreenedPatch

_MOST_CHANGES = 200


def without_lock_edits(active: ActiveRun, tree: str) -> tuple[str, list[LeftOut]]:
    """Puts each lock that its tool will rewrite back as the base has it, and names those that were edited."""
    earlier = {each.path: each for each in active.run.work.locks}
    joined = {path for path, each in earlier.items() if each.outcome is LockOutcome.UPDATED}
    changed = set() if active.change.from_fork else set(active.dependency_changes(active.base, tree))
    locks = [lock for lock in _locks(active, tree) if lock.path in changed] if changed else []
    good = _trees_with_good_locks(active) if locks else []
    since = [set(active.dependency_changes(known, tree)) for known in good]
    put_back, kept = [], []
    for lock in locks:
        untouched = any(edits.isdisjoint({lock.path, *lock.manifests}) for edits in since)
        if untouched and lock.path not in active.run.brief.conflicts:
            kept.append(earlier.get(lock.path))
        elif lock.path in joined or (changed & lock.manifests and _will_be_rewritten(active, lock)):
            put_back.append(lock.path)
        else:
            kept.append(_update(lock, LockOutcome.HAND_WRITTEN))
    active.run = replace(active.run, work=replace(active.run.work, locks=tuple(filter(None, kept))))
    edited = [path for path in put_back if path not in joined or path in since[0]]
    tree = active.mirror.mix(tree, active.base, put_back) if put_back else tree
    return tree, [LeftOut(path=path, reason=Reason.LOCK) for path in edited]


def _trees_with_good_locks(active: ActiveRun) -> list[str]:
    """What is approved so far, and for a rebase, what git merged by itself."""
    trees, head = [active.setup_source()], active.commits.branch_head
    if head and kind_of(active.run).remakes_the_change:
        trees.append(active.mirror.merge(active.base, head, since=active.commits.replayed_from).tree)
    return trees


def _will_be_rewritten(active: ActiveRun, lock: LockFile) -> bool:
    """Without the fixer's copy, a new lock would not be found. A list of hashes is found by its manifest."""
    found = not lock.decides_versions or active.mirror.read(active.base, lock.path) is not None
    return found and lock.command is not None


def update_locks(active: ActiveRun) -> PhaseOutcome | None:
    """Before the proof, so that what is proved is installed from the lock that is pushed."""
    run = active.run
    # With no fixer, the patch is a person's or was published before, and must stay as it is.
    if run.work.fixer is None or run.proof or FlagName.DEPENDENCIES_CHANGED not in run.flag_names:
        return None
    assert run.patch
    return (None if run.patch.locked else _rewrite(active)) or hold_for_setup(active, active.tree())


def _rewrite(active: ActiveRun) -> PhaseOutcome | None:
    run, tree, files = active.run, active.tree(), {}
    if hold := hold_for_setup(active, tree):
        return hold
    in_patch = active.mirror.changed_entries(active.base, tree)
    updates: list[LockUpdate] = []
    doubts: list[Flag] = []
    for lock in (lock for lock in _locks(active, tree) if lock.path not in in_patch):
        if reason := _why_tool_cannot_run(active, lock):
            updates.append(_update(lock, LockOutcome.NOT_UPDATED, reason=reason))
            continue
        active.progress(f"Updating {lock.path}: {lock.by_hand}")
        try:
            new = active.relock(lock)
        except CannotLock as refusal:
            return _back_to_the_fixer(active, lock, str(refusal))
        except UnusableLock as fault:
            updates.append(_update(lock, LockOutcome.NOT_UPDATED, reason=active.redacted(plain(str(fault)))))
            doubts.append(_flag(active, lock, updates[-1].explanation))
            continue
        if new.data != (active.mirror.read(tree, lock.path) or b""):
            files[lock.path] = new.data
            changes = tuple(active.redacted(plain(str(each))) for each in new.differences[:_MOST_CHANGES])
            updates.append(replace(_update(lock, LockOutcome.UPDATED), changes=changes, approved=run.digest))
            doubts += [_flag(active, lock, doubt) for doubt in new.doubts]
    return _join(active, tree, files, updates, doubts)


def _why_tool_cannot_run(active: ActiveRun, lock: LockFile) -> str | None:
    if active.change.from_fork:
        return "a fork's manifests never reach a registry"
    return None if lock.command else "Fixbox does not rewrite this kind of lock file"


def _join(
    active: ActiveRun,
    tree: str,
    files: dict[str, bytes],
    updates: Sequence[LockUpdate],
    doubts: Sequence[Flag],
) -> PhaseOutcome | None:
    """One transaction: a worker that takes over finds the approved patch, or the patch with all its locks."""
    mirror, base, run = active.mirror, active.base, active.run
    assert run.patch
    joined = mirror.with_files(tree, files)
    flags = [*doubts, *flags_of(active, joined)]
    if any(flag.name is FlagName.SECRET for flag in flags):
        return keep_patch(active, joined)
    news = [f for f in flags if f not in run.patch.flags and f.name is not FlagName.DEPENDENCIES_CHANGED]
    unseen = {flag.name.value for flag in (*doubts, *news)} | ({BY_POLICY} if files else set())
    accepted = tuple(hold for hold in run.accepted if hold not in unseen)
    patch = ScreenedPatch(
        digest=mirror.digest(base, joined), flags=tuple(flags), accepted=accepted, locked=True
    )
    earlier = [each for each in run.work.locks if each.path not in {update.path for update in updates}]
    work = replace(run.work, locks=(*earlier, *updates))
    approved = mirror.with_files(mirror.apply(base, active.attachment("setup_patch") or b""), files)
    with active.edit() as edit:
        edit.attach(run, "patch", mirror.diff(base, joined))
        if files and not doubts:  # otherwise nothing is installed from them until a person has looked
            edit.attach(run, "setup_patch", mirror.diff(base, approved))
        for update in updates:
            edit.note(run, "audit", str(update))
        if files:
            edit.note(run, "audit", f"With its lock files, patch {run.digest} is now {patch.digest}.")
        active.run = edit.save(replace(active.run, patch=patch, work=work))
    return None


def _back_to_the_fixer(active: ActiveRun, lock: LockFile, output: str) -> PhaseOutcome:
    with active.edit() as edit:
        edit.detach(active.run, "setup_patch")  # it cannot be installed either
    said = active.redacted(excerpt(output))
    reason = f"`{lock.by_hand}` cannot update {lock.path} for the new dependencies."
    return try_again(active, Proof(verdict=Verdict.FAILING, reason=reason, failures={lock.by_hand: said}))


def _locks(active: ActiveRun, tree: str) -> Iterable[LockFile]:
    return locks_touched(active.mirror, active.base, tree, active.runtime.environments.stacks)


def _update(lock: LockFile, outcome: LockOutcome, reason: str | None = None) -> LockUpdate:
    return LockUpdate(path=plain(lock.path), outcome=outcome, command=lock.by_hand, reason=reason)


def _flag(active: ActiveRun, lock: LockFile, predicate: str) -> Flag:
    detail = active.redacted(plain(f"{lock.path} {predicate}."))
    return Flag(name=FlagName.DEPENDENCIES_CHANGED, detail=detail, path=plain(lock.path))
