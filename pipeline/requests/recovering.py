"""Taking back the runs that a restored database lacks. It only adds, so any trace is safe to meet again."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta

from pipeline.errors import UsageError
from pipeline.gates.merging import has_objected
from pipeline.git.remote import MissingRef
from pipeline.requests.decide import stop_runs
from pipeline.runs.change import ASKING, Change, Ticket
from pipeline.runs.evidence import Usage
from pipeline.runs.identifiers import now
from pipeline.runs.request import Request
from pipeline.runs.reviews import Opinion
from pipeline.runs.run import Brief, Commits, OwnCommit, Run, ScreenedPatch, Work
from pipeline.runs.states import HELD, UNFINISHED, WORKING, State
from pipeline.runs.status import Answered, Ended, Failed, InReview, NoChange, Proved, Status, closed
from pipeline.runs.trace import Trace, TracedRun, pack, trace_of
from pipeline.services import Services
from pipeline.store.editing import Edit
from pipeline.store.store import Store

CHANGES_TRACED = 4
_LOST = "Its details are not in the backup that Fixbox was restored from."
_HELD_AND_LOST = (
    "What waited for a decision is not in the backup that Fixbox was restored from; "
    "ask again with `/fixbox {verb}`."
)
_NOTE = "The database lacked this run's end, so it was read from Fixbox's own comments and pull request."


def packed_trace(store: Store, change: Change, runs: Sequence[Run]) -> str:
    """With the subject's earlier changes, since one comment stands for them all."""
    earlier = [
        (each, store.runs.of_change(each.id))
        for each in store.changes.all_on_subject(change.subject)
        if each.created_at < change.created_at and each.repository.id == change.repository.id
    ]
    return pack([_trace(*each) for each in reversed([(change, runs), *earlier][:CHANGES_TRACED])])


def _trace(change: Change, runs: Sequence[Run]) -> Trace:
    people = dict.fromkeys(each.by for each in change.objections)
    return trace_of(change, runs, [person for person in people if has_objected(change, person)])


def ticket_in(trace: Trace) -> Ticket | None:
    ticket = trace.ticket
    if ticket is None or trace.subject.removeprefix(ASKING) != f"{trace.source}:{ticket.id}":
        return None
    return Ticket(id=ticket.id, key=ticket.key, url=ticket.url, confidential=ticket.confidential)


def is_news(store: Store, trace: Trace) -> bool:
    """Takes no lock and no request. Nearly always, the answer is no."""
    change, runs = store.changes.get(trace.change), store.runs.of_change(trace.change)
    if change and (_with_marks(change, trace) != change or any(_decided(r, trace) != r for r in runs)):
        return True
    return bool(_lacking(trace, runs))


def recover(services: Services, trace: Trace, draft: Change) -> None:
    """`draft` is the change as the caller has confirmed it: its repository, pull request and ticket."""
    store = services.store
    known = store.changes.get(trace.change)
    if known and (known.subject, known.repository.id) != (draft.subject, draft.repository.id):
        return
    if not (known or (draft.pull and draft.state == "open")) and _past_retention(services, trace):
        return
    lacking = _lacking(trace, store.runs.of_change(trace.change))
    rebuilt = {each.id: _rebuilt(services, draft, each) for each in lacking if _fits(store, each, draft)}
    if not (known or rebuilt):
        return
    with store.edit(known.id) if known else _added(store, draft) as edit:
        stored = {run.id: run for run in edit.runs()}
        news = [rebuilt[each.id] for each in _lacking(trace, list(stored.values())) if each.id in rebuilt]
        for run, patch in news:
            _store_run(edit, run, patch, stored.get(run.id))
        for run in edit.runs():
            if (decided := _decided(run, trace)) != run:
                edit.save(decided)
        edit.save_change(_with_marks(edit.change, trace))
        if news:
            _catch_up(edit, trace, draft)


def was_asked_meanwhile(
    runs: Sequence[Run], traces: Sequence[Trace], asked_at: datetime, told_at: datetime
) -> bool:
    """Whether a label or the like came while a recovered run was at work, and so started nothing then.

    `traces` are the status comment's, which was last written at `told_at`.
    """
    settled = not any(run.state in WORKING for trace in traces for run in trace.runs)
    return settled and any(asked_at < min(told_at, run.restored_at) for run in runs if run.restored_at)


