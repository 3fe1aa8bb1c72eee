"""The `fixbox/review` check on what Fixbox has not pushed to. It passes, so that it can be required."""

from pipeline.github.client.records import PullRequest
from pipeline.github.events import PullRef
from pipeline.github.forge import GitHubForge
from pipeline.github.review_check import REVIEW_CHECK
from pipeline.runs.change import Change
from pipeline.runs.states import State
from pipeline.services import Services
from pipeline.store.jobs import Job


def pass_untouched(forge: GitHubForge, head: str, what: str = "pull request") -> None:
    forge.api.checks.ensure(
        REVIEW_CHECK,
        head,
        conclusion="success",
        title="Nothing of Fixbox's to review",
        summary=f"Fixbox has pushed no commit to this {what}.",
    )


def vouch_for(services: Services, forge: GitHubForge, pull: PullRequest | PullRef) -> str:
    """Pass a pull request that Fixbox has not pushed to.

    A check belongs to a commit, so a second pull request with a gated head must not pass it for the first.
    """
    if gated := _gating(services, forge, pull.head_sha):
        services.store.jobs.ask(Job("report", gated.id))
        return "Its head is behind a merge gate; looking at that again."
    waits = any(
        check.name == REVIEW_CHECK and check.state == "pending"
        for check in forge.api.checks.of(pull.head_sha)
    )
    # Our own pull request can outlive our record of it.
    if waits or pull.author == f"{forge.github.slug}[bot]":
        return f"Left {REVIEW_CHECK} as it stands: this is Fixbox's work."
    pass_untouched(forge, pull.head_sha)
    return f"Passed {REVIEW_CHECK}: Fixbox did not touch it."


def _gating(services: Services, forge: GitHubForge, head: str) -> Change | None:
    store, name = services.store, forge.repository.name
    if made := store.changes.with_commit(name, head, None):
        return made
    in_review = store.runs.newest(repositories=[name], states=[State.IN_REVIEW])
    gated = {change.pull.number: change for _, change in in_review if change.pull}
    sharing = forge.api.pulls.with_head(head) if gated else []
    return next((gated[pull.number] for pull in sharing if pull.number in gated), None)
