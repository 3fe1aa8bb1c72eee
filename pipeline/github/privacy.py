"""What a public repository may be told of a run that began with a ticket."""

from dataclasses import replace

from pipeline.runs.run import Run
from pipeline.runs.status import Answered, NoChange

_ON_THE_TICKET = "This repository is public, so the fixer's words are on the ticket; read them there."


def without_fixers_words(run: Run) -> Run:
    """A fixer has read the ticket, so whatever it writes may quote it."""
    status = run.status
    if isinstance(status, NoChange):
        status = replace(status, reason=_ON_THE_TICKET, question=status.question and _ON_THE_TICKET)
    if isinstance(status, Answered):
        status = Answered(reason=_ON_THE_TICKET)
    return replace(
        run,
        status=status,
        request=replace(run.request, dropped=tuple(replace(each, about="") for each in run.request.dropped)),
        work=replace(
            run.work,
            summary="",
            subject="",
            replies={},
            left_out=(),
            locks=run.work.locks if run.head else (),
        ),
        proof=run.proof if run.head else None,  # it names and quotes tests that are not public yet
        plan=run.plan and _ON_THE_TICKET,
    )
