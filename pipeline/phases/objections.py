"""Whether a request still stands. Asked before work starts, and again before anything is pushed."""

from dataclasses import replace

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.outcomes import Stop
from pipeline.phases.steering import add_instruction
from pipeline.ports import Amended
from pipeline.runs.identifiers import text_digest
from pipeline.untrusted.context import marked


def objection(active: ActiveRun) -> Stop | None:
    services = active.services
    for source in services.sources_of(active.change).values():
        found = source.objection(active.run, active.change, active.forge)
        # The source may have learnt something, such as that the repository is now public.
        active.change = services.store.changes.get(active.change.id) or active.change
        if isinstance(found, Amended):
            _amend(active, found)
        elif found:
            return Stop(found)
    return None


def _amend(active: ActiveRun, edited: Amended) -> None:
    """A new body is an instruction like any other. A new title alone changes no work."""
    request = active.run.request
    body_hash = text_digest(edited.body.text)
    known = body_hash == request.body_hash
    dropped = tuple(dict.fromkeys((*request.dropped, *edited.body.dropped)))
    active.run = replace(
        active.run,
        request=replace(request, report_hash=edited.report_hash, body_hash=body_hash, dropped=dropped),
    )
    with active.edit() as edit:
        edit.note(active.run, "audit", f"{edited.by} edited the report, and the work goes on.")
        news = "" if known else f"The report now reads:\n\n{marked(edited.body)}"
        add_instruction(active, edit, edited.by, news)
