"""Asking the fixer for a plan, which then waits for a person."""

from dataclasses import replace

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.assignment import engage_fixer, fixers_words, unfinished
from pipeline.phases.journal import RunJournal
from pipeline.phases.outcomes import Hold, Stop
from pipeline.runs.states import State
from pipeline.untrusted.incoming import clean_markdown


def make_plan(active: ActiveRun) -> Hold | Stop:
    fixer, assignment = engage_fixer(active)
    active.progress("Planning, in a sandbox whose changes are dropped")
    with active.environment().open() as workspace:
        attempt = fixer.plan(assignment, workspace, RunJournal(active, None))
    if attempt.ending != "done":
        return unfinished(active, attempt)
    with active.edit() as edit:
        edit.detach(active.run, "checkpoint")
    # Cleaned, so that the fixer is later handed only what the approver could see.
    active.run = replace(active.run, plan=clean_markdown(fixers_words(active, attempt)).text)
    return Hold(State.AWAITING_PLAN, "The plan waits for a person's approval.")
