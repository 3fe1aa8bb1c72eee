"""Following a pull request to its end: its merge gate, and the merge where policy opts in."""

from pipeline.errors import TryLater
from pipeline.gates.merging import MergeGate
from pipeline.github.client.errors import HeadMoved, NotMergeable
from pipeline.github.client.records import Check, Pull
from pipeline.github.reading import reopen
from pipeline.github.review_check import (
    REVIEW_CHECK,
    current_gates,
    has_pushed,
    read_gate,
    show_gate,
    vouch_for,
)
from pipeline.phases.kinds.rebase import rebase_before_merging
from pipeline.ports import GitHubPlace, open_github
from pipeline.requests.decide import stop_runs
from pipeline.runs.change import Change, now
from pipeline.runs.states import UNFINISHED, State
from pipeline.services import Services
from pipeline.store.jobs import Lease


def follow_pull(services: Services, lease: Lease, change: Change) -> None:
    if change.pull is None or change.state == "merged":
        return
    ours = change.pull.ours
    place = open_github(services, change.repository, change.options)
    pull = place.api.pulls.get(change.pull.number)
    if change.closing_pull and pull.is_open:
        pull = place.api.pulls.close(pull.number)
    if not pull.is_open:
        _finish(services, lease, merged=pull.merged)
        return
    if change.state == "closed":
        change = reopen(services, change)
    if pull.base_branch != change.target:  # the event that says so can be late, or lost
        with services.store.edit(change.id, lease) as edit:
            if pull.base_branch != edit.change.target:
                edit.update_change(target=pull.base_branch, retargeted_at=now())
            change = edit.change
    if change.options.personal_token:  # only an App can write checks
        return
    if not has_pushed(services, change):
        vouch_for(services, place, pull)
        return
    gates = current_gates(place)
    gate = read_gate(place, change, pull, gates)
    show_gate(place, pull.head_sha, gate)
    if gate.passed and gates.merge and ours and change.state == "open":
        _merge(services, lease, place, change, pull, gate)
    else:
        _say_why_not(services, lease, None)


def _merge(
    services: Services, lease: Lease, place: GitHubPlace, change: Change, pull: Pull, gate: MergeGate
) -> None:
    store = services.store
    if any(run.state in UNFINISHED for run in store.runs.of_change(change.id)):
        return
    if store.facts.paused:
        _say_why_not(services, lease, "Approved; the merge waits while the operator has Fixbox paused.")
        return
    head, tip = place.mirror.fetch(place.remote(), pull.head_sha), place.fetch_branch(pull.base_branch)
    if not place.mirror.is_ancestor(tip, head):
        rebase_before_merging(services, change, head, tip)
        return
    if awaited := _awaited_build(place, change, head):
        _say_why_not(services, lease, f"Approved; the merge waits for the check {awaited}.")
        return
    with store.edit(change.id, lease) as edit:
        edit.note(edit.runs()[-1], "audit", f"Merging {head}, approved by {', '.join(gate.approvers)}.")
    try:
        place.api.pulls.merge(pull.number, head)
    except (HeadMoved, NotMergeable) as refusal:
        if REVIEW_CHECK in str(refusal):
            raise TryLater(f"GitHub has yet to see that {REVIEW_CHECK} passed; try again shortly.") from None
        _say_why_not(services, lease, f"Approved, but GitHub would not merge it. {refusal}")
        return
    _finish(services, lease, merged=True)


def _awaited_build(place: GitHubPlace, change: Change, head: str) -> str | None:
    def builds(commit: str) -> list[Check]:
        return [
            check for check in place.api.checks.of(commit) if check.app_id != place.settings.github.app_id
        ]

    current = builds(head)  # several may share a name
    for check in current:
        if check.state != "passed":
            return f"`{check.name}` to pass"
    # Just after a rebase CI has yet to start, so what ran on the approved head is expected on this one.
    for check in builds(change.same_heads[0]) if change.same_heads else ():
        if all(check.name != each.name for each in current):
            return f"`{check.name}`, which ran before the rebase; merge by hand if it will not run again"
    return None


def _say_why_not(services: Services, lease: Lease, reason: str | None) -> None:
    with services.store.edit(lease.job.subject, lease) as edit:
        for run in edit.runs():
            if run.state is State.IN_REVIEW and run.reason != reason:
                edit.update(run, reason=reason)


def _finish(services: Services, lease: Lease, *, merged: bool) -> None:
    ending = "merged" if merged else "closed"
    with services.store.edit(lease.job.subject, lease) as edit:
        edit.update_change(state=ending, closing_pull=False)
        stop_runs(edit, f"The pull request was {ending}.")
        for run in edit.runs():
            if run.state is State.IN_REVIEW:
                edit.move(run, State(ending), f"The pull request was {ending}.")
