"""What a fixer may ask of the pipeline while it works. Nothing that it learns here counts as its proof."""

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.screen import flags_of
from pipeline.proof.prove import prove
from pipeline.runs.evidence import Proof


class RunChecks:
    def __init__(self, active: ActiveRun) -> None:
        self._active = active

    def try_proof(self, patch: bytes) -> Proof:
        active = self._active
        tree, must_fix = active.mirror.apply(active.base, patch), active.run.brief.must_fix
        proof = prove(active.environment(), tree, must_fix=must_fix, quick=True, progress=active.progress)
        flags = (*flags_of(active, tree), *proof.flags)
        return proof.model_copy(update={"flags": flags}).redacted(active.redacted)

    def why_not_install(self, patch: bytes) -> str | None:
        active = self._active
        if active.change.from_fork:
            return "Nothing can be installed for a fork's pull request; do without."
        tree = active.mirror.apply(active.base, patch)
        changed = set(active.dependency_changes(active.base, tree))
        if changed.isdisjoint(active.dependency_changes(active.setup_source(), tree)):
            return "No manifest asks for anything that is not installed; add the dependency to one first."
        return None
