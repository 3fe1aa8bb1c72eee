"""Which decisions a page offers, and taking one."""

from starlette.responses import Response

from dashboard.visit import Problem, Visit
from pipeline.config.tightening import resolve_policy
from pipeline.errors import FixboxError
from pipeline.gates.holding import Decision
from pipeline.requests import decide as deciding
from pipeline.requests.start import next_slot
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, STOPPED, WORKING, State

MAX_REQUEST_CHARACTERS = 20_000


def offered(visit: Visit, run: Run, change: Change) -> list[str]:
    if not visit.viewer.writes(change):
        return []
    if run.state in WORKING:
        return ["cancel"]
    if run.state in HELD:
        approve = [] if _belongs_on_the_ticket(visit, run, change) else ["approve"]
        return [*approve, "request_changes", "reject"]
    if run.state is State.IN_REVIEW:
        allowed = {
            "approve": may_review(visit, change),
            "request_changes": True,
            "reject": change.pull is None or change.pull.ours,
        }
        return [action for action in allowed if allowed[action]]
    return ["retry"] if run.state in STOPPED and change.state == "open" else []


def _belongs_on_the_ticket(visit: Visit, run: Run, change: Change) -> bool:
    return deciding.belongs_on_the_ticket(visit.services.settings.jira, run, change, visit.viewer.login)


def approvers(change: Change) -> list[str]:
    """Who has approved the published diff, at the merge gate."""
    heads = (change.head, *change.same_heads)
    return list(dict.fromkeys(each.by for each in change.approvals if each.digest in heads))


def may_review(visit: Visit, change: Change) -> bool:
    """Whether a published run still lacks an approval that this person could give."""
    viewer = visit.viewer
    login = viewer.login.lower()
    if login in map(str.lower, approvers(change)):
        return False
    if change.repository.forge == "local":
        return viewer.is_operator
    if viewer.is_operator or not viewer.writes(change) or not (change.pull and change.pull.ours):
        return False
    if login not in map(str.lower, change.requesters):
        return True
    return resolve_policy(visit.services.settings, change.repository.name).policy.gates.requester_may_approve


def decide(visit: Visit) -> Response:
    run, change = visit.run()
    store = visit.services.store
    action, text = visit.form.get("action"), visit.form.get("text", "").replace("\r\n", "\n").strip()
    # A form without a digest matches only a run without one; it never means "whatever is there now".
    digest = visit.form.get("digest", "")
    decision = Decision(by=visit.viewer.login, digest=digest or None)
    try:
        _require_writer(visit, change)
        run, _ = visit.run()  # GitHub may have taken a while
        # Stopping work in progress accepts no bytes, and must not lose a race with the fixer.
        stops_work = action == "cancel" and run.state in WORKING
        if not stops_work and (digest != (run.digest or "") or (not digest and action == "approve")):
            raise Problem(409, "stale")
        match action:
            case "approve" if visit.form.get("state") != run.state:
                raise Problem(409, "stale")  # the same bytes, but now at another gate
            case "approve" if _belongs_on_the_ticket(visit, run, change):
                raise deciding.Refusal(deciding.ON_THE_TICKET)
            case "approve":
                deciding.approve(store, run.id, decision)
            case "reject":
                deciding.reject(store, run.id, decision)
            case "cancel":
                deciding.cancel(store, run.id, decision)
            case "retry":
                run = deciding.retry(store, run.id, decision, not_before=next_slot(visit.services, change))
            case "request_changes" if 0 < len(text) <= MAX_REQUEST_CHARACTERS:
                slot = next_slot(visit.services, change)
                run = deciding.request_changes(store, run.id, decision, text, not_before=slot)
            case "request_changes":
                raise Problem(400, "too_long" if text else "no_request")
            case _:
                raise Problem(400, "no_action")
    except deciding.Refusal as refusal:
        raise Problem(409, "refused", str(refusal), run=run.id, typed=text) from None
    except Problem as problem:
        problem.values |= {"run_id": run.id, "typed": text}
        raise
    return visit.redirect(f"/runs/{run.id}")


def _require_writer(visit: Visit, change: Change) -> None:
    if visit.viewer.is_operator:
        return
    github, repository = visit.services.github, change.repository
    try:
        target = (repository.name, repository.installation, repository.id)
        writes = github is not None and github.repository(*target).can_write(visit.viewer.login)
    except FixboxError as error:
        raise Problem(503, "unconfirmed", str(error)) from None
    if not writes:
        raise Problem(403, "no_writer", repository.name)
