"""What a fixer is handed, and what is made of its answer."""

from dataclasses import replace

from pipeline.fixers.contract import Assignment, Attempt, Fixer, Screenshot
from pipeline.fixers.model.endpoint import find_endpoint
from pipeline.fixers.orientation import Orientation, orient, read_guide
from pipeline.git.history import recent_subjects
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.checks import RunChecks
from pipeline.phases.outcomes import Stop, no_change
from pipeline.proof.baseline import baseline
from pipeline.runs.evidence import SuiteResult
from pipeline.runs.identifiers import now
from pipeline.runs.status import NoChange
from pipeline.untrusted.images import unpack
from pipeline.untrusted.outgoing import clip

SUMMARY_LIMIT = 12_000
SUBJECTS_SHOWN = 10


def engage_fixer(active: ActiveRun, *, with_baseline: bool = True) -> tuple[Fixer, Assignment]:
    fixer, run = active.runtime.fixer(active.change.repository.name), active.run
    endpoint = find_endpoint(active.runtime.settings.for_repository(active.change.repository.name))
    model = endpoint.label if endpoint else None
    if model in (run.work.model or "").split(", "):  # a fallback that has helped stays named
        model = run.work.model
    work = replace(run.work, fixer=fixer.name, model=model, attempt=max(run.work.attempt, 1))
    active.save(replace(run, work=work))
    instructions = read_guide(active.mirror, active.commits.policy, "AGENTS.md")
    return fixer, Assignment(
        request=run.brief.text,
        baseline=baseline(active.environment(), progress=lambda _: None) if with_baseline else SuiteResult(),
        budgets=active.policy.budgets,
        instructions=instructions or None,
        plan=run.plan,
        must_fix=run.brief.must_fix,
        attempt=work.attempt,
        rejected=work.rejected,
        orientation=orient(active.mirror, active.base, active.commits.policy, run.brief.text)
        if endpoint
        else Orientation(),
        checks=RunChecks(active),
        installs=work.installs,
        screenshots=tuple(Screenshot(*each) for each in unpack(active.attachment("screenshots") or b"")),
        subjects=tuple(
            recent_subjects(active.mirror, active.commits.policy)[:SUBJECTS_SHOWN] if with_baseline else ()
        ),
        threads=len(run.request.numbered_threads),
        may_be_a_question=run.request.may_be_a_question,
    )


def fixers_words(active: ActiveRun, attempt: Attempt) -> str:
    return clip(active.redacted(attempt.text.strip()), SUMMARY_LIMIT)


def unfinished(active: ActiveRun, attempt: Attempt) -> Stop:
    """The fixer has a question, or gave up."""
    run, words = active.run, fixers_words(active, attempt)
    if attempt.ending == "question":
        return Stop(
            NoChange(reason=f"The fixer has a question: {clip(words, 500)}", question=words, asked_at=now())
        )
    active.run = replace(run, work=replace(run.work, summary=words), proof=run.work.rejected)
    return no_change(clip(words.split("\n\n")[0], 600) or "The fixer gave up.")
