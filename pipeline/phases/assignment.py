"""What a fixer is handed, and what is made of its answer."""

from dataclasses import replace

from pipeline.config.files import as_text
from pipeline.fixers.contract import Assignment, Attempt, Fixer
from pipeline.fixers.model.endpoint import find_endpoint
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.outcomes import Stop, no_change
from pipeline.proof.baseline import baseline
from pipeline.runs.status import NoChange
from pipeline.untrusted.incoming import clean_markdown
from pipeline.untrusted.outgoing import clip

INSTRUCTIONS_LIMIT = 30_000
SUMMARY_LIMIT = 12_000


def engage_fixer(active: ActiveRun) -> tuple[Fixer, Assignment]:
    fixer, run = active.runtime.fixer(), active.run
    endpoint = find_endpoint(active.runtime.settings)
    model = endpoint.label if endpoint else None
    work = replace(run.work, fixer=fixer.name, model=model, attempt=max(run.work.attempt, 1))
    active.save(replace(run, work=work))
    agents = active.mirror.read(active.commits.policy, "AGENTS.md", follow_links=True)
    instructions = agents and clean_markdown(as_text(agents)[:INSTRUCTIONS_LIMIT]).text
    return fixer, Assignment(
        request=run.brief.text,
        baseline=baseline(active.environment(), progress=lambda _: None),
        budgets=active.policy.budgets,
        instructions=instructions or None,
        plan=run.plan,
        must_fix=run.brief.must_fix,
        attempt=work.attempt,
        rejected=work.rejected,
    )


def fixers_words(active: ActiveRun, attempt: Attempt) -> str:
    return clip(active.redacted(attempt.text.strip()), SUMMARY_LIMIT)


def unfinished(active: ActiveRun, attempt: Attempt) -> Stop:
    """The fixer has a question, or gave up."""
    run, words = active.run, fixers_words(active, attempt)
    if attempt.ending == "question":
        return Stop(NoChange(reason=f"The fixer has a question: {clip(words, 500)}", question=words))
    active.run = replace(run, work=replace(run.work, summary=words), proof=run.work.rejected)
    return no_change(clip(words.split("\n\n")[0], 600) or "The fixer gave up.")
