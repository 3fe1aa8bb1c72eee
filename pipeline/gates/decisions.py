"""Whether a person's decision bears on a run as it is now. Each rule returns why not, or None."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pipeline.runs.change import Change
from pipeline.runs.reviews import Gate
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, UNFINISHED, WORKING, State
from pipeline.runs.status import OnHold


@dataclass(frozen=True)
class Meant:
    """What a person decided on. Whatever they left as None is not checked."""

    run: str
    gate: Gate | None = None
    digest: str | None = None
    holds: tuple[str, ...] | None = None
    """A patch can wait twice at the publish gate: for its dependencies, then for what its proof found."""

    @classmethod
    def as_it_is(cls, run: Run) -> Self:
        return cls(run.id, run.gate, run.digest, run.status.holds if isinstance(run.status, OnHold) else ())


def what_is_held(run: Run) -> str:
    return "plan" if run.state is State.AWAITING_PLAN else "patch"


def why_stale(run: Run, meant: Meant) -> str | None:
    if meant.digest is not None and meant.digest != (run.digest or "") and run.state not in WORKING:
        return "This run has changed since you saw it; read it as it is now and decide again."
    if meant.gate and run.gate != meant.gate:
        where = f"waits at the {run.gate} gate" if run.gate else f"is {run.state.in_words}"
        return f"Run {run.id} {where}, not at the {meant.gate} gate; read it as it is now and decide again."
    if meant.holds is not None and isinstance(run.status, OnHold) and meant.holds != run.status.holds:
        return "This patch now waits for another reason than you saw; read it and decide again."
    return None


def why_nothing_waits(run: Run, at: datetime) -> str | None:
    if run.gate is None:
        return f"Run {run.id} is {run.state.in_words}, so nothing of it waits for a decision."
    if isinstance(run.status, OnHold) and run.status.expires_at < at:
        return f"The {what_is_held(run)} waited too long and has expired; ask for a new run."
    return None


def why_commit_unseen(change: Change, meant: Meant, written_at: datetime) -> str | None:
    """A decision that names no digest can mean only what had been pushed when it was written."""
    if meant.digest is None and change.pushed_at and written_before(written_at, change.pushed_at):
        return "That was written before the latest commit was pushed; read it and decide again."
    return None


def why_revision_comes_first(change: Change, runs: Sequence[Run]) -> str | None:
    """With no pull request, an approval is the merge itself, and must not wait for a revision to fail."""
    for run in runs if change.pull is None else ():
        if run.state in UNFINISHED and not run.request.automatic:
            return f"Run {run.id} is revising this patch; wait for it, or cancel it and approve again."
    return None


def why_not_cancelled(finished: Run) -> str:
    remedy = "reject it to close it" if finished.state is State.IN_REVIEW else "there is nothing to cancel"
    return f"Run {finished.id} is already {finished.state.in_words}; {remedy}."


def why_not_retried(run: Run, change: Change, runs: Sequence[Run]) -> str | None:
    if reason := why_closed(change):
        return reason
    if run.taken_up_by:
        return f"Run {run.taken_up_by} took this request up; retry that one."
    if run.recovered and not (run.request.report or run.request.instructions):
        return (
            f"What run {run.id} was asked is not in the backup that Fixbox was restored from; "
            "ask again, such as with `/fixbox fix`."
        )
    for other in runs:
        if other.state in WORKING:
            return f"Run {other.id} of this change is still working; cancel it or let it finish."
        if other.state in HELD and other.id != run.id:
            return f"Run {other.id} of this change waits for a decision; decide on that one, or retry it."
    in_review = change.pull or any(other.state is State.IN_REVIEW for other in runs)
    if run.request.kind == "review" and not in_review:
        return "The patch that this run was revising has been rejected; ask for a new fix instead."
    return None


def why_closed(change: Change) -> str | None:
    return None if change.state == "open" else f"This change is {change.state}; ask for a new fix instead."


def asked_after(run: Run, written_at: datetime) -> bool:
    return written_before(written_at, run.request.asked_at or run.created_at)


def written_before(written_at: datetime, moment: datetime) -> bool:
    # Some systems date a comment in whole seconds. It then counts as after all of its own second.
    return written_at < (moment if written_at.microsecond else moment.replace(microsecond=0))
