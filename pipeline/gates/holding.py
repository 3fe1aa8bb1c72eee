"""The publish gate: which patches wait for a person, and why."""

from pipeline.config.policy import Gates
from pipeline.runs.evidence import Verdict
from pipeline.runs.run import Run

UNTESTED = "untested"
BY_POLICY = "policy"
UNHEARD = "unheard"


def publish_holds(run: Run, gates: Gates) -> tuple[str, ...]:
    """Why this patch must wait, less what a person has already accepted for these very bytes."""
    holds = run.flag_names
    if run.proof and run.proof.verdict is Verdict.UNTESTED:
        holds.append(UNTESTED)
    # Any approval is the one that this policy asks for, unless a lock file has joined the patch since.
    if gates.publish == "always" and (not run.accepted or any(lock.approved for lock in run.work.locks)):
        holds.append(BY_POLICY)
    if run.request.additions and run.work.fixer == "search":
        holds.append(UNHEARD)
    return tuple(hold for hold in holds if hold not in run.accepted)


def why_held(run: Run, holds: tuple[str, ...]) -> str:
    reasons = [flag.detail for flag in run.flags if flag.name in holds]
    if UNTESTED in holds and run.proof:
        reasons.append(run.proof.reason)
    if BY_POLICY in holds:
        reasons.append("This repository's policy holds every patch for a person.")
    if UNHEARD in holds:
        reasons.append("An instruction came during the run, and only a model can follow one.")
    more = f" And {len(reasons) - 3} more." if len(reasons) > 3 else ""
    return " ".join(reasons[:3]) + more
