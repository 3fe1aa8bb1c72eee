"""The pipeline's own word on a patch, from a fresh sandbox; then the publish gate."""

from pipeline.gates.holding import publish_holds, why_held
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.publish import publish
from pipeline.phases.screen import try_again
from pipeline.ports import GitHubPlace
from pipeline.proof.prove import prove
from pipeline.runs.evidence import Verdict
from pipeline.runs.states import State


def prove_and_publish(active: ActiveRun) -> None:
    tree = active.tree()
    if active.run.proof is None:
        proof = prove(active.environment(), tree, must_fix=active.run.must_fix, progress=active.progress)
        failures = {test: active.redacted(text) for test, text in proof.failures.items()}
        proof = proof.model_copy(update={"failures": failures})
        if proof.verdict is Verdict.FAILING:
            try_again(active, proof)
            return
        active.save(proof=proof)
    if reason := _cannot_be_pushed(active, tree):
        active.move(State.NO_CHANGE, reason, offered=True)
    elif holds := publish_holds(active.run, active.policy.gates):
        active.hold(State.AWAITING_PUBLISH, why_held(active.run, holds), holds=holds)
    else:
        active.begin("publish")
        publish(active, tree)


def _cannot_be_pushed(active: ActiveRun, tree: str) -> str | None:
    change, place = active.change, active.place
    if change.from_fork:
        return "Fixbox cannot push to a fork, so the patch is offered for its author to apply."
    by_app = isinstance(place, GitHubPlace) and place.github.is_app and change.options.open_pull
    if not by_app or active.run.request.kind == "rebase":
        return None
    if any(
        path.startswith(".github/workflows/") for path in active.mirror.changed_entries(active.base, tree)
    ):
        return (
            "The App may not change workflows, so the patch is offered for a person to apply; "
            f"`fixbox show {active.run.id} --patch` prints it."
        )
    return None
