"""What Fixbox leaves, unseen, in its comments and pull requests, so that a restored database can catch up.

A trace may be public and a writer can edit it, so it holds no one's words and no approval.
"""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, TypeAdapter

from pipeline.runs.change import Change, Ticket
from pipeline.runs.record import record
from pipeline.runs.request import Comparison
from pipeline.runs.run import Run
from pipeline.runs.states import WORKING, State

PACKED_LIMIT = 5000
_UNPACKED_LIMIT = 200_000

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]
Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Name = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=0, lt=10**12)]


@record
class TracedRun:
    id: Id
    cause: Name | None = None
    decided_by: tuple[Name, ...] = ()
    kind: Literal["fix", "review", "repair", "rebase", "verify", "answer"] = "fix"
    by: Name
    at: AwareDatetime
    state: State
    automatic: bool = False
    on_pull: bool = False
    plan_first: bool = False
    taken_up_by: Id | None = None
    asked_its_question_at: AwareDatetime | None = None
    verifies: Comparison | None = None
    reproduced: Name | None = None
    branch_head: Sha | None = None
    head: Sha | None = None
    published_at: AwareDatetime | None = None
    fixer: Literal["model", "search"] | None = None
    model: Name | None = None
    tokens: tuple[Count, Count] = (0, 0)
    cost_usd: Annotated[float, Field(ge=0, lt=1e6)] | None = None


@record
class TracedTicket:
    id: Annotated[str, Field(pattern=r"^[0-9]{1,20}$")]
    key: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*-[0-9]+$")]
    url: Annotated[str, Field(pattern=r"^https?://\S+$")]
    confidential: bool = True
    reported: tuple[Name, ...] = ()


@record
class Trace:
    change: Id
    source: Name
    repository: Name
    subject: Name
    at: AwareDatetime
    state: Literal["open", "merged", "closed"] = "open"
    requesters: tuple[Name, ...] = ()
    objectors: tuple[Name, ...] = ()
    pull: Annotated[int, Field(gt=0, lt=2**31)] | None = None
    ticket: TracedTicket | None = None
    shared: bool = False
    retargeted_at: AwareDatetime | None = None
    runs: tuple[TracedRun, ...]

    def state_of(self, run: str) -> State | None:
        return next((each.state for each in self.runs if each.id == run), None)


def trace_of(change: Change, runs: Sequence[Run], objectors: Sequence[str] = ()) -> Trace:
    pull = change.pull or change.verified_pull
    return Trace(
        change=change.id,
        source=change.source,
        repository=change.repository.name,
        subject=change.subject,
        at=change.created_at,
        state=change.state,
        requesters=change.requesters,
        objectors=tuple(objectors),
        pull=pull.number if pull else None,
        ticket=_traced_ticket(change.ticket) if change.ticket else None,
        shared=change.shared,
        retargeted_at=change.retargeted_at,
        runs=tuple(map(_traced, runs)),
    )


def _traced_ticket(ticket: Ticket) -> TracedTicket:
    reported = tuple(mark for mark in ticket.reported if mark.count(" ") == 1)  # the rest are errors' words
    return TracedTicket(
        id=ticket.id, key=ticket.key, url=ticket.url, confidential=ticket.confidential, reported=reported
    )


def _traced(run: Run) -> TracedRun:
    request, working = run.request, run.state in WORKING
    return TracedRun(
        id=run.id,
        cause=run.cause,
        # Those past the held gates approve a merge. No trace can vouch for that, so they are read again.
        decided_by=run.decided_by[: len(run.approvals)] if run.state is State.IN_REVIEW else run.decided_by,
        kind=request.kind,  # type: ignore[arg-type]
        by=request.by,
        at=run.created_at,
        state=State.QUEUED if working else run.state,  # so that no comment is edited at each step
        automatic=request.automatic,
        on_pull=request.on_pull,
        plan_first=request.plan_first,
        taken_up_by=run.taken_up_by,
        asked_its_question_at=run.asked_its_question_at,
        verifies=request.verifies,
        reproduced=None if working else run.brief.reproduced,
        branch_head=run.branch_head if run.published_at else None,
        head=run.head if run.published_at else None,
        published_at=run.published_at,
        fixer=None if working else run.work.fixer,
        model=None if working else run.work.model,
        tokens=(0, 0) if working else (run.usage.input_tokens, run.usage.output_tokens),
        cost_usd=None if working else run.usage.cost_usd,
    )


@cache
def _adapter() -> TypeAdapter[list[Trace]]:
    return TypeAdapter(list[Trace])


def pack(traces: Sequence[Trace]) -> str:
    """`traces` come oldest first. Past the limit, the oldest runs are left out."""
    kept = list(traces)
    while True:
        text = base64.b64encode(zlib.compress(_adapter().dump_json(kept, exclude_defaults=True))).decode()
        if len(text) <= PACKED_LIMIT:
            return text
        oldest, *others = kept
        runs = oldest.runs[1 + len(oldest.runs) // 10 :]
        kept = [replace(oldest, runs=runs), *others] if runs else others


def unpack(text: str) -> list[Trace]:
    """Empty if it is damaged."""
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(text[: 2 * PACKED_LIMIT]), _UNPACKED_LIMIT)
        return _adapter().validate_json(data, extra="ignore")
    except (ValueError, zlib.error):
        return []