def _fits(store: Store, traced: TracedRun, change: Change) -> bool:
    found = store.runs.get(traced.id)
    return (found is None or found[1].id == change.id) and bool(change.pull or not traced.published_at)


def _past_retention(services: Services, trace: Trace) -> bool:
    latest = max((run.at for run in trace.runs), default=trace.at)
    return latest < now() - timedelta(days=services.settings.retention.days)


def _lacking(trace: Trace, runs: Sequence[Run]) -> list[TracedRun]:
    """A run that was still working is not among them: its request is fetched again, and starts it anew."""
    stored = {run.id: run for run in runs}

    def has_ended(id: str) -> bool:
        states = (trace.state_of(id), stored[id].state if id in stored else None)
        return any(state and state not in WORKING for state in states)

    def lacks(traced: TracedRun) -> bool:
        if traced.state in WORKING or (traced.taken_up_by and not has_ended(traced.taken_up_by)):
            return False
        if (run := stored.get(traced.id)) is None:
            return True
        # A comment may still show a hold that has been decided, so only an end says that we are behind.
        given_up = run.recovered in HELD and traced.state is not State.CLOSED
        stopped_too_late = bool(traced.published_at and not run.published_at)
        return traced.state not in HELD and (run.state in UNFINISHED or given_up or stopped_too_late)

    return list(filter(lacks, trace.runs))


def _decided(run: Run, trace: Trace) -> Run:
    """With the commands that were applied to it since the backup, once it has no use for them."""
    causes = (cause for each in trace.runs if each.id == run.id for cause in each.decided_by)
    new = () if run.state in UNFINISHED else [cause for cause in causes if cause not in run.decided_by]
    return replace(run, decided_by=(*run.decided_by, *new)) if new else run


def _with_marks(change: Change, trace: Trace) -> Change:
    if not (change.ticket and trace.ticket):
        return change
    reported = tuple(dict.fromkeys((*change.ticket.reported, *trace.ticket.reported)))
    return replace(change, ticket=replace(change.ticket, reported=reported))


@contextmanager
def _added(store: Store, draft: Change) -> Iterator[Edit]:
    """A subject has one open change, which is the newer."""
    other = store.changes.on_subject(draft.subject, draft.repository.name)
    if other and other.state == "open" and other.created_at < draft.created_at:
        with store.edit(other.id) as edit:
            stop_runs(edit, "A newer change has taken its place.")
            edit.save_change(replace(edit.change, state="closed"))
    elif other and other.id != draft.id and other.state == "open" and draft.state == "open":
        draft = replace(draft, state="closed")
    with ExitStack() as stack:
        try:
            # The store adds only an open change, so this one comes in under a subject that no other has.
            edit = stack.enter_context(store.open_change(replace(draft, subject=draft.id, state="open")))
            edit.save_change(draft)
        except UsageError:  # another worker was quicker
            edit = stack.enter_context(store.edit(draft.id))
        yield edit


def _rebuilt(services: Services, change: Change, traced: TracedRun) -> tuple[Run, bytes | None]:
    request = Request(
        kind=traced.kind,
        by=traced.by,
        asked_at=traced.at,
        automatic=traced.automatic,
        on_pull=traced.on_pull,
        plan_first=traced.plan_first,
        verifies=traced.verifies,
    )
    run = Run(
        id=traced.id,
        change=change.id,
        cause=traced.cause,
        request=request,
        status=_status(traced),
        created_at=traced.at,
        brief=Brief(reproduced=traced.reproduced),
        work=Work(fixer=traced.fixer, model=traced.model),
        decided_by=traced.decided_by,
        answered=True,
        told=(),
        usage=Usage(input_tokens=traced.tokens[0], output_tokens=traced.tokens[1], cost_usd=traced.cost_usd),
        recovered=traced.state,
        restored_at=services.started_at,
    )
    if not (traced.head and traced.published_at):
        return run, None
    at = traced.published_at
    run = replace(run, commit=OwnCommit(sha=traced.head, made_at=at, published_at=at, pushed=True))
    with suppress(MissingRef):  # a rebase or a deleted branch has taken the commit away
        return _with_its_commit(services, change, run, traced) if change.state == "open" else (run, None)
    return run, None


