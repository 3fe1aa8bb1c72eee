"""Asking the fixer a question, in a sandbox whose changes are dropped."""

from dataclasses import replace

from pipeline.phases.account import places_in, read_account
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.assignment import engage_fixer, fixers_words, unfinished
from pipeline.phases.journal import RunJournal
from pipeline.phases.outcomes import Stop
from pipeline.runs.status import Answered


def answer(active: ActiveRun) -> Stop:
    fixer, assignment = engage_fixer(active, with_baseline=False)
    with active.environment().open() as workspace:
        attempt = fixer.answer(assignment, workspace, RunJournal(active, None))
    if attempt.ending == "gave_up":
        return unfinished(active, attempt)
    account = read_account(fixers_words(active, attempt))
    text = "\n\n".join([account.summary, *account.replies.values()]).strip()
    active.run = replace(active.run, work=replace(active.run.work, summary=text))
    return answered(active)


def answered(active: ActiveRun) -> Stop:
    return Stop(Answered(places=places_in(active.run.work.summary, active.mirror, active.base)))
