"""Proving commits that someone else wrote. No fixer runs, and nothing is changed or pushed."""

import posixpath
from dataclasses import replace
from functools import cached_property

from pipeline.errors import FixboxError
from pipeline.gates.holding import why_held
from pipeline.git.patches import MAX_PATCH_BYTES
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds.kind import RunKind
from pipeline.phases.outcomes import Hold, Move, PhaseOutcome
from pipeline.phases.screen import keep_patch
from pipeline.proof.baseline import baseline
from pipeline.runs.evidence import FlagName, Proof, Verdict
from pipeline.runs.identifiers import now
from pipeline.runs.request import Comparison
from pipeline.runs.reviews import Approval, Gate
from pipeline.runs.run import Commits
from pipeline.runs.states import State

_DEPENDENCIES = (FlagName.DEPENDENCIES_CHANGED.value,)


class ActiveVerification(ActiveRun):
    """The head's author is untrusted, so their code runs only in the sandbox of the proof."""

    @property
    def comparison(self) -> Comparison:
        assert self.run.request.verifies
        return self.run.request.verifies

    def tree(self) -> str:
        return self._head_tree

    @cached_property
    def _head_tree(self) -> str:
        return self.mirror.tree(self.comparison.head)

    def setup_source(self) -> str:
        if FlagName.DEPENDENCIES_CHANGED not in self.run.accepted:
            return self._trusted_base
        mirror, tree = self.mirror, self.tree()
        manifests = self.dependency_changes(self.base, tree)
        # A new package cannot be installed from its manifest alone.
        folders = {f"{folder}/" for path in manifests if (folder := posixpath.dirname(path))}
        old = mirror.files(self.base)
        new = tuple(folder for folder in folders if not any(path.startswith(folder) for path in old))
        packages = [path for path in mirror.changed_entries(self.base, tree) if path.startswith(new)]
        return mirror.mix(self._trusted_base, tree, [*manifests, *packages])

    @cached_property
    def _trusted_base(self) -> str:
        """An author chooses the merge base, which can be a draft commit of theirs that a merge brought in."""
        tip = self.commits.policy
        return self.base if self.base == tip or self.mirror.is_on_first_parents(self.base, tip) else tip

    def layer_origin(self, source: str) -> str:
        on_default = self.comparison.target == self.forge.default_branch()
        # Any other layer serves only a run that is set up from these very bytes.
        return "default" if on_default and source == self._trusted_base else source


class VerifyKind(RunKind):
    name = "verify"
    pushes = False
    active = ActiveVerification

    def prepare(self, active: ActiveRun) -> PhaseOutcome:
        assert isinstance(active, ActiveVerification)
        _find_commits(active)
        _refuse_what_is_too_large(active)
        keep_patch(active, active.tree())  # a secret stops nothing here: it is flagged, and kept redacted
        run = active.run
        if run.patch is None:
            return _untested(active, f"The commits leave {active.comparison.target} as it was.")
        if FlagName.DEPENDENCIES_CHANGED in run.flag_names:
            why = why_held(run, _DEPENDENCIES)
            if not active.change.attended:
                reason = f"{why} Nothing is installed or tested until someone with write access approves."
                return Hold(State.AWAITING_PUBLISH, reason, _DEPENDENCIES)
            if not active.comparison.dependencies_allowed:
                return _untested(
                    active, "Its dependencies changed. Read them, then run again with `--allow-dependencies`."
                )
            approval = Approval(gate=Gate.PUBLISH, by=run.request.by, digest=run.patch.digest, at=now())
            active.run = replace(run, patch=replace(run.patch, accepted=_DEPENDENCIES), approvals=(approval,))
        baseline(active.environment(), progress=active.progress)
        return Move(State.PROVING)


def _find_commits(active: ActiveVerification) -> None:
    asked, forge, mirror = active.comparison, active.forge, active.mirror
    active.progress(f"Fetching {active.change.repository.name}")
    tip = asked.tip or forge.fetch_branch(asked.target, active.check)
    for commit in dict.fromkeys(filter(None, (asked.tip, asked.head, asked.merge_base))):
        mirror.fetch(forge.remote(), commit, check=active.check)
    if (base := asked.merge_base or mirror.merge_base(asked.head, tip)) is None:
        raise FixboxError(f"{asked.head[:7]} shares no history with {asked.target}; change its target.")
    commits = Commits(base=base, policy=tip, fork_point=base, branch_head=asked.head)
    with active.edit() as edit:
        edit.save_change(replace(edit.change, target=asked.target))
        active.run = edit.save(replace(active.run, commits=commits))
    for note in active.resolved_policy.notes():
        active.progress(note)


def _refuse_what_is_too_large(active: ActiveVerification) -> None:
    """Before any of it is read into memory or stored. The operator's own commands have no such limit."""
    if active.change.attended:
        return
    files, changed = (
        active.mirror.entries(active.tree()),
        active.mirror.changed_entries(active.base, active.tree()),
    )
    if sum(files[path].size for path in changed if path in files) > MAX_PATCH_BYTES:
        raise FixboxError(
            f"Its changed files hold over {MAX_PATCH_BYTES >> 20} MB; leave generated files out of it."
        )


def _untested(active: ActiveRun, why: str) -> Move:
    active.run = replace(active.run, proof=Proof(verdict=Verdict.UNTESTED, reason=f"No test ran. {why}"))
    return Move(State.PROVING)
