"""Keeping track of where the App is installed, and of repositories that change their names."""

from dataclasses import replace

from pipeline.github.client.connection import GitHub
from pipeline.github.client.errors import Forbidden, NotFound
from pipeline.github.events import InstallationChanged
from pipeline.github.forge import open_github
from pipeline.requests.decide import stop_runs
from pipeline.runs.change import Repository
from pipeline.runs.states import State
from pipeline.services import Services
from pipeline.store.jobs import Job

TOPIC = "installation"
CATCH_UP_RUNS = 500


def changed(services: Services, github: GitHub | None, event: InstallationChanged) -> str:
    store = services.store
    current = {each.id: each for each in github.installations()} if github else {}
    for gone in store.facts.all(TOPIC).keys() - {str(id) for id in current}:
        store.facts.remove(TOPIC, gone)
    for each in current.values():
        store.facts.put(TOPIC, str(each.id), {"account": each.account, "suspended": each.suspended})
    store.facts.note_repositories_changed()
    here = current.get(event.installation_id or 0)
    if here is None or here.suspended:
        lost = store.changes.unfinished(f"{event.account}/")
    else:
        names = {repository.full_name for repository in event.removed}
        if names and github:
            names -= {repository.full_name for repository in github.repositories(here.id)}
        lost = [
            each for each in store.changes.unfinished(f"{event.account}/") if each.repository.name in names
        ]
    for change in lost:
        if not change.options.personal_token:
            with store.edit(change.id) as edit:
                stop_runs(edit, "The App no longer has access to the repository.")
    if here and not here.suspended:
        _catch_up(services, event)
    return f"The installation on {event.account} changed ({event.action})."


def _catch_up(services: Services, event: InstallationChanged) -> None:
    """While we were shut out, GitHub sent no events and we could update no comment."""
    added = {repository.id for repository in event.added}
    for _, change in services.store.runs.newest(
        states=[State.IN_REVIEW, State.CANCELLED], limit=CATCH_UP_RUNS
    ):
        resumed = event.action == "unsuspended" and change.repository.name.startswith(f"{event.account}/")
        if change.state == "open" and (resumed or change.repository.id in added):
            services.store.jobs.ask(Job("report", change.id))


def is_suspended(services: Services, github: GitHub | None, installation: int | None) -> bool:
    known = services.store.facts.get(TOPIC, str(installation))
    if not (known and known["suspended"] and github):
        return False
    # The event that lifted the suspension may be late, or lost.
    return any(each.id == installation and each.suspended for each in github.installations())


def follow_rename(services: Services, repository: Repository) -> Repository:
    """Our changes and this event may each hold an outdated name, so GitHub is asked."""
    assert repository.id
    _move_namesakes(services, repository.id, repository.name)
    if not services.store.changes.misnamed(repository.id, repository.name):
        return repository
    repository = replace(repository, name=open_github(services, repository).info.full_name)
    assert repository.id
    for change in services.store.changes.misnamed(repository.id, repository.name):
        with services.store.edit(change.id) as edit:
            edit.save_change(replace(edit.change, repository=repository))
    services.store.facts.note_repositories_changed()
    return repository


def _move_namesakes(services: Services, repository_id: int, name: str) -> None:
    """A new repository with an old one's name must not inherit its changes and approvals."""
    for change in services.store.changes.namesakes(repository_id, name):
        try:
            gone, current = False, open_github(services, change.repository).info.full_name
        except (NotFound, Forbidden):
            gone, current = True, f"{name}.deleted-{change.repository.id}"
        with services.store.edit(change.id) as edit:
            edit.save_change(replace(edit.change, repository=replace(change.repository, name=current)))
            if gone:
                stop_runs(edit, "The repository was deleted.")
