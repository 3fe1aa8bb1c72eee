"""What each of GitHub's events starts. Most only mean "look again", since they come late and out of order."""

from typing import assert_never

from pydantic import TypeAdapter

from pipeline.github import builds, commands, events, installations, lifecycle, reviews
from pipeline.ports import open_github
from pipeline.requests.start import Refusal
from pipeline.runs.change import Repository
from pipeline.services import Services

_EVENTS: TypeAdapter[events.GitHubEvent] = TypeAdapter(events.GitHubEvent)


def act_on(services: Services, data: str) -> str:
    event = _EVENTS.validate_json(data)
    if isinstance(event, events.InstallationChanged):
        return installations.changed(services, event)
    repository = Repository(
        forge="github",
        name=event.repository.full_name,
        id=event.repository.id,
        installation=event.installation_id,
    )
    if installations.is_suspended(services, event.installation_id):
        raise Refusal("The App's installation is suspended.")
    repository = installations.follow_rename(services, repository)
    place = open_github(services, repository)
    match event:
        case events.IssueLabelled():
            return commands.labelled(services, place, event)
        case events.CommentCreated():
            return commands.commented(services, place, event)
        case events.IssueClosed():
            return lifecycle.issue_closed(services, place, event)
        case events.PullChanged():
            return lifecycle.pull_changed(services, place, event)
        case events.MergeGroupQueued():
            return lifecycle.merge_group_queued(services, place, event)
        case events.CheckPressed():
            return lifecycle.check_pressed(services, place, event)
        case events.ReviewSubmitted() | events.ReviewDismissed():
            return reviews.reviewed(services, place, event)
        case events.BuildFailed():
            return builds.failed(services, place, event)
        case events.BuildPassed():
            return builds.passed(services, place, event)
        case events.RepositoryMoved():
            return f"{event.old_name} is now {repository.name}."
        case _:
            assert_never(event)
