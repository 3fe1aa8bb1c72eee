"""Answering a question from the code. Nothing is changed or pushed."""

from dataclasses import replace

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds.kind import RunKind
from pipeline.phases.outcomes import Move, PhaseOutcome
from pipeline.runs.run import Commits
from pipeline.runs.states import State
from pipeline.untrusted.excerpts import useful_part
from pipeline.untrusted.incoming import clean_plain
from pipeline.untrusted.markdown import fenced
from templates import render

DIFF_LIMIT = 30_000


class ActiveAnswer(ActiveRun):
    def setup_source(self) -> str:
        """A question approves nothing, so a pull request's own dependencies are never installed for it."""
        return self.commits.policy


class AnswerKind(RunKind):
    name = "answer"
    pushes = False
    only_answers = True
    active = ActiveAnswer

    def prepare(self, active: ActiveRun) -> PhaseOutcome:
        forge, request = active.forge, active.run.request
        active.progress(f"Fetching {active.change.repository.name}")
        policy = forge.fetch_branch(forge.default_branch(), active.check)
        base = (
            active.mirror.fetch(forge.remote(), request.reads, check=active.check)
            if request.reads
            else policy
        )
        text = render("requests/briefing.md", report=request.report, history=[], request=request)
        if start := request.reads and active.mirror.merge_base(base, policy):
            diff = useful_part(active.mirror.diff(start, base).decode(errors="replace"), DIFF_LIMIT)
            text += f"\n\n## What the pull request changes\n\n{fenced(clean_plain(diff).text, 'diff')}"
        commits = Commits(base=base, policy=policy, fork_point=base)
        active.run = replace(active.run, commits=commits, brief=replace(active.run.brief, text=text))
        return Move(State.FIXING)
