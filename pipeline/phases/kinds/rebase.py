"""Moving a change onto its target's newest commit. A conflict goes to the fixer."""

from dataclasses import replace

from pipeline.git.names import spelled
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds.kind import RunKind
from pipeline.phases.outcomes import Move, PhaseOutcome, no_change
from pipeline.phases.screen import screen
from pipeline.runs.evidence import FlagName
from pipeline.runs.run import Run, ScreenedPatch
from pipeline.runs.states import State
from templates import render


class RebaseKind(RunKind):
    name = "rebase"
    remakes_the_change = True

    def prepare(self, active: ActiveRun) -> PhaseOutcome:
        mirror, target, head = active.mirror, active.change.target, active.commits.branch_head
        if head is None:
            return no_change("Nothing has been published yet, so there is nothing to rebase.")
        since = active.commits.replayed_from
        if not since and mirror.is_ancestor(active.base, head):
            return no_change(f"The branch is already up to date with {target}.")
        merged = mirror.merge(active.base, head, since=since)
        if merged.tree == mirror.tree(active.base) and not merged.conflicts:
            return no_change(f"{target} already holds all of this change.")
        if merged.conflicts or active.run.request.revises:
            return _hand_to_the_fixer(active, merged.tree, tuple(map(spelled, merged.conflicts)))
        self._keep_what_was_accepted(active, head, merged.tree)
        return screen(active, merged.tree)

    def _keep_what_was_accepted(self, active: ActiveRun, head: str, tree: str) -> None:
        """What people accepted for these very lines, they need not accept again."""
        mirror, change = active.mirror, active.change
        digest = mirror.digest(active.base, tree)
        same = (head, digest) == (change.head, change.digest)
        published = [run for run in active.other_runs() if run.published_at] if same else []
        accepted = tuple({hold for run in published for hold in run.accepted})
        approvals = tuple(dict.fromkeys(each for run in published for each in run.approvals))
        # Follow-ups may have added code since, so setup gets the approved dependencies and nothing else.
        approved = mirror.mix(active.base, tree, active.dependency_changes(active.base, tree))
        work = replace(active.run.work, summary=self._story_so_far(active))
        with active.edit() as edit:
            if FlagName.DEPENDENCIES_CHANGED in accepted:
                edit.attach(active.run, "setup_patch", mirror.diff(active.base, approved))
            patch = ScreenedPatch(digest=digest, accepted=accepted)
            active.run = edit.save(replace(active.run, patch=patch, approvals=approvals, work=work))

    def _commits_so_far(self, active: ActiveRun) -> list[Run]:
        return [run for run in active.other_runs() if run.published_at and run.request.kind != self.name]

    def _story_so_far(self, active: ActiveRun) -> str:
        return "\n\n".join(dict.fromkeys(run.work.summary for run in self._commits_so_far(active)))

    def subject(self, active: ActiveRun) -> str:
        return next((run.work.subject for run in self._commits_so_far(active)), "")

    def own_title(self, active: ActiveRun) -> str:
        return f"Merge {active.change.target}" if active.change.shared else ""

    def commit_body(self, active: ActiveRun) -> str:
        summary, by_fixer = active.run.work.summary, active.run.work.fixer is not None
        if active.change.shared:
            return summary if by_fixer else ""
        # The commits that told the story are being replaced.
        return f"{self._story_so_far(active)}\n\n{summary}" if by_fixer else summary

    def requesters(self, active: ActiveRun) -> list[str]:
        runs = [] if active.change.shared else self._commits_so_far(active)
        return list(dict.fromkeys(run.request.by for run in runs if not run.request.automatic))

    def parents(self, active: ActiveRun) -> list[str]:
        head = active.commits.branch_head
        # A merge, since a person's commits are never rewritten.
        return [head, active.base] if head and active.change.shared else [active.base]

    def heads_that_stay_approved(self, active: ActiveRun, digest: str) -> tuple[str, ...]:
        """Those with the same changed lines, if no fixer had a hand in the rebase."""
        change, mirror, head = active.change, active.mirror, active.commits.branch_head
        if active.run.work.fixer or not head:
            return ()
        old_base = active.commits.replayed_from or mirror.merge_base(head, active.base)
        if old_base is None or mirror.digest(old_base, head) != digest:
            return ()
        return (*(change.same_heads if head == change.head else ()), head)


def _hand_to_the_fixer(active: ActiveRun, merged: str, conflicts: tuple[str, ...]) -> Move:
    brief = replace(active.run.brief, conflicts=conflicts)
    if (patch := _revised_patch(active)) is None:
        patch = active.mirror.diff(active.base, merged)
        if conflicts:
            target = active.change.target
            active.progress(f"{len(conflicts)} file(s) conflict with {target}")
            told = render("requests/conflict.md", target=target, paths=conflicts)
            brief = replace(brief, text=f"{brief.text}\n\n{told}")
    with active.edit() as edit:
        edit.attach(active.run, "patch", patch)
        edit.detach(active.run, "checkpoint")  # a conversation about an earlier merge would mislead
    active.run = replace(active.run, brief=brief, patch=None, proof=None)
    return Move(State.FIXING)


def _revised_patch(active: ActiveRun) -> bytes | None:
    """The held patch that a person asked to change, unless the target or the branch has moved since."""
    for run in active.other_runs():
        stood_on = run.commits and (run.commits.base, run.commits.branch_head)
        if run.id == active.run.request.revises and stood_on == (active.base, active.commits.branch_head):
            return active.services.store.runs.attachment(run.id, "patch")
    return None
