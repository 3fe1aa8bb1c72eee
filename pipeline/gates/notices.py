"""When a person must be told of a run, and in what words. An edited comment notifies nobody."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from pipeline.gates.decisions import what_is_held
from pipeline.gates.wording import verdict_words
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.states import STOPPED, UNFINISHED, State
from pipeline.runs.status import Ended, InReview, NoChange, OnHold

NoticeEvent = Literal[
    "held", "expiring", "question", "answered", "in_review", "verified", "not_merged", "merged", "stopped"
]

_LONGEST_WARNING = timedelta(days=1)
_STOPPED = {
    State.NO_CHANGE: "Fixbox made no change.",
    State.FAILED: "Fixbox failed.",
    State.CANCELLED: "The run was cancelled.",
    State.CLOSED: "The run was closed.",
}


@dataclass(frozen=True)
class Notice:
    key: str
    """The same for the same news, and for no other."""
    event: NoticeEvent
    headline: str
    """Fixbox's own words, with nothing untrusted in them."""
    person: str | None
    """Whom it concerns most."""


def reminder_time(held_at: datetime, expires_at: datetime) -> datetime:
    return expires_at - min(_LONGEST_WARNING, (expires_at - held_at) / 4)


def notice_of(run: Run, change: Change, at: datetime) -> Notice | None:
    """What there is to tell of the run as it is now, whether or not it has been told."""
    if (run.told is None and run.state not in UNFINISHED) or run.is_as_recovered:
        return None
    if (news := _news(run, change, at)) is None:
        return None
    event, headline = news
    # A patch can be held twice.
    moment = f"-{run.status.expires_at.timestamp():.0f}" if isinstance(run.status, OnHold) else ""
    person = next(iter(change.requesters), None) if run.request.automatic else run.request.by
    return Notice(f"{run.id}-{event}{moment}", event, headline, person)


def _news(run: Run, change: Change, at: datetime) -> tuple[NoticeEvent, str] | None:
    status, request = run.status, run.request
    if isinstance(status, OnHold):
        held = "dependency change" if request.verifies else what_is_held(run)
        if status.remind_at and status.remind_at <= at:
            when = f"{status.expires_at:%Y-%m-%d at %H:%M} UTC"
            return "expiring", f"A {held} still waits for a decision, and expires on {when}."
        return "held", f"A {held} waits for a decision."
    if request.verifies and not request.on_pull:  # nobody asked in the conversation, so the check is enough
        return None
    if run.question:
        return "question", "Fixbox has a question."
    verdict = verdict_words(run.proof) if run.proof else ""
    match run.state:
        case State.ANSWERED:
            return "answered", "Fixbox has answered."
        case State.VERIFIED:
            return "verified", f"Commit {(run.tested_commit or '')[:7]} is {verdict}."
        case State.IN_REVIEW if isinstance(status, InReview) and status.stuck:
            return "not_merged", "The change is approved, and cannot be merged."
        case State.IN_REVIEW if not (request.automatic and run.branch_head):
            what = f"Commit {(run.head or '')[:7]}" if run.branch_head else "A pull request"
            return "in_review", f"{what} is ready for review. It is {verdict}."
        case State.MERGED:
            return "merged", "The change was merged."
    if isinstance(status, NoChange) and status.offered:
        return "stopped", "A patch is ready for a person to apply."
    own_doing = isinstance(status, Ended) and status.by == request.by
    if run.state in STOPPED and change.state == "open" and not own_doing:
        return "stopped", _STOPPED[run.state]
    return None
