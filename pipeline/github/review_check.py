"""The `fixbox/review` check: the merge gate where Fixbox has pushed, and a pass where it has not."""

from pipeline.config.policy import Gates
from pipeline.gates.merging import MergeGate, Opinion, merge_gate
from pipeline.github.client.records import Conclusion, Pull
from pipeline.github.events import PullRef
from pipeline.ports import GitHubPlace
from pipeline.runs.change import Change
from pipeline.runs.states import State
from pipeline.services import Services
from pipeline.store.jobs import Job
from pipeline.untrusted.outgoing import inert_line
from templates import render

REVIEW_CHECK = "fixbox/review"


def has_pushed(services: Services, change: Change) -> bool:
    """A run records its commit before the push, so this is never late."""
    return any(run.head for run in services.store.runs.of_change(change.id))


def current_gates(place: GitHubPlace) -> Gates:
    return place.policy_at(place.fetch_branch(place.default_branch())).policy.gates


def read_gate(place: GitHubPlace, change: Change, pull: Pull, gates: Gates) -> MergeGate:
    read = {approval.review: approval.digest for approval in change.approvals if approval.review}
    opinions = [
        Opinion(approval.by, "approved", approval.digest, approval.at)
        for approval in change.approvals
        if not approval.review
    ]
    opinions += [
        Opinion(review.author, review.state, read.get(review.id, review.commit), review.submitted_at)
        for review in place.api.pulls.reviews(pull.number)
        if review.state != "commented" and not review.is_bot
    ]
    writers = {login for login in {opinion.by for opinion in opinions} if place.api.can_write(login)}
    return merge_gate(change, pull.head_sha, opinions, writers, gates)


def show_gate(place: GitHubPlace, head: str, gate: MergeGate, *, otherwise: Conclusion | None = None) -> None:
    place.api.checks.ensure(
        REVIEW_CHECK,
        head,
        conclusion="success" if gate.passed else otherwise,
        title=gate.summary,
        summary=render("github/review_check.md", gate=gate, line=inert_line),
    )


def pass_untouched(place: GitHubPlace, head: str, what: str = "pull request") -> None:
    place.api.checks.ensure(
        REVIEW_CHECK,
        head,
        conclusion="success",
        title="Nothing of Fixbox's to review",
        summary=f"Fixbox has pushed no commit to this {what}.",
    )


def vouch_for(services: Services, place: GitHubPlace, pull: Pull | PullRef) -> str:
    """Pass a pull request that Fixbox has not pushed to.

    A check belongs to a commit, so a second pull request with a gated head must not pass it for the first.
    """
    if gated := _gating(services, place, pull.head_sha):
        services.store.jobs.ask(Job("report", gated.id))
        return "Its head is behind a merge gate; looking at that again."
    waits = any(
        check.name == REVIEW_CHECK and check.state == "pending"
        for check in place.api.checks.of(pull.head_sha)
    )
    # Our own pull request can outlive our record of it.
    if waits or pull.author == f"{place.github.slug}[bot]":
        return f"Left {REVIEW_CHECK} as it stands: this is Fixbox's work."
    pass_untouched(place, pull.head_sha)
    return f"Passed {REVIEW_CHECK}: Fixbox did not touch it."


def _gating(services: Services, place: GitHubPlace, head: str) -> Change | None:
    store, name = services.store, place.repository.name
    if made := store.changes.with_commit(name, head, None):
        return made
    in_review = store.runs.newest(repositories=[name], states=[State.IN_REVIEW])
    gated = {change.pull.number: change for _, change in in_review if change.pull}
    sharing = place.api.pulls.with_head(head) if gated else []
    return next((gated[pull.number] for pull in sharing if pull.number in gated), None)
