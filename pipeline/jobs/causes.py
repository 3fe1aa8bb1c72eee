"""Which cause a run's failure is counted under."""

from pipeline.errors import FixboxError, TryLater, UsageError
from pipeline.git.command import GitFailed
from pipeline.git.patches import BadPatch
from pipeline.git.remote import BranchMoved, MissingRef, PushRefused
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.runs.status import Cause
from pipeline.sandbox.errors import GuestError, SandboxLost, Unavailable


def cause_of_error(error: FixboxError, run: Run) -> Cause:
    if isinstance(error, PushRefused | BranchMoved):
        return Cause.PUSH
    if isinstance(error, Unavailable | SandboxLost | GuestError):
        return Cause.SANDBOX
    if isinstance(error, UsageError):
        return Cause.SETTINGS
    if isinstance(error, TryLater):
        return Cause.OUTAGE
    if isinstance(error, GitFailed | MissingRef) or run.commits is None:
        return Cause.REPOSITORY
    if isinstance(error, BadPatch):
        return Cause.OTHER
    # A plan is written while preparing, so there too the fixer may be what failed.
    if run.state is not State.PROVING and run.work.fixer == "model":
        return Cause.MODEL
    return Cause.OTHER if run.state is State.FIXING else Cause.SETUP
