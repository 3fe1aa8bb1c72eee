"""A verification's last phase: the proof and its receipt, whatever the verdict."""

from dataclasses import replace

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.outcomes import Verified
from pipeline.phases.publish import sign_receipt
from pipeline.proof.prove import prove


def prove_only(active: ActiveRun) -> Verified:
    tree, asked = active.tree(), active.run.request.verifies
    assert asked
    if active.run.proof is None:
        proof = prove(active.environment(), tree, quick=asked.quick, progress=active.progress)
        active.run = replace(active.run, proof=proof.redacted(active.redacted))
    return Verified(sign_receipt(active, tree))
