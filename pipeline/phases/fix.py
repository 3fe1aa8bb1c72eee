"""Handing the work to a fixer, in a sandbox with no network."""

from pipeline.fixers.contract import Assignment, Attempt, Fixer
from pipeline.fixers.model.endpoint import find_endpoint
from pipeline.gates.holding import text_digest
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.journal import RunJournal
from pipeline.phases.screen import keep_patch, screen, try_again
from pipeline.proof.baseline import baseline
from pipeline.proof.tidy import tidy
from pipeline.runs.evidence import Proof, Verdict
from pipeline.runs.states import State
from pipeline.untrusted.incoming import clean_markdown
from pipeline.untrusted.outgoing import clip

INSTRUCTIONS_LIMIT = 30_000
SUMMARY_LIMIT = 12_000


def make_plan(active: ActiveRun) -> None:
    fixer, assignment = _engage(active)
    active.progress("Planning, in a sandbox whose changes are dropped")
    with active.environment().open() as workspace:
        attempt = fixer.plan(assignment, workspace, RunJournal(active, None))
    if attempt.ending != "done":
        _stop(active, attempt)
        return
    with active.edit() as edit:
        edit.detach(active.run, "checkpoint")
    # Cleaned, so that the fixer is later handed only what the approver could see.
    plan = clean_markdown(_words(active, attempt)).text
    active.hold(
        State.AWAITING_PLAN, "The plan waits for a person's approval.", plan=plan, digest=text_digest(plan)
    )


def fix(active: ActiveRun) -> None:
    fixer, assignment = _engage(active)
    with active.environment().open() as workspace:
        if active.attachment("patch"):
            workspace.show(active.tree())
        attempt = fixer.fix(assignment, workspace, RunJournal(active, workspace))
        repair = active.run.request.kind == "repair" and not active.run.must_fix
        lint = tidy(workspace, progress=active.progress, repair=repair) if attempt.ending == "done" else None
        tree = active.mirror.apply(active.base, workspace.patch())
    if attempt.ending != "done":
        if keep_patch(active, tree):
            _stop(active, attempt)
        return
    active.save(summary=_words(active, attempt))
    complaint = _unresolved_conflict(active, tree) or (lint and "The patch fails the repository's `lint`.")
    if not complaint:
        screen(active, tree)
    elif keep_patch(active, tree):
        failures = {"lint": lint} if lint else {}
        try_again(active, Proof(verdict=Verdict.FAILING, reason=complaint, failures=failures))


def _engage(active: ActiveRun) -> tuple[Fixer, Assignment]:
    fixer, run = active.workshop.fixer(), active.run
    active.save(fixer=fixer.name, model=_model_name(active), attempt=max(run.attempt, 1))
    assert run.policy_commit
    agents = active.mirror.read(run.policy_commit, "AGENTS.md", follow_links=True)
    instructions = agents and clean_markdown(agents[:INSTRUCTIONS_LIMIT].decode(errors="replace")).text
    return fixer, Assignment(
        request=run.briefing,
        baseline=baseline(active.environment(), progress=lambda _: None),
        budgets=active.policy.budgets,
        instructions=instructions or None,
        plan=run.plan,
        must_fix=run.must_fix,
        attempt=active.run.attempt,
        rejected=run.rejected,
    )


def _model_name(active: ActiveRun) -> str | None:
    endpoint = find_endpoint(active.workshop.settings)
    return endpoint.label if endpoint else None


def _words(active: ActiveRun, attempt: Attempt) -> str:
    return clip(active.redacted(attempt.text.strip()), SUMMARY_LIMIT)


def _stop(active: ActiveRun, attempt: Attempt) -> None:
    words = _words(active, attempt)
    if attempt.ending == "question":
        active.move(State.NO_CHANGE, f"The fixer has a question: {clip(words, 500)}", question=words)
    else:
        reason = clip(words.split("\n\n")[0], 600) or "The fixer gave up."
        active.move(State.NO_CHANGE, reason, summary=words, proof=active.run.rejected)


def _unresolved_conflict(active: ActiveRun, tree: str) -> str | None:
    for path in active.run.conflicts:
        if b"\n<<<<<<< " in b"\n" + (active.mirror.read(tree, path) or b""):
            return f"{path} still has conflict markers."
    return None
