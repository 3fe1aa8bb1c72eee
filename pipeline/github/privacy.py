"""What a public repository may be told of a run that began with a ticket."""

from pipeline.runs.run import Run
from pipeline.runs.states import State

_ON_THE_TICKET = "This repository is public, so the fixer's words are on the ticket; read them there."


def without_fixers_words(run: Run) -> Run:
    """A fixer has read the ticket, so whatever it writes may quote it."""
    return run.model_copy(
        update={
            "summary": "",
            "proof": run.proof if run.head else None,  # it names and quotes tests that are not public yet
            "plan": run.plan and _ON_THE_TICKET,
            "question": run.question and _ON_THE_TICKET,
            "reason": _ON_THE_TICKET if run.state is State.NO_CHANGE else run.reason,
        }
    )
