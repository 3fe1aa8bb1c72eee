"""Which repository a ticket leads to. The operator's map, and the ticket's components, can change."""

from pipeline.config.jira import JiraSettings
from pipeline.errors import FixboxError, TryLater
from pipeline.jira.client.records import JiraIssue
from pipeline.requests.commands import Refusal
from pipeline.runs.change import Change, Repository
from pipeline.services import Services


def repository_for(settings: JiraSettings, issue: JiraIssue) -> str:
    project = settings.projects.get(issue.project)
    if project is None:
        raise Refusal(
            f"Project {issue.project} is not mapped to a repository; "
            "ask Fixbox's operator to add it to `jira.projects`."
        )
    mapped = {name.casefold(): repository for name, repository in project.components.items()}
    found = {mapped[name] for component in issue.components if (name := component.name.casefold()) in mapped}
    if len(found) > 1:
        raise Refusal("This ticket's components belong to different repositories; keep one, and ask again.")
    if repository := next(iter(found), project.repository):
        return repository
    raise Refusal(
        "None of this ticket's components is mapped to a repository; "
        f"set one of {', '.join(project.components)}, and ask again."
    )


def locate_mapped(services: Services, issue: JiraIssue) -> Repository:
    name = repository_for(services.settings.jira, issue)
    try:
        return services.locate(name)
    except TryLater:
        raise
    except FixboxError as error:
        raise Refusal(f"Fixbox cannot use {name}. {error}") from None


def require_mapped(services: Services, issue: JiraIssue, change: Change) -> None:
    """Refuses more work on a change that the ticket no longer leads to."""
    if repository_for(services.settings.jira, issue).casefold() == change.repository.name.casefold():
        return
    # The map may still hold a renamed repository's old name.
    if (mapped := locate_mapped(services, issue)).id != change.repository.id:
        raise Refusal(
            f"This ticket now leads to {mapped.name}, but its change is in {change.repository.name}; "
            "cancel any run and close any pull request there, then comment `/fixbox fix`."
        )
