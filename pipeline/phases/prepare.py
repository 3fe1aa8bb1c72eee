"""From a request to a repository that is ready for offline work, with its baseline known."""

from pipeline.errors import FixboxError
from pipeline.git.mirror import BadPatch, valid_ref
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.briefing import briefing
from pipeline.phases.fix import make_plan
from pipeline.phases.kinds.rebase import rebase
from pipeline.phases.kinds.repair import reproduce_failure
from pipeline.phases.objections import still_wanted
from pipeline.phases.screen import screen
from pipeline.ports import GitHubPlace
from pipeline.proof.baseline import baseline
from pipeline.runs.states import State


def prepare(active: ActiveRun) -> None:
    if not still_wanted(active) or not _find_commits(active):
        return
    kind = active.run.request.kind
    if kind == "rebase":
        rebase(active)
        return
    carried = _carried_tree(active)
    if carried and active.run.proof:
        screen(active, carried)  # finished work, whose branch moved before it could be pushed
        return
    if kind == "repair" and not reproduce_failure(active):
        return
    baseline(active.environment(), progress=active.progress)
    if active.run.request.plan_first or (kind == "fix" and active.policy.gates.plan == "always"):
        make_plan(active)
    else:
        active.move(State.FIXING)


def _find_commits(active: ActiveRun) -> bool:
    """Settle the policy, the branch and the base. False if there is nothing left to work on."""
    place, change, run = active.place, active.change, active.run
    active.progress(f"Fetching {change.repository.name}")
    default = place.default_branch()
    policy_commit = place.fetch_branch(default, active.check)
    resolved = place.policy_at(policy_commit)
    for note in resolved.notes():
        active.progress(note)
    earlier = [each for each in active.services.store.runs.of_change(change.id) if each.id != run.id]
    target, head = change.target or change.options.base or default, None
    if change.pull and isinstance(place, GitHubPlace):
        pull = place.api.pulls.get(change.pull.number)
        if not pull.is_open:
            active.move(State.CANCELLED, "Its pull request is closed.")
            return False
        target = pull.base_branch
        ref = f"refs/pull/{pull.number}/head" if pull.is_fork else f"refs/heads/{pull.head_branch}"
        head = active.mirror.fetch(place.remote(), ref, check=active.check)
    elif any(each.state is State.IN_REVIEW for each in earlier):
        head = active.mirror.fetch(place.outlet(write=False), f"refs/heads/{change.branch_name}")
    tip = policy_commit if target == default else place.fetch_branch(target, active.check)
    fork_point = active.mirror.merge_base(head, tip) if head else tip
    if fork_point is None:
        raise FixboxError(f"{change.branch_name} shares no history with {target}; change its target.")
    rebasing = run.request.kind == "rebase"
    branch = change.branch or valid_ref(resolved.policy.branch_format.format(change=change.slug))
    with active.edit() as edit:
        edit.update_change(
            target=edit.change.target or target,
            branch=branch,
            shared=change.shared or head not in (None, change.head),
        )
        active.run = edit.update(
            active.run,
            policy_commit=policy_commit,
            base=tip if rebasing or not head else head,
            fork_point=tip if rebasing else fork_point,
            pull_head=head,
            briefing=briefing(run, earlier),
        )
    return True


def _carried_tree(active: ActiveRun) -> str | None:
    """The patch that this run was handed, if it still applies."""
    if not active.attachment("patch"):
        return None
    try:
        return active.tree()
    except BadPatch:
        active.progress("The earlier patch no longer applies, so the work starts afresh.")
        with active.edit() as edit:
            for name in ("patch", "setup_patch", "checkpoint"):
                edit.detach(active.run, name)
            active.run = edit.update(active.run, proof=None, rejected=None, attempt=0)
        return None
