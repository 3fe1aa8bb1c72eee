"""A person's request: a change's first patch, or one more commit."""

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds.kind import RunKind
from pipeline.untrusted.outgoing import clip


class FixKind(RunKind):
    name = "fix"
    commit_title = "Follow up"

    def needs_a_plan(self, active: ActiveRun) -> bool:
        return active.run.request.plan_first or active.policy.gates.plan == "always"

    def commit_words(self, active: ActiveRun, summary: str) -> tuple[str | None, str]:
        title, body = super().commit_words(active, summary)
        request = active.run.request
        if title is None or (active.change.confidential and not request.on_pull):
            return title, body
        lines = request.instructions.split("\n")
        asked = next((line for line in lines if line.strip() and not line.startswith((">", "```"))), "")
        return clip(asked, 70) or title, body
