"""What differs between kinds of run. The defaults add one commit, made by a fixer, to the change's branch."""

from dataclasses import replace

from pipeline.git.mirror import BadPatch
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.outcomes import Move, PhaseOutcome
from pipeline.phases.plan import make_plan
from pipeline.phases.screen import screen
from pipeline.proof.baseline import baseline
from pipeline.runs.run import Run
from pipeline.runs.states import State


class RunKind:
    name: str
    remakes_the_change = False
    """It stands on the target, and its patch is the whole change again: no news for a fixer or a reviewer."""
    answers_a_review = False
    """Whoever asked is asked to review the result."""
    pushes = True
    """If not, it has no branch: it finds its own commits, and ends with their proof or an answer."""
    only_answers = False
    active: type[ActiveRun] = ActiveRun

    def prepare(self, active: ActiveRun) -> PhaseOutcome:
        """Called once the run's commits are known."""
        if (carried := _carried_tree(active)) and (active.run.proof or active.run.patch):
            return screen(active, carried)  # finished work, whose base moved before it could be pushed
        if outcome := self.without_a_fixer(active):
            return outcome
        baseline(active.environment(), progress=active.progress)
        return make_plan(active) if self.needs_a_plan(active) else Move(State.FIXING)

    def without_a_fixer(self, active: ActiveRun) -> PhaseOutcome | None:
        """The outcome, if it can be reached with no fixer."""
        return None

    def needs_a_plan(self, active: ActiveRun) -> bool:
        return active.run.request.plan_first

    def what_was_asked(self, run: Run) -> str:
        """As a later run's fixer is told it."""
        return "\n\n".join(filter(None, [run.request.instructions, *(e.text for e in run.request.additions)]))

    def subject(self, active: ActiveRun) -> str:
        return active.run.work.subject

    def own_title(self, active: ActiveRun) -> str:
        """Set for a commit whose title follows no repository's style."""
        return ""

    def commit_body(self, active: ActiveRun) -> str:
        return active.run.work.summary

    def requesters(self, active: ActiveRun) -> list[str]:
        """Whom the commit credits."""
        request = active.run.request
        asked = [] if request.automatic else [request.by]
        return list(dict.fromkeys([*asked, *(each.by for each in request.additions)]))

    def parents(self, active: ActiveRun) -> list[str]:
        return [active.base]

    def heads_that_stay_approved(self, active: ActiveRun, digest: str) -> tuple[str, ...]:
        return ()


def _carried_tree(active: ActiveRun) -> str | None:
    """The patch that this run was handed, if it still applies."""
    if not active.attachment("patch"):
        return None
    try:
        return active.tree()
    except BadPatch:
        active.progress("The earlier patch no longer applies, so the work starts afresh.")
        with active.edit() as edit:
            for name in ("patch", "setup_patch", "weak_patch", "checkpoint"):
                edit.detach(active.run, name)
            work = replace(active.run.work, rejected=None, attempt=0, awaits_install=False)
            active.run = edit.save(replace(active.run, work=work, patch=None, proof=None))
        return None
