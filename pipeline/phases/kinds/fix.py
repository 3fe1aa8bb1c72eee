"""A person's request: a change's first patch, or one more commit."""

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds.kind import RunKind


class FixKind(RunKind):
    name = "fix"

    def needs_a_plan(self, active: ActiveRun) -> bool:
        return active.run.request.plan_first or active.policy.gates.plan == "always"