def _with_its_commit(services: Services, change: Change, run: Run, traced: TracedRun) -> tuple[Run, bytes]:
    """So that a reviewer sees the patch on the pages, and a later fixer is told what was done."""
    assert traced.head and change.target
    forge = services.forge_of(change)
    mirror, head = forge.mirror, forge.mirror.fetch(forge.remote(), traced.head)
    policy, tip = forge.fetch_branch(forge.default_branch()), forge.fetch_branch(change.target)
    parents, subject, body = mirror.git("show", "-s", "--format=%P%x00%s%x00%b", head).split(b"\0", 2)
    base = parents.decode().split()[-1] if parents else head
    summary = body.decode(errors="replace").partition("Fixbox-Run: ")[0].strip()
    fork_point = mirror.merge_base(head, tip) or base
    return replace(
        run,
        commits=Commits(base=base, policy=policy, fork_point=fork_point, branch_head=traced.branch_head),
        work=replace(run.work, subject=subject.decode(errors="replace"), summary=summary),
        patch=ScreenedPatch(digest=mirror.digest(base, head)),
    ), mirror.diff(base, head)


def _status(traced: TracedRun) -> Status:
    match traced.state:
        case State.IN_REVIEW if traced.head and traced.published_at:
            return InReview()
        case State.VERIFIED:
            return Proved(reason=_LOST)
        case State.ANSWERED:
            return Answered(reason=_LOST)
        case State.FAILED:
            return Failed(reason=_LOST)
        case State.NO_CHANGE:
            asked_at = traced.asked_its_question_at
            question = "It is in Fixbox's comment." if asked_at else None
            return NoChange(reason=_LOST, question=question, asked_at=asked_at)
        case State.SUPERSEDED | State.MERGED | State.CANCELLED:
            return Ended(state=traced.state, reason=_LOST, taken_up_by=traced.taken_up_by)
        case State.AWAITING_PLAN | State.AWAITING_PUBLISH:
            verb = "verify" if traced.verifies else "plan" if traced.plan_first else "fix"
            return closed(_HELD_AND_LOST.format(verb=verb))
        case _:
            return closed(_LOST)


def _store_run(edit: Edit, run: Run, patch: bytes | None, stored: Run | None) -> None:
    if stored:  # the backup caught it under way, and has what it was asked
        run = replace(run, request=stored.request, plan=stored.plan, approvals=stored.approvals)
        for name in ("checkpoint", "patch"):
            edit.detach(run, name)
    else:
        trigger = run.cause if run.cause and not edit.triggered(run.cause) else f"recovered:{run.id}"
        edit.add(replace(run, usage=Usage()), trigger)
    # Not towards the budgets: one repository's writer could edit the cost, and so stop every other.
    edit.save(run)
    if patch is not None:
        edit.attach(run, "patch", patch)
    edit.note(run, "audit", _NOTE)


def _catch_up(edit: Edit, trace: Trace, draft: Change) -> None:
    change, runs = edit.change, edit.runs()
    pushed = sorted(((run.published_at, run) for run in runs if run.published_at), key=lambda pair: pair[0])
    for _, earlier in pushed[:-1]:
        if earlier.state is State.IN_REVIEW:
            ending = Ended(state=State.SUPERSEDED, reason=f"Run {pushed[-1][1].id} followed it.")
            edit.move(earlier, ending)
    if pushed and (last := pushed[-1][1]).head != change.head:
        change = replace(change, head=last.head, pushed_at=last.published_at, digest=None, same_heads=())
    objections = [
        Opinion(by=person, says="changes_requested", head=change.head, at=runs[-1].created_at)
        for person in trace.objectors
        if not has_objected(change, person)
    ]
    retargeted = [moment for moment in (change.retargeted_at, trace.retargeted_at) if moment]
    settled = change.state == "open" and not any(run.state in UNFINISHED for run in runs)
    edit.save_change(
        replace(
            change,
            state=draft.state if settled else change.state,
            pull=change.pull or draft.pull,
            branch=draft.branch or change.branch,
            target=change.target or draft.target,
            shared=change.shared or draft.shared,
            requesters=tuple(dict.fromkeys((*change.requesters, *draft.requesters))),
            objections=(*change.objections, *objections),
            retargeted_at=max(retargeted, default=None),
        )
    )
    edit.schedule("work")
    edit.schedule("report")
