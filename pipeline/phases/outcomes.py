"""What a phase returns. `pipeline.jobs.work` applies it."""

from dataclasses import dataclass

from pipeline.runs.change import PullLink
from pipeline.runs.status import Answered, Ended, Failed, HeldState, NoChange, WorkingState


@dataclass(frozen=True)
class Move:
    to: WorkingState


@dataclass(frozen=True)
class Hold:
    state: HeldState
    reason: str
    holds: tuple[str, ...] = ()


@dataclass(frozen=True)
class Stop:
    ending: NoChange | Failed | Answered | Ended


@dataclass(frozen=True)
class Published:
    pull: PullLink | None
    receipt: bytes
    digest: str
    """Of the whole change."""
    same_heads: tuple[str, ...]


@dataclass(frozen=True)
class Verified:
    receipt: bytes


PhaseOutcome = Move | Hold | Stop | Published | Verified


def no_change(reason: str) -> Stop:
    return Stop(NoChange(reason=reason))
