"""A run's states, and the moves between them."""

from enum import StrEnum


class State(StrEnum):
    QUEUED = "queued"
    PREPARING = "preparing"
    AWAITING_PLAN = "awaiting_plan"
    FIXING = "fixing"
    PROVING = "proving"
    AWAITING_PUBLISH = "awaiting_publish"
    IN_REVIEW = "in_review"
    SUPERSEDED = "superseded"
    MERGED = "merged"
    CLOSED = "closed"
    VERIFIED = "verified"
    ANSWERED = "answered"
    NO_CHANGE = "no_change"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def in_words(self) -> str:
        return self.replace("_", " ")


WORKING = frozenset({State.QUEUED, State.PREPARING, State.FIXING, State.PROVING})
HELD = frozenset({State.AWAITING_PLAN, State.AWAITING_PUBLISH})
UNFINISHED = WORKING | HELD
STOPPED = frozenset({State.CLOSED, State.NO_CHANGE, State.FAILED, State.CANCELLED})

_MOVES = {
    State.QUEUED: {State.PREPARING, State.SUPERSEDED, *STOPPED},
    State.PREPARING: {State.AWAITING_PLAN, State.FIXING, State.PROVING, State.AWAITING_PUBLISH, *STOPPED},
    State.AWAITING_PLAN: {State.FIXING, State.CLOSED, State.CANCELLED},
    State.FIXING: {State.PREPARING, State.PROVING, State.AWAITING_PUBLISH, State.ANSWERED, *STOPPED},
    State.PROVING: {
        State.PREPARING,
        State.FIXING,
        State.AWAITING_PUBLISH,
        State.IN_REVIEW,
        State.VERIFIED,
        *STOPPED,
    },
    State.AWAITING_PUBLISH: {State.PROVING, State.CLOSED, State.CANCELLED},
    State.IN_REVIEW: {State.SUPERSEDED, State.MERGED, State.CLOSED},
    # A pull request can be reopened, and a push can outrun the cancellation of its run.
    State.CLOSED: {State.IN_REVIEW},
    State.CANCELLED: {State.IN_REVIEW},
}


def can_move(old: State, new: State) -> bool:
    return new in _MOVES.get(old, ())
