"""What a comment means when it names no verb: a question, a request, or a reply to Fixbox's question."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from pipeline.gates.decisions import written_before
from pipeline.runs.change import ASKING, Change
from pipeline.runs.run import Run, last_request
from pipeline.runs.states import UNFINISHED
from pipeline.store.store import Store
from pipeline.untrusted.commands import FREE_TEXT, TypedCommand

REPLIES_FOR = timedelta(days=14)
"""After this, a comment is more likely about something else."""

_ASKS = re.compile(r"(why|what|where|which|who|when|how|is|are|was|does|did)\b", re.IGNORECASE)
_REQUESTS = re.compile(
    r"(can|could|would|will) (you|we)\b(?! (please )?(explain|tell|describe|say)\b)"
    r"|please\b|(how|what) about\b|why (not|don.t)\b",
    re.IGNORECASE,
)
_ACCEPTS = re.compile(
    r"(?:\W*\b(?:yes|ok|okay|accept(?:ed)?|approved?|agreed?|confirm(?:ed)?|correct|right|continue|proceed"
    r"|go(?: on| ahead)?|lgtm|sure|please|thanks)\b)+\W*|\s*(?:\+1|:\+1:|👍)\s*",
    re.IGNORECASE,
)


def understood(typed: TypedCommand, runs: Sequence[Run]) -> TypedCommand:
    """Free text that is plainly a question becomes `ask`. Of the rest, the fixer decides what it is.

    A request would revise a held patch or steer a run, so beside those a question mark is enough.
    """
    text = typed.argument
    if typed.verb != FREE_TEXT or not text.endswith(("?", "\uff1f")) or _REQUESTS.match(text):
        return typed
    busy = any(run.state in UNFINISHED for run in runs)
    return replace(typed, verb="ask") if busy or _ASKS.match(text) else typed


def question_before(change: Change | None, runs: Sequence[Run], written_at: datetime) -> datetime | None:
    """When Fixbox asked the question that a comment written then can be a reply to."""
    asked_at = (
        last_request(runs).asked_its_question_at if change and change.state == "open" and runs else None
    )
    if asked_at is None or written_before(written_at, asked_at) or written_at - asked_at > REPLIES_FOR:
        return None
    return asked_at


def is_for_someone_else(text: str) -> bool:
    return text.startswith("@")


def accepts_a_reply(typed: TypedCommand) -> bool:
    """Whether a writer, with Fixbox's question open, says no more than "go on with what was answered"."""
    return not typed.argument or _ACCEPTS.fullmatch(typed.argument[:200]) is not None


def change_to_cancel(
    store: Store, change: Change | None, subject: str, repository: str | None
) -> Change | None:
    """The change at work, or else the one that is answering a question on `subject`."""
    for each in filter(None, (change, store.changes.on_subject(ASKING + subject, repository))):
        if any(run.state in UNFINISHED for run in store.runs.of_change(each.id)):
            return each
    return change
