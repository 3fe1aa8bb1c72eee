"""Why a run ended with nothing published, as one of a few causes that can be counted."""

import re

from pipeline.runs.evidence import FlagName, Verdict
from pipeline.runs.run import Run
from pipeline.runs.status import Cause, Failed, NoChange

# A fixer reports a limit only in words, which always name the setting to raise.
_LIMIT = re.compile(r"raise `?(budgets|caps)\.")


def cause_of(run: Run) -> Cause | None:
    """None for a run that is under way, was published, or was stopped by a person."""
    status = run.status
    if isinstance(status, NoChange):
        return _why_no_change(run, status)
    if not isinstance(status, Failed):
        return None
    if run.commit and not run.published_at:
        return Cause.PULL_REQUEST if run.commit.pushed else Cause.PUSH
    if _LIMIT.search(status.reason):
        return Cause.LIMIT
    return status.cause or (Cause.SETTINGS if status.misconfigured else Cause.OTHER)


def _why_no_change(run: Run, status: NoChange) -> Cause:
    if status.question:
        return Cause.QUESTION
    if status.offered:
        return Cause.OFFERED
    if FlagName.SECRET in run.flag_names:
        return Cause.SECRET
    if _LIMIT.search(status.reason):
        return Cause.LIMIT
    if run.proof and run.proof.verdict is Verdict.FAILING:
        return Cause.TESTS
    return Cause.NO_FIX if run.work.fixer else Cause.NOTHING_TO_DO
