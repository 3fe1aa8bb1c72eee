"""What a finished verification amounts to. The exit status and the check's conclusion both say this."""

from typing import Literal

from pipeline.runs.evidence import Strength, Verdict
from pipeline.runs.run import Run

Standing = Literal["passed", "failed", "needs_a_look"]


def standing(run: Run, *, require_proven: bool = False) -> Standing:
    """A flag that a person has accepted needs no second look."""
    assert run.proof
    if run.proof.verdict is Verdict.FAILING or (require_proven and run.proof.strength is not Strength.STRONG):
        return "failed"
    if run.proof.verdict is Verdict.UNTESTED or set(run.flag_names) - set(run.accepted):
        return "needs_a_look"
    return "passed"
