"""Following a change's target, which can be renamed or rewritten at any time.

A commit that was removed from it may have been a secret, so Fixbox never brings one back.
"""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.git.mirror import MissingRef
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds import kind_of
from pipeline.phases.outcomes import Move, Stop, no_change
from pipeline.ports import Behind, Forge, PullState
from pipeline.runs.change import Change
from pipeline.runs.run import Commits, Run
from pipeline.runs.states import State


def take_up(active: ActiveRun) -> Move | None:
    """Fetches what a run that was put down stands on. It is prepared again if that has been removed."""
    run, commits = active.run, active.run.commits
    if commits is None or not kind_of(run).pushes:
        active.fetch_commits()
        return None
    try:
        if commits.replayed_from and commits.branch_head and commits.base != commits.fork_point:
            for commit in (commits.policy, commits.fork_point, commits.branch_head):
                active.mirror.fetch(active.forge.remote(), commit, check=active.check)
            if _replayed_base(active, commits) != commits.base:
                return start_over(active, "This worker's git moves the change differently.")
        else:
            active.fetch_commits()
    except MissingRef:
        return start_over(active, "A commit that the work stood on is gone, so it moves to the newest one.")
    # Setup and the proof come next, and should not be spent on code that is gone.
    return if_rewritten(active) if run.state is State.PROVING and run.proof is None else None


def follow_target(active: ActiveRun) -> str | None:
    """The target's name now. None where there is no branch to follow."""
    change = active.change
    if change.pull and (pull := active.forge.pull_state(change)):
        return pull.target  # stored where reviews are read, since it decides which of them count
    target = active.forge.target_of(change)
    if target and change.target and target != change.target:
        with active.edit(even_if_cancelled=True) as edit:
            edit.note(active.run, "progress", f"The target is now {target}, no longer {change.target}.")
            edit.save_change(replace(edit.change, target=target))
    return target


def target_tip(active: ActiveRun) -> str | None:
    """Not to be interrupted, since a commit that has been pushed must still be recorded."""
    target = follow_target(active)
    return active.forge.fetch_branch(target) if target else None


def is_rewritten(active: ActiveRun) -> bool:
    point = active.commits.fork_point
    tip = None if active.change.from_fork else target_tip(active)
    return tip is not None and tip != point and not active.mirror.is_ancestor(point, tip)


def if_rewritten(active: ActiveRun) -> Move | None:
    return leave_removed_base(active) if is_rewritten(active) else None


def leave_removed_base(active: ActiveRun) -> Move:
    gone = f"{active.change.target} no longer holds {active.commits.fork_point[:7]}"
    return start_over(active, f"{gone}, so the patch moves to its newest commit and is proved there.")


def start_over(active: ActiveRun, why: str) -> Move:
    """Back to preparing, with the patch in hand."""
    active.progress(why)
    with active.edit() as edit:
        edit.detach(active.run, "setup_patch")
        edit.detach(active.run, "weak_patch")
        if active.run.plan is not None:
            edit.detach(active.run, "checkpoint")  # a new plan is no sequel to the fixing
    active.run = replace(active.run, commit=None)
    return Move(State.PREPARING)


def removed_base(
    forge: Forge, change: Change, runs: Sequence[Run], head: str, target: str, tip: str
) -> str | None:
    """The commit that the branch took from its target, if the target has lost it since."""
    if change.from_fork:
        return None
    # Whoever retargets a pull request chooses to bring the old target's commits along.
    ours_on_default = not change.shared and target == forge.default_branch()
    if change.pull and target != change.target and not ours_on_default:
        return None
    since = None if ours_on_default else change.retargeted_at
    points = {
        run.commits.fork_point for run in runs if run.commits and not (since and run.created_at < since)
    }
    mirror, newest = forge.mirror, None
    for point in sorted(points - {tip}):
        lost = mirror.has(point) and mirror.is_ancestor(point, head) and not mirror.is_ancestor(point, tip)
        if lost and (newest is None or mirror.is_ancestor(newest, point)):
            newest = point
    return newest


def behind_a_rewrite(forge: Forge, change: Change, runs: Sequence[Run], pull: PullState) -> Behind | None:
    """Set if a merge would bring removed commits back."""
    if not change.own_branch or not (target := pull.target if change.pull else forge.target_of(change)):
        return None
    tip = forge.fetch_branch(target)
    if all(run.commits is None or run.commits.fork_point == tip for run in runs):
        return None
    head = forge.mirror.fetch(forge.branch_remote(write=False), pull.head)
    return Behind(tip) if removed_base(forge, change, runs, head, target, tip) else None


def without_removed(active: ActiveRun, commits: Commits, target: str, *, shared: bool) -> Commits | Stop:
    """What to stand on, given `commits.replayed_from`: the change's own lines, on the target's tip."""
    assert commits.replayed_from and commits.branch_head
    old, branch = commits.replayed_from[:7], active.change.branch_name
    holds = f"{branch} stands on {old}, which {target} no longer holds"
    if shared:
        return no_change(
            f"{holds}, and Fixbox never rewrites a person's commits; "
            f"move them with `git rebase --onto {commits.fork_point[:7]} {old}`, then retry."
        )
    if (base := _replayed_base(active, commits)) is None:
        # A conflict's text would carry the removed lines along.
        return no_change(f"{holds}, and its patch does not apply without it; close it and ask for a new fix.")
    active.progress(f"{holds}, so the change moves to {commits.fork_point[:7]} without it.")
    return commits if kind_of(active.run).remakes_the_change else replace(commits, base=base)


def _replayed_base(active: ActiveRun, commits: Commits) -> str | None:
    """The same commit on every worker. None if there is a conflict."""
    mirror, old, head, tip = active.mirror, commits.replayed_from, commits.branch_head, commits.fork_point
    assert old and head
    merged = mirror.merge(tip, head, since=old)
    if merged.conflicts:
        return None
    messages = mirror.git("log", "--reverse", "--no-merges", "--format=%B", f"{old}..{head}")
    text = messages.decode(errors="replace")
    return mirror.commit(merged.tree, [tip], text, active.forge.author(), active.run.created_at)
