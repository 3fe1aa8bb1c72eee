"""Handing the work to a fixer, in a sandbox with no network."""

from dataclasses import replace

from pipeline.environment.opening import opening
from pipeline.git.names import spelled
from pipeline.phases.account import FixersAccount, read_account
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.answer import answered
from pipeline.phases.assignment import engage_fixer, fixers_words, unfinished
from pipeline.phases.installing import wait_for_install
from pipeline.phases.journal import RunJournal
from pipeline.phases.outcomes import PhaseOutcome
from pipeline.phases.relock import without_lock_edits
from pipeline.phases.screen import back_to_the_weak_patch, keep_patch, screen, try_again
from pipeline.proof.tidy import tidy
from pipeline.runs.evidence import Proof, Verdict
from pipeline.runs.left_out import LeftOut, Reason

MOST_LEFT_OUT = 200


def fix(active: ActiveRun) -> PhaseOutcome:
    fixer, assignment = engage_fixer(active)
    with opening(active.environment()) as workspace:
        if active.attachment("patch"):
            workspace.show(active.tree())
        attempt = fixer.fix(assignment, workspace, RunJournal(active, workspace))
        left_out = workspace.left_out()  # before tidying resets the workspace
        # A red build in which no test fails is the linter's.
        repair = bool(active.run.brief.reproduced) and not active.run.brief.must_fix
        lint = tidy(workspace, progress=active.progress, repair=repair) if attempt.ending == "done" else None
        tree = active.mirror.apply(active.base, workspace.patch())
    tree, lock_edits = without_lock_edits(active, tree)
    _keep_left_out(active, tree, [*lock_edits, *left_out])
    if attempt.ending == "install":
        return wait_for_install(active, tree, fixers_words(active, attempt))
    if attempt.ending != "done":
        return back_to_the_weak_patch(active) or keep_patch(active, tree) or unfinished(active, attempt)
    _keep_account(active, read_account(fixers_words(active, attempt)))
    if active.run.request.may_be_a_question and tree == active.mirror.tree(active.base):
        return answered(active)
    complaint = _unresolved_conflict(active, tree) or (lint and "The patch fails the repository's `lint`.")
    if not complaint:
        return screen(active, tree)
    failed = Proof(verdict=Verdict.FAILING, reason=complaint, failures={"lint": lint} if lint else {})
    return keep_patch(active, tree) or try_again(active, failed)


def _keep_account(active: ActiveRun, said: FixersAccount) -> None:
    work = active.run.work
    work = replace(work, summary=said.summary, subject=said.subject, replies=work.replies | said.replies)
    active.save(replace(active.run, work=work))


def _keep_left_out(active: ActiveRun, tree: str, found: list[LeftOut]) -> None:
    """What an earlier attempt lost stays on the list, unless the patch now has it."""
    earlier = [each for each in active.run.work.left_out if each.reason is not Reason.UNFILTERED]
    in_patch = active.mirror.changed_entries(active.base, tree) if earlier else {}
    earlier = [each for each in earlier if each.path not in in_patch]
    now = [replace(each, path=active.redacted(each.path)) for each in found[:MOST_LEFT_OUT]]
    left_out = tuple(dict.fromkeys([*now, *earlier]))[:MOST_LEFT_OUT]
    active.run = replace(active.run, work=replace(active.run.work, left_out=left_out))


def _unresolved_conflict(active: ActiveRun, tree: str) -> str | None:
    conflicts = active.run.brief.conflicts
    for path in active.mirror.changed_entries(active.base, tree) if conflicts else ():
        if spelled(path) in conflicts and b"\n<<<<<<< " in b"\n" + (active.mirror.read(tree, path) or b""):
            return f"{spelled(path)} still has conflict markers."
    return None
