"""A person's decisions, alike from the command line, a comment and the pages. None waits for a worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from pipeline.config.jira import JiraSettings
from pipeline.gates.holding import Decision, refusal, written_after
from pipeline.requests.start import Refusal, add_run
from pipeline.runs.change import Approval, Change, new_id, now
from pipeline.runs.evidence import FlagName
from pipeline.runs.run import Request, Run
from pipeline.runs.states import HELD, UNFINISHED, WORKING, State
from pipeline.runs.task_event import REPORT_LIMIT
from pipeline.store.editing import Edit
from pipeline.store.store import Store
from pipeline.untrusted.incoming import clean_markdown

__all__ = ["OPERATOR", "Refusal", "approve", "cancel", "reject", "request_changes", "retry"]

OPERATOR = "the operator"
"""No login has a space in it, so nobody can pass for this."""
ON_THE_TICKET = "This change began in Jira, so its plans and patches are approved on the ticket."


@contextmanager
def _deciding(store: Store, run_id: str, decision: Decision) -> Iterator[tuple[Edit, Run]]:
    with store.edit(store.runs.find(run_id)[1].id) as edit:
        run = edit.run(run_id)
        if run.state not in WORKING and decision.digest and decision.digest != run.digest:
            raise Refusal("This run has changed since you saw it; read it as it is now and decide again.")
        if decision.cause:
            run = edit.update(run, decided_by=(*run.decided_by, decision.cause))
        yield edit, run


def approve(store: Store, run_id: str, decision: Decision) -> Run:
    with _deciding(store, run_id, decision) as (edit, run):
        if run.state is State.IN_REVIEW:
            return _approve_merge(edit, run, decision)
        if reason := refusal(run, decision):
            raise Refusal(reason)
        assert run.digest
        for_plan = run.state is State.AWAITING_PLAN
        approval = Approval(gate="plan" if for_plan else "publish", by=decision.by, digest=run.digest)
        edit.note(run, "audit", f"{decision.by} approved {'plan' if for_plan else 'patch'} {run.digest}.")
        run = edit.update(run, approvals=(*run.approvals, approval), expires_at=None)
        if for_plan:
            return edit.move(run, State.FIXING, digest=None)
        if FlagName.DEPENDENCIES_CHANGED in run.holds:
            edit.attach(run, "setup_patch", edit.attachment(run, "patch") or b"")
        return edit.move(run, State.PROVING, accepted=(*run.accepted, *run.holds), holds=())


def _approve_merge(edit: Edit, run: Run, decision: Decision) -> Run:
    change = edit.change
    if change.repository.forge == "github" and (decision.by == OPERATOR or not change.pull):
        where = change.pull.url if change.pull else "a pull request (run again with --pr)"
        raise Refusal(f"Only people on GitHub can pass this merge gate; review it in {where}.")
    _require_latest_commit_seen(change, decision)
    assert run.head
    # Dated as written, so that a late delivery cannot overrule a later request for changes.
    approval = Approval(gate="merge", by=decision.by, digest=run.head, at=decision.written_at or now())
    edit.update_change(approvals=(*change.approvals, approval))
    edit.note(run, "audit", f"{decision.by} approved {run.head} for merging.")
    edit.schedule("report")
    return run


def _require_latest_commit_seen(change: Change, decision: Decision) -> None:
    if decision.written_at and not written_after(decision.written_at, change.pushed_at):
        raise Refusal("That was written before the latest commit was pushed; read it and decide again.")


def belongs_on_the_ticket(jira: JiraSettings, run: Run, change: Change, by: str) -> bool:
    """Write access on GitHub is no way round Jira's list of approvers."""
    listed = bool(jira.approver_users or jira.approver_groups)
    return listed and change.ticket is not None and run.state in HELD and by != OPERATOR


def reject(store: Store, run_id: str, decision: Decision) -> Run:
    with _deciding(store, run_id, decision) as (edit, run):
        if run.state is State.IN_REVIEW:
            if pull := edit.change.pull:
                if not pull.ours:
                    raise Refusal("That commit is already on a person's branch; revert it there.")
                _require_latest_commit_seen(edit.change, decision)
                edit.update_change(state="closed", closing_pull=True)
            stop_runs(edit, f"{decision.by} rejected the change.")
        elif reason := refusal(run, decision):
            raise Refusal(reason)
        edit.note(run, "audit", f"{decision.by} rejected this run.")
        return edit.move(run, State.CLOSED, f"{decision.by} rejected it.")


def cancel(store: Store, run_id: str, decision: Decision) -> Run:
    with _deciding(store, run_id, decision) as (edit, run):
        if run.state not in UNFINISHED:
            remedy = "reject it to close it" if run.state is State.IN_REVIEW else "there is nothing to cancel"
            raise Refusal(f"Run {run.id} is already {run.state.replace('_', ' ')}; {remedy}.")
        if decision.written_at and run.request.asked_at and run.request.asked_at > decision.written_at:
            raise Refusal(f"Run {run.id} was asked for after that was written; cancel again to stop it too.")
        edit.note(run, "audit", f"{decision.by} cancelled this run.")
        return edit.move(run, State.CANCELLED, f"{decision.by} cancelled it.")


def stop_runs(edit: Edit, reason: str) -> None:
    for run in edit.runs():
        if run.state in UNFINISHED:
            edit.move(run, State.CANCELLED, reason)


def retry(store: Store, run_id: str, decision: Decision, *, not_before: datetime | None = None) -> Run:
    with _deciding(store, run_id, decision) as (edit, run):
        _require_open(edit)
        if working := [each for each in edit.runs() if each.state in WORKING]:
            raise Refusal(f"Run {working[0].id} of this change is still working; cancel it or let it finish.")
        again = {"by": decision.by, "automatic": False, "asked_at": decision.written_at}
        request = run.request.model_copy(update=again)
        return add_run(edit, request, decision.cause or f"retry:{new_id()}", not_before=not_before)


def request_changes(
    store: Store, run_id: str, decision: Decision, text: str, *, not_before: datetime | None = None
) -> Run:
    """A new run that goes on from this one's plan or patch."""
    if len(text) > REPORT_LIMIT:
        raise Refusal(f"That is over {REPORT_LIMIT:,} characters; shorten it.")
    wanted = clean_markdown(text)
    if not wanted.text.strip():
        raise Refusal("Say what should change.")
    with _deciding(store, run_id, decision) as (edit, run):
        _require_open(edit)
        if run.state is State.IN_REVIEW:
            request = Request(kind="review", by=decision.by, on_pull=edit.change.pull is not None)
        elif reason := refusal(run, decision):
            raise Refusal(reason)
        else:
            again = {"by": decision.by, "automatic": False, "plan_first": run.state is State.AWAITING_PLAN}
            request = run.request.model_copy(update=again)
        words = {"instructions": wanted.text, "dropped": (*request.dropped, *wanted.dropped)}
        new = add_run(edit, request.model_copy(update=words), f"changes:{new_id()}", not_before=not_before)
        if run.state in HELD and (patch := edit.attachment(run, "patch")):
            edit.attach(new, "patch", patch)
        return new


def _require_open(edit: Edit) -> None:
    if edit.change.state != "open":
        raise Refusal(f"This change is {edit.change.state}; ask for a new fix instead.")
