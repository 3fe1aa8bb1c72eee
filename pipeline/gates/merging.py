"""The merge gate: enough people with write access, other than the requester, approve this very diff."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.runs.change import Change
from pipeline.runs.reviews import OPERATOR, MergeRules, Opinion
from pipeline.runs.run import Run
from pipeline.runs.states import UNFINISHED, State


@dataclass(frozen=True)
class MergeGate:
    passed: bool
    summary: str
    approvers: tuple[str, ...]
    objectors: tuple[str, ...]
    remarks: tuple[str, ...]
    """Why each other opinion did not count, or blocks."""


def is_barred(person: str, change: Change, rules: MergeRules) -> bool:
    return not rules.requester_may_approve and person.lower() in map(str.lower, change.requesters)


def has_objected(change: Change, person: str) -> bool:
    """Whether they asked Fixbox for changes, and have not approved since."""
    last = next((each for each in reversed(change.objections) if each.by == person), None)
    if last is None or last.says == "dismissed":
        return False
    return not any(each.by == person and each.at > last.at for each in change.approvals)


def dismissible(change: Change) -> list[str]:
    """Who blocks the merge only by a request made to Fixbox. A review on the forge is dismissed there."""
    gate = merge_gate(change)
    on_the_forge = {
        each.by.lower(): each.says for each in (change.reviews.opinions if change.reviews else ())
    }
    return [
        person
        for person in (gate.objectors if gate else ())
        if has_objected(change, person) and on_the_forge.get(person.lower()) != "changes_requested"
    ]


def why_not_theirs_to_approve(person: str, change: Change, rules: MergeRules) -> str | None:
    """A requester's approval never counts, but it is how they withdraw their own request for changes."""
    if is_barred(person, change, rules) and not has_objected(change, person):
        return f"{person} asked for this change, so someone else must approve it."
    return None


def merge_gate(change: Change) -> MergeGate | None:
    """From stored facts alone, so every front end shows the same. None until the forge has been asked."""
    if (reviews := change.reviews) is None:
        return None
    heads = {reviews.head, *change.same_heads} if reviews.head == change.head else {reviews.head}
    approvers, objectors, remarks = [], [], []
    for opinion in _last_opinions(change, reviews.opinions):
        if opinion.says not in ("approved", "changes_requested"):
            continue
        if opinion.by in reviews.outsiders:
            remarks.append(f"{opinion.by} has no write access here, so their review does not count.")
        elif opinion.says == "changes_requested":
            # The operator may have no way to approve, so a new commit ends their objection.
            if opinion.by != OPERATOR or opinion.head in heads:
                remarks.append(f"{opinion.by} has asked for changes.")
                objectors.append(opinion.by)
        elif is_barred(opinion.by, change, reviews.rules):
            remarks.append(f"{opinion.by} asked for this change, so someone else must approve it.")
        elif opinion.head not in heads:
            remarks.append(f"{opinion.by} approved an older head, and must look at this one.")
        elif change.retargeted_at and opinion.at <= change.retargeted_at:
            remarks.append(f"{opinion.by} approved before the target branch changed, and must look again.")
        else:
            approvers.append(opinion.by)
    return MergeGate(
        passed=len(approvers) >= reviews.rules.approvals and not objectors,
        summary=f"{len(approvers)} of {reviews.rules.approvals} approvals on {reviews.head[:7]}",
        approvers=tuple(approvers),
        objectors=tuple(objectors),
        remarks=tuple(remarks),
    )


def ready_to_merge(change: Change, runs: Sequence[Run]) -> bool:
    """Whether Fixbox should merge it now. It never merges a person's pull request."""
    gate, states = merge_gate(change), {run.state for run in runs}
    wanted = change.reviews is not None and change.reviews.rules.automatic and change.own_branch
    settled = change.state == "open" and State.IN_REVIEW in states and not states & UNFINISHED
    return gate is not None and gate.passed and wanted and settled


def _last_opinions(change: Change, on_the_forge: tuple[Opinion, ...]) -> list[Opinion]:
    approvals = [
        Opinion(by=each.by, says="approved", head=each.digest, at=each.at)
        for each in change.approvals
        if not each.review
    ]
    in_order = sorted([*approvals, *on_the_forge, *change.objections], key=lambda each: each.at)
    return list({opinion.by.lower(): opinion for opinion in in_order}.values())
