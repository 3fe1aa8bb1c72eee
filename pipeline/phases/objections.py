"""Whether a request still stands. Asked before work starts and again before anything is pushed."""

from pipeline.gates.holding import text_digest
from pipeline.phases.active_run import ActiveRun
from pipeline.ports import GitHubPlace
from pipeline.runs.states import State


def still_wanted(active: ActiveRun) -> bool:
    """If not, the run is stopped with the reason."""
    if active.change.ticket:
        from pipeline.jira.following import ticket_stands

        if not ticket_stands(active):
            return False
    if isinstance(place := active.place, GitHubPlace) and (stop := _withdrawn(active, place)):
        active.move(*stop)
        return False
    return True


def _withdrawn(active: ActiveRun, place: GitHubPlace) -> tuple[State, str] | None:
    """GitHub is asked, since the event that would have told us can be late or lost."""
    from pipeline.github.client.errors import NotFound

    change, asked = active.change, active.run.request.report_hash
    if change.pull and not place.api.pulls.get(change.pull.number).is_open:
        return State.CANCELLED, "The pull request was closed."
    number = change.issue or (change.pull.number if change.pull and not change.pull.ours else None)
    if not (asked and number):
        return None
    try:
        issue = place.api.issues.get(number)
    except NotFound:
        return State.CANCELLED, "The issue is gone, or Fixbox can no longer read it."
    noun = "pull request" if issue.is_pull else "issue"
    if not issue.is_open and change.source != "cli":
        return State.CANCELLED, f"The {noun} was closed."
    if text_digest(issue.title, issue.body) != asked:
        again = "run `fixbox fix` again" if change.source == "cli" else "ask anew with `/fixbox fix`"
        return (
            State.CLOSED,
            f"The {noun} was edited after the request, so nothing was pushed; read it, then {again}.",
        )
    return None
