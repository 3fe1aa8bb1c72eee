"""Before a process works on a change that is older than itself, it looks whether the database is behind.

A restore takes a restart, however it is done, so one look at each change is enough.
"""

from pipeline.phases.active_run import ActiveRun
from pipeline.runs.change import Change
from pipeline.services import Services


def recall(services: Services, change: Change, source: str) -> Change:
    if change.created_at >= services.started_at or (source, change.id) in services.recalled:
        return change
    services.sources[source]().recall(change)
    services.recalled.add((source, change.id))
    return services.store.changes.get(change.id) or change


def recall_run(active: ActiveRun) -> None:
    """Raises `Interrupted` if the run turns out to have ended since the backup."""
    services, change = active.services, active.change
    if change.created_at < services.started_at:
        for source in services.sources_of(change):
            recall(services, change, source)
        with active.edit():
            pass
