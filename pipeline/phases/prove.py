"""The pipeline's own word on a patch, from a fresh sandbox; then the publish gate."""

from dataclasses import replace

from pipeline.gates.holding import publish_holds, why_held
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.installing import go_on_installed, less_approved_dependencies
from pipeline.phases.kinds import kind_of
from pipeline.phases.objections import objection
from pipeline.phases.outcomes import Hold, PhaseOutcome, Stop
from pipeline.phases.publish import already_pushed, publish
from pipeline.phases.relock import update_locks
from pipeline.phases.screen import ask_for_a_stronger_proof, try_again
from pipeline.phases.steering import steer
from pipeline.phases.target import if_rewritten
from pipeline.proof.prove import prove
from pipeline.runs.evidence import Verdict
from pipeline.runs.states import State
from pipeline.runs.status import NoChange


def prove_and_publish(active: ActiveRun) -> PhaseOutcome:
    if outcome := update_locks(active):
        return outcome
    if active.run.work.awaits_install:
        return go_on_installed(active)
    tree = active.tree()
    if active.run.proof is None:
        must_fix = active.run.brief.must_fix
        proof = prove(active.environment(), tree, must_fix=must_fix, progress=active.progress)
        proof = proof.redacted(active.redacted)
        if proof.verdict is Verdict.FAILING:
            return try_again(active, proof)
        if outcome := ask_for_a_stronger_proof(active, proof):
            return outcome
        active.save(replace(active.run, proof=proof))
    pushed = already_pushed(active)
    if not pushed and (outcome := _why_not_yet(active, tree)):
        return outcome
    active.begin("publish")
    return publish(active, tree, pushed=pushed)


def _why_not_yet(active: ActiveRun, tree: str) -> PhaseOutcome | None:
    if outcome := objection(active) or steer(active) or if_rewritten(active):
        return outcome
    if reason := _why_cannot_push(active, tree):
        return Stop(NoChange(reason=reason, offered=True))
    holds = less_approved_dependencies(active, tree, publish_holds(active.run, active.policy.gates))
    return Hold(State.AWAITING_PUBLISH, why_held(active.run, holds), holds) if holds else None


def _why_cannot_push(active: ActiveRun, tree: str) -> str | None:
    if active.change.from_fork:
        return "Fixbox cannot push to a fork, so the patch is offered for its author to apply."
    if kind_of(active.run).remakes_the_change:  # these lines are on the branch already
        return None
    if cause := active.forge.why_cannot_push(active.mirror.changed_entries(active.base, tree)):
        return (
            f"{cause}, so the patch is offered for a person to apply; "
            f"`fixbox show {active.run.id} --patch` prints it."
        )
    return None
