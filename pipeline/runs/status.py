"""Where a run is, with the facts that only that state has."""

from dataclasses import field
from datetime import datetime
from enum import StrEnum, auto
from typing import Annotated, Literal

from pydantic import Field

from pipeline.runs.record import record
from pipeline.runs.states import State

WorkingState = Literal[State.PREPARING, State.FIXING, State.PROVING]
HeldState = Literal[State.AWAITING_PLAN, State.AWAITING_PUBLISH]


class Cause(StrEnum):
    """Why a run ended with nothing published. `causes.py` finds it."""

    SETUP = auto()
    SETTINGS = auto()
    SANDBOX = auto()
    REPOSITORY = auto()
    MODEL = auto()
    OUTAGE = auto()
    LIMIT = auto()
    TESTS = auto()
    NO_FIX = auto()
    QUESTION = auto()
    SECRET = auto()
    OFFERED = auto()
    NOTHING_TO_DO = auto()
    PUSH = auto()
    PULL_REQUEST = auto()
    OTHER = auto()


@record
class Queued:
    state: Literal[State.QUEUED] = State.QUEUED
    reason: str | None = None
    not_before: datetime | None = None


@record
class Working:
    state: WorkingState
    reason: str | None = None
    """What it waits for, while something outside is down."""


@record
class OnHold:
    state: HeldState
    reason: str
    expires_at: datetime
    holds: tuple[str, ...] = ()
    """What a person is asked to accept at the publish gate."""
    remind_at: datetime | None = None
    shown_at: dict[int, datetime] = field(default_factory=dict)
    """When each issue or pull request was shown the plan or patch. No earlier comment decides it."""


@record
class InReview:
    state: Literal[State.IN_REVIEW] = State.IN_REVIEW
    reason: str | None = None
    """Why an approved change has not been merged."""
    stuck: bool = False
    """Waiting will not mend that."""


@record
class NoChange:
    state: Literal[State.NO_CHANGE] = State.NO_CHANGE
    reason: str
    question: str | None = None
    offered: bool = False
    """The patch is sound but could not be pushed, so it is shown for a person to apply."""
    asked_at: datetime | None = None
    """Only a comment written since can be a reply to the question."""


@record
class Failed:
    state: Literal[State.FAILED] = State.FAILED
    reason: str
    misconfigured: bool = False
    """The operator must mend the settings."""
    cause: Cause | None = None


@record
class Proved:
    """A verification has its verdict, good or bad."""

    state: Literal[State.VERIFIED] = State.VERIFIED
    reason: str | None = None


@record
class Answered:
    """A question has its answer, which is the run's `work.summary`."""

    state: Literal[State.ANSWERED] = State.ANSWERED
    reason: str | None = None
    places: tuple[tuple[str, int], ...] = ()
    """The files and lines that it names, where they exist in the commit that was read."""


@record
class Ended:
    state: Literal[State.SUPERSEDED, State.MERGED, State.CLOSED, State.CANCELLED]
    reason: str
    by: str | None = None
    """The person whose command ended it."""
    taken_up_by: str | None = None
    """The run that was already under way, and was given this one's request."""


Status = Annotated[
    Queued | Working | OnHold | InReview | NoChange | Failed | Proved | Answered | Ended,
    Field(discriminator="state"),
]


def closed(reason: str, *, by: str | None = None) -> Ended:
    return Ended(state=State.CLOSED, reason=reason, by=by)


def cancelled(reason: str, *, by: str | None = None) -> Ended:
    return Ended(state=State.CANCELLED, reason=reason, by=by)
