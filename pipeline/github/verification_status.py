"""What people see of a verification: `fixbox/proof` on its head, and a comment if one was called for."""

from dataclasses import replace

from pipeline.gates.verifying import Standing, standing
from pipeline.github.client.records import Conclusion, PullRequest
from pipeline.github.forge import GitHubForge
from pipeline.github.proof_check import PROOF_CHECK, post_proof
from pipeline.github.rendering import markdown
from pipeline.github.status import mark_shown
from pipeline.github.traces import hidden_trace
from pipeline.github.verifying import say_unverified, why_outdated
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.states import UNFINISHED, State
from pipeline.runs.status import OnHold
from pipeline.services import Services
from pipeline.store.jobs import Lease

MARKER = "verify"
_CONCLUSIONS: dict[Standing, Conclusion] = {
    "passed": "success",
    "failed": "failure",
    "needs_a_look": "neutral",
}
# None of these is neutral, which would let a required check pass with nothing seen.
_WITHOUT_A_VERDICT: dict[State, tuple[Conclusion | None, str]] = {
    State.QUEUED: (None, "Waiting its turn"),
    State.PREPARING: (None, "Verifying"),
    State.PROVING: (None, "Verifying"),
    State.AWAITING_PUBLISH: ("action_required", "Dependency changes wait for approval"),
    State.CANCELLED: ("cancelled", "Not verified"),
}


def report_verification(services: Services, lease: Lease, forge: GitHubForge, change: Change) -> None:
    assert change.verified_pull
    store = services.store
    # Listed first: a run that is added later may know a newer head than GitHub is about to tell us.
    known = {run.id for run in store.runs.of_change(change.id)}
    pull = forge.api.pulls.get(change.verified_pull.number)
    with store.edit(change.id, lease) as edit:
        for run in edit.runs():
            if run.id in known and run.state in UNFINISHED and (ending := why_outdated(run, pull)):
                edit.move(run, ending)
        runs = [run for run in edit.runs() if run.id in known]
    for head in dict.fromkeys(run.tested_commit for run in runs):
        on_head = [run for run in runs if run.tested_commit == head]
        if (pull.is_open and head == pull.head_sha) or not on_head[-1].answered:
            _check(services, forge, pull, _speaks_for(on_head, pull))
    _comment(services, lease, forge, change, pull, runs)
    with store.edit(change.id, lease) as edit:
        for run in runs:
            if run.state not in UNFINISHED and not run.answered:
                edit.save(replace(edit.run(run.id), answered=True))


def _speaks_for(on_head: list[Run], pull: PullRequest) -> Run:
    """The latest for the present target. One that was cancelled takes no earlier verdict away."""
    same = [
        run for run in on_head if run.request.verifies and run.request.verifies.target == pull.base_branch
    ]
    return ([run for run in same if run.state is not State.CANCELLED] or same or on_head)[-1]


def _check(services: Services, forge: GitHubForge, pull: PullRequest, run: Run) -> None:
    asked, url = run.request.verifies, services.run_url(run.id)
    assert asked
    # A check belongs to a commit, so a second pull request with an easier target must not speak for it.
    if pull.base_branch != (default := forge.default_branch()) and any(
        each.base_branch == default for each in forge.api.pulls.with_head(asked.head)
    ):
        return
    made = services.store.changes.with_commit(forge.repository.name, asked.head, None)
    if made and run.state is not State.VERIFIED:
        return  # the proof that Fixbox pushed it with stands, until there is another
    if run.state is not State.VERIFIED:
        if run.is_as_recovered:
            return
        conclusion, title = _WITHOUT_A_VERDICT.get(run.state, ("action_required", "Not verified"))
        forge.api.checks.ensure(
            PROOF_CHECK,
            asked.head,
            conclusion=conclusion,
            title=title,
            summary=markdown("verify.md", run, url),
            details_url=url,
            external_id=run.id,
        )
    elif asked.head == pull.head_sha and asked.target != pull.base_branch:
        say_unverified(forge, asked.head, "Its proof was against the pull request's earlier target.")
    elif run.proof:
        post_proof(forge.api.checks, run, asked.head, _CONCLUSIONS[standing(run)], url)


def _comment(
    services: Services, lease: Lease, forge: GitHubForge, change: Change, pull: PullRequest, runs: list[Run]
) -> None:
    """Where nobody asked and nothing waits, the check is enough."""
    if not any(run.request.on_pull or run.shown or run.gate for run in runs):
        return
    run = ([each for each in runs if not why_outdated(each, pull)] or runs)[-1]
    if run.is_as_recovered:  # the comment names its commit, and holds the only copy of its proof
        return
    body = markdown(
        "verify.md", run, services.run_url(run.id), outdated=pull.is_open and why_outdated(run, pull)
    )
    comment = forge.api.issues.ensure_comment(
        pull.number, MARKER, body, hidden_trace(services.store, change, runs)
    )
    if isinstance(run.status, OnHold) and pull.number not in run.status.shown_at:
        mark_shown(services, lease, run, pull.number, comment.updated_at)
