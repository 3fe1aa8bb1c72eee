"""Which decisions a page offers, and taking one."""

from starlette.responses import Response

from dashboard import drafts
from dashboard.visit import Problem, Visit
from pipeline.config.tightening import resolve_policy
from pipeline.gates.decisions import Meant, why_not_retried, why_revision_comes_first
from pipeline.gates.merging import dismissible, merge_gate, why_not_theirs_to_approve
from pipeline.gates.steering import can_join
from pipeline.requests.commands import (
    Approve,
    Cancel,
    Command,
    Dismiss,
    Refusal,
    Reject,
    RequestChanges,
    Retry,
    Sender,
    Stale,
    Start,
)
from pipeline.requests.decide import why_decided_elsewhere
from pipeline.requests.dispatch import already_done, dispatch
from pipeline.runs.change import Change
from pipeline.runs.identifiers import new_id, text_digest
from pipeline.runs.request import Request
from pipeline.runs.reviews import Gate, MergeRules
from pipeline.runs.run import GATES, Run, last_request
from pipeline.runs.states import HELD, STOPPED, WORKING, State

MAX_REQUEST_CHARACTERS = 20_000
PAGES = "pages"


def offered(visit: Visit, run: Run, change: Change, runs: list[Run]) -> list[str]:
    if not visit.viewer.writes(change) or decided_elsewhere(visit, run, change):
        return []
    if run.state in WORKING:
        return ["instruct", "cancel"] if _takes_instructions(run) else ["cancel"]
    if run.state in HELD:
        return ["approve", "reject"] if run.request.verifies else ["approve", "request_changes", "reject"]
    if run.state is State.IN_REVIEW:
        allowed = {
            "approve": may_review(visit, change) and not why_revision_comes_first(change, runs),
            "request_changes": True,
            "reject": change.own_branch,
            "dismiss": bool(dismissible(change)) and not visit.viewer.is_operator,
        }
        return [action for action in allowed if allowed[action]]
    if run.state not in STOPPED or why_not_retried(run, change, runs):
        return []
    return ["answer"] if run.question and last_request(runs).id == run.id else ["retry"]


def _takes_instructions(run: Run) -> bool:
    instruction = Run(change=run.change, request=Request(by=run.request.by))
    return run.commit is None and can_join(instruction, run)


def decided_elsewhere(visit: Visit, run: Run, change: Change) -> str | None:
    return why_decided_elsewhere(visit.services, run, change, visit.viewer.login, PAGES)


def may_review(visit: Visit, change: Change) -> bool:
    """Whether a published run still lacks an approval that this person could give."""
    viewer, gate = visit.viewer, merge_gate(change)
    if gate and viewer.login.lower() in map(str.lower, gate.approvers):
        return False
    if change.repository.forge == "local":
        return viewer.is_operator
    if viewer.is_operator or not viewer.writes(change) or not change.pull:
        return False
    if not change.pull.ours and not (gate and viewer.login in gate.objectors):
        return False
    rules = change.reviews.rules if change.reviews else _operators_rules(visit, change)
    return not why_not_theirs_to_approve(viewer.login, change, rules)


def _operators_rules(visit: Visit, change: Change) -> MergeRules:
    return MergeRules.of(resolve_policy(visit.services.settings, change.repository.name).policy.gates)


def decide(visit: Visit) -> Response:
    run, change = visit.run()
    action, text = visit.form.get("action", ""), visit.typed
    # Each view of a page has its own name, so the second click of a double click is known for what it is.
    click = text_digest(visit.viewer.login, run.id, visit.form.get("view") or new_id(), action, text)
    sender = Sender(visit.viewer.login, PAGES, cause=f"click:{click[:32]}")
    try:
        visit.require_writer(change.repository)
        done = already_done(visit.services.store, change, sender.cause)
        comments = drafts.of(visit, run) if action == "request_changes" and not done else []
        done = done or dispatch(visit.services, sender, _command(visit, action, text, comments))
        if comments:
            drafts.change(visit, run, remove=[each.id for each in comments])
    except Stale:
        raise Problem(409, "stale", run=run.id, typed=text) from None
    except Refusal as refusal:
        raise Problem(409, "refused", str(refusal), run=run.id, typed=text) from None
    except Problem as problem:
        problem.values |= {"run_id": run.id, "typed": text}
        raise
    if done.repeated and action == "approve" and done.run.gate not in (None, _gate_seen(visit)):
        raise Problem(409, "done", run=run.id)  # or they might think that the next gate is passed too
    return visit.redirect(f"/runs/{done.joins or done.run.id}")


def _command(visit: Visit, action: str, text: str, comments: list[drafts.LineComment]) -> Command:
    if len(text) > MAX_REQUEST_CHARACTERS:
        raise Problem(400, "too_long")
    run, change = visit.run()  # read again, since GitHub may have taken a while
    # A form without a digest matches only a run without one; it never means "whatever is there now".
    digest, holds = visit.form.get("digest", ""), visit.form.get("holds")
    meant = Meant(run.id, _gate_seen(visit), digest, None if holds is None else tuple(holds.split()))
    if action == "cancel" and run.state in WORKING:
        return Cancel(change, run.id)  # it accepts no bytes, and must not lose a race with the fixer
    if action == "instruct":
        if not text.strip():
            raise Problem(400, "no_request")
        if not _takes_instructions(run):
            raise Stale  # a new request would close a patch that has come to wait meanwhile
        return Start(change, Request(by=visit.viewer.login, instructions=text, on_pull=run.request.on_pull))
    if digest != (run.digest or ""):
        raise Stale
    match action:
        case "approve" if not (digest and meant.gate):
            raise Stale
        case "approve":
            return Approve(change, meant)
        case "reject":
            return Reject(change, meant)
        case "request_changes" if text.strip() or comments:
            return RequestChanges(change, meant, drafts.as_one_request(text, comments))
        case "answer" | "retry" if text.strip() and not run.request.verifies:
            return Retry(change, run.id, text)
        case "dismiss" if not visit.viewer.is_operator:  # the secret link has no say at a merge gate
            seen = visit.form.get("objections", "")[:9]
            return Dismiss(
                change, run.id, visit.form.get("objector", ""), text, int(seen) if seen.isdecimal() else None
            )
        case "request_changes" | "answer":
            raise Problem(400, "no_request")
        case "cancel" if run.state in HELD and meant.gate != run.gate:
            raise Stale
        case "cancel" if reason := decided_elsewhere(visit, run, change):
            raise Refusal(reason)
        case "cancel":
            return Cancel(change, run.id)
        case "retry":
            return Retry(change, run.id)
    raise Problem(400, "no_action")


def _gate_seen(visit: Visit) -> Gate | None:
    return next((gate for state, gate in GATES.items() if state == visit.form.get("state")), None)
