"""Which change an issue or a pull request belongs to."""

from pipeline.github.forge import GitHubForge
from pipeline.requests.commands import Refusal
from pipeline.requests.reopen import reopen
from pipeline.runs.change import Change, PullLink
from pipeline.services import Services


def change_for(services: Services, forge: GitHubForge, number: int, *, is_pull: bool) -> Change | None:
    changes, name = services.store.changes, forge.repository.name
    if not is_pull:
        return changes.on_subject(f"issue:{number}", name)
    if found := changes.with_pull(name, number):
        return found
    # GitHub can tell us of our own pull request before we have recorded it.
    pull = forge.api.pulls.get(number)
    found = None if pull.is_fork else changes.with_commit(name, pull.head_sha, pull.head_branch)
    return found if found and found.pull is None and found.branch == pull.head_branch else None


def open_change_on(services: Services, forge: GitHubForge, number: int) -> Change | None:
    """A pull request keeps one change for life: a second would forget who asked, and what we pushed."""
    change = change_for(services, forge, number, is_pull=True)
    if change is None or change.state == "open":
        return change
    if not forge.api.pulls.get(number).is_open:
        raise Refusal("This pull request is closed; reopen it first.")
    if (change := reopen(services.store, change)).state != "open":
        raise Refusal("This change was rejected, or a newer one has taken its place; ask where it began.")
    return change


def persons_pull(forge: GitHubForge, number: int, title: str) -> Change:
    """A draft change for work on a branch that is not ours."""
    pull = forge.api.pulls.get(number)
    if not pull.is_open:
        raise Refusal("This pull request is closed; reopen it first.")
    if not pull.is_fork and pull.head_branch == forge.default_branch():
        raise Refusal(f"This pull request comes from {pull.head_branch}, and Fixbox never pushes to that.")
    return Change(
        source="github",
        repository=forge.repository,
        subject=f"pull:{number}",
        title=title,
        pull=PullLink(number=number, url=pull.url, ours=False, fork=pull.is_fork),
        target=pull.base_branch,
        branch=None if pull.is_fork else pull.head_branch,
        shared=True,
    )
