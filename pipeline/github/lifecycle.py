"""Issues and pull requests that open, move and close, and the review check on those we did not touch."""

from pipeline.github import review_check
from pipeline.github.client.errors import NotFound
from pipeline.github.events import CheckPressed, IssueClosed, MergeGroupQueued, PullChanged
from pipeline.ports import GitHubPlace
from pipeline.requests.decide import stop_runs
from pipeline.requests.start import Refusal
from pipeline.services import Services
from pipeline.store.jobs import Job


def issue_closed(services: Services, place: GitHubPlace, event: IssueClosed) -> str:
    change = services.store.changes.on_subject(f"issue:{event.number}", place.repository.name)
    if change is None or change.state != "open":
        raise Refusal("Fixbox has nothing open for this issue.")
    try:
        issue = place.api.issues.get(event.number)
        if issue.is_open and f"/{place.repository.name}/" in issue.url:
            raise Refusal("The issue has been reopened since.")
    except NotFound:
        pass
    with services.store.edit(change.id) as edit:
        stop_runs(edit, "The issue was closed.")
        if edit.change.head is None:
            edit.update_change(state="closed")
    return "Stopped the issue's runs."


def pull_changed(services: Services, place: GitHubPlace, event: PullChanged) -> str:
    pull, changes, name = event.pull, services.store.changes, place.repository.name
    change = changes.with_pull(name, pull.number)
    if change:
        with services.store.edit(change.id) as edit:
            if event.action == "retargeted":
                latest = max(event.at, edit.change.retargeted_at or event.at)
                edit.update_change(target=pull.base_branch, retargeted_at=latest)
            edit.schedule("report")
        return "Looking at the pull request again."
    if event.action == "closed":
        raise Refusal("Fixbox did not touch this pull request.")
    return review_check.vouch_for(services, place, pull)


def merge_group_queued(services: Services, place: GitHubPlace, event: MergeGroupQueued) -> str:
    """Each pull request in a queue has a group of its own, so only the last one's gate is in question."""
    number = event.pull_number
    change = services.store.changes.with_pull(place.repository.name, number) if number else None
    if not (number and change and review_check.has_pushed(services, change)):
        review_check.pass_untouched(place, event.head_sha, "group's last pull request")
        return "Passed the merge group: Fixbox did not touch it."
    gate = review_check.read_gate(
        place, change, place.api.pulls.get(number), review_check.current_gates(place)
    )
    review_check.show_gate(place, event.head_sha, gate, otherwise="failure")
    return f"The merge group has {gate.summary}."


def check_pressed(services: Services, place: GitHubPlace, event: CheckPressed) -> str:
    """Re-running a check decides nothing: it only has the gate look again."""
    pulls = place.api.pulls.with_head(event.head_sha)
    for pull in pulls:
        if change := services.store.changes.with_pull(place.repository.name, pull.number):
            services.store.jobs.ask(Job("report", change.id))
            return "Looking at the pull request again."
    if not pulls:
        raise Refusal("No open pull request has this head.")
    return review_check.vouch_for(services, place, pulls[0])
