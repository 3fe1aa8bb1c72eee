"""What people have said at a gate."""

from datetime import datetime
from enum import StrEnum
from typing import Self

from pipeline.config.policy import Gates
from pipeline.runs.record import record

OPERATOR = "the operator"
"""Who acts from the command line or by the secret link. No login has a space, so nobody can pass for this."""


class Gate(StrEnum):
    PLAN = "plan"
    PUBLISH = "publish"
    MERGE = "merge"


@record
class Approval:
    gate: Gate
    by: str
    digest: str
    """Of the plan or the diff; at the merge gate, the head commit."""
    review: int | None = None
    """Set if it was a review on the forge. It then counts only while the forge still lists it."""
    at: datetime


@record
class Opinion:
    by: str
    says: str
    """approved, changes_requested or dismissed."""
    head: str | None
    at: datetime


@record
class MergeRules:
    approvals: int
    requester_may_approve: bool
    automatic: bool
    """Fixbox merges once the gate is passed."""

    @classmethod
    def of(cls, gates: Gates) -> Self:
        return cls(
            approvals=gates.approvals,
            requester_may_approve=gates.requester_may_approve,
            automatic=gates.merge,
        )


@record
class Reviews:
    """What the forge said of a change's review when it was last asked."""

    head: str
    rules: MergeRules
    opinions: tuple[Opinion, ...] = ()
    outsiders: tuple[str, ...] = ()
    """Those who have given an opinion, there or to Fixbox, and may not write to the repository."""
