"""The merge gate of a local repository: the operator's approval, then a fast-forward."""

from pipeline.errors import UsageError
from pipeline.phases.kinds.rebase import rebase_before_merging
from pipeline.ports import LocalPlace
from pipeline.runs.change import Change
from pipeline.runs.states import UNFINISHED, State
from pipeline.services import Services
from pipeline.store.jobs import Lease


def merge_locally(services: Services, lease: Lease, change: Change) -> None:
    store = services.store
    runs = store.runs.of_change(change.id)
    run = next((run for run in runs if run.state is State.IN_REVIEW), None)
    approved = any(each.digest in (change.head, *change.same_heads) for each in change.approvals)
    if not (run and approved and change.head and change.target) or any(r.state in UNFINISHED for r in runs):
        return
    place = LocalPlace(services.settings, change.repository, change.options)
    try:
        if not place.local.is_branch(change.target):
            raise UsageError(
                f"{change.target} is not a branch; merge {change.branch_name} where you want it."
            )
        if place.fetch_branch(change.branch_name) != change.head:
            raise UsageError(
                f"{change.branch_name} has commits that Fixbox did not prove; merge it yourself."
            )
        tip = place.fetch_branch(change.target)
        if place.mirror.is_ancestor(tip, change.head):
            place.local.fast_forward(change.target, tip, change.head)
        elif not place.mirror.is_ancestor(change.head, tip):
            rebase_before_merging(services, change, change.head, tip)
            return
    except UsageError as refusal:
        with store.edit(change.id, lease) as edit:
            edit.update_change(approvals=())
            edit.update(edit.run(run.id), reason=str(refusal))
        return
    with store.edit(change.id, lease) as edit:
        if (run := edit.run(run.id)).state is State.IN_REVIEW:
            edit.update_change(state="merged")
            edit.move(run, State.MERGED, f"{change.target} now holds {change.head[:7]}.")
