"""Whether a request still stands. Asked before work starts, and again before anything is pushed."""

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.outcomes import Stop


def objection(active: ActiveRun) -> Stop | None:
    services = active.services
    for source in services.sources_of(active.change).values():
        ending = source.objection(active.run, active.change, active.forge)
        # The source may have learnt something, such as that the repository is now public.
        active.change = services.store.changes.get(active.change.id) or active.change
        if ending:
            return Stop(ending)
    return None
