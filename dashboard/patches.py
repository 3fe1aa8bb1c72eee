"""The diff that a run's page shows: its own patch, the whole change, or what differs from another run's."""

import hashlib
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from dashboard.visit import Problem, Visit
from pipeline.errors import FixboxError
from pipeline.git.mirror import Mirror
from pipeline.proof.flags import patch_flags
from pipeline.runs.change import Change
from pipeline.runs.evidence import Flag, FlagName, Hunk
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.wiring import stacks

OWN = "base"
"""As `against` in an address: the run's own patch, where the whole change would be shown."""
FETCH_SECONDS = 25
_DRAFTING = (State.QUEUED, State.PREPARING, State.AWAITING_PLAN, State.FIXING)
_FROM_PROOFS = (FlagName.TESTS_WEAKENED, FlagName.TEST_AWARE)


@dataclass(frozen=True)
class ShownPatch:
    scope: Literal["own", "whole", "between"]
    content: bytes
    old: str | None
    """The commit or tree on its left."""
    flags: tuple[Flag, ...] = ()
    hunks: tuple[Hunk, ...] = ()
    against: Run | None = None
    trouble: str | None = None
    """Why the diff that was wanted is not this one."""

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


class Trees:
    """A change's code, from this server's mirror. What a worker elsewhere made is fetched or made again."""

    def __init__(self, visit: Visit, change: Change) -> None:
        self._visit = visit
        self.forge = visit.services.forge_of(change)
        self._deadline = time.monotonic() + FETCH_SECONDS

    @property
    def mirror(self) -> Mirror:
        return self.forge.mirror

    def have(self, rev: str) -> str:
        if not self.mirror.has(rev):
            self.mirror.fetch(self.forge.remote(), rev, check=self._check)
        return rev

    def of(self, run: Run) -> str:
        """The code with the run's patch."""
        if (commit := run.tested_commit) and (run.published_at or run.request.verifies):
            return self.have(commit)
        if run.commits is None:
            raise FixboxError("The run has no record of the commit that it started from.")
        return self.mirror.apply(self.have(run.commits.base), own_patch(self._visit, run) or b"")

    def _check(self) -> None:
        if time.monotonic() > self._deadline:
            raise FixboxError(f"Fetching the repository took over {FETCH_SECONDS} seconds; try again.")


def has_patch(run: Run) -> bool:
    # Nothing has screened a fixer's draft for secrets.
    return run.patch is not None and run.state not in _DRAFTING and FlagName.SECRET not in run.flag_names


def own_patch(visit: Visit, run: Run) -> bytes | None:
    return visit.services.store.runs.attachment(run.id, "patch") if has_patch(run) else None


def approval_covers_more(run: Run, change: Change) -> bool:
    return run.state is State.IN_REVIEW and run.digest != change.digest


def shown_patch(visit: Visit, run: Run, change: Change, against: str) -> ShownPatch:
    hunks = run.proof.hunks if run.proof else ()
    own = ShownPatch(
        "own", own_patch(visit, run) or b"", run.commits.base if run.commits else None, run.flags, hunks
    )
    if against == OWN or not has_patch(run) or not (against or approval_covers_more(run, change)):
        return own
    runs = visit.services.store.runs.of_change(change.id)
    other = next((each for each in runs if each.id == against and has_patch(each)), None)
    if against and other is None:
        raise Problem(400, "bad_address", "against", run=run.id)
    try:
        trees = Trees(visit, change)
        return _between(trees, other, run) if other else replace(_whole(visit, trees, run, runs), hunks=hunks)
    except FixboxError as error:
        return replace(own, trouble=str(error))


def _whole(visit: Visit, trees: Trees, run: Run, runs: list[Run]) -> ShownPatch:
    """Screened afresh, since the branch may hold a person's commits too."""
    head, mirror = trees.of(run), trees.mirror
    if run.commits is None:
        raise FixboxError("The run has no record of the commit that it started from.")
    start, policy = trees.have(run.commits.fork_point), trees.forge.policy_at(trees.have(run.commits.policy))
    secrets = visit.services.settings.secrets()
    flags = patch_flags(mirror, start, head, policy.policy, stacks(), own_secrets=secrets)
    if any(flag.name is FlagName.SECRET for flag in flags):
        raise FixboxError("Another commit on the branch holds a credential, so it is not shown here.")
    flags += run.proof.flags if run.proof else ()
    # Only a proof can raise the rest, so each earlier commit's stand. A rebase proves the whole again.
    for earlier in runs:
        found = [flag for flag in earlier.flags if flag.name in _FROM_PROOFS and flag not in flags]
        commit = earlier.head
        if found and commit and mirror.has(commit) and mirror.is_ancestor(commit, head):
            moved = mirror.changed_entries(commit, head)
            flags += [
                flag.model_copy(update={"line": None}) if flag.path in moved else flag for flag in found
            ]
    return ShownPatch("whole", mirror.diff(start, head), start, tuple(flags))


def _between(trees: Trees, other: Run, run: Run) -> ShownPatch:
    """Only in the files that either touches, so that the target's own commits stay out."""
    mirror, (old, new) = trees.mirror, map(trees.of, (other, run))
    touched = {
        path
        for each, tree in ((other, old), (run, new))
        if each.commits
        for path in mirror.changed_entries(trees.have(each.commits.fork_point), tree)
    }
    return ShownPatch("between", mirror.diff(old, mirror.mix(old, new, touched)), old, against=other)
