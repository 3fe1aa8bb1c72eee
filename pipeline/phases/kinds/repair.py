"""A red build is reproduced and classified first. Only a failure that we have seen reaches a fixer."""

from contextlib import suppress
from dataclasses import replace

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds.kind import RunKind
from pipeline.phases.outcomes import PhaseOutcome, Stop, no_change
from pipeline.phases.screen import screen
from pipeline.proof.reproduce import reproduce
from pipeline.proof.tidy import tidy
from pipeline.requests.commands import Refusal
from pipeline.requests.healing import heal_branch
from pipeline.runs.run import Run
from pipeline.untrusted.incoming import clean_plain
from pipeline.untrusted.outgoing import clip
from templates import render

REPRODUCED = "caused_by_change"
_NOT_OURS_TO_FIX = {
    "already_broken": "The failure is already on {target}, so this change did not cause it",
    "flaky": "The failure is flaky: it does not fail every time on the same commit",
    "not_reproducible": "The failure could not be reproduced: the tests and linters pass here",
}


class RepairKind(RunKind):
    name = "repair"
    commit_title = "Repair the build"

    def without_a_fixer(self, active: ActiveRun) -> PhaseOutcome | None:
        request, head = active.run.request, active.commits.branch_head
        if head and request.failed_head != head:
            return no_change("The branch has moved on since that build failed.")
        if stop := _out_of_rounds(active) or _reproduce(active):
            return stop
        return None if request.revises else _autofix(active)  # only a fixer can follow a person's words

    def what_was_asked(self, run: Run) -> str:
        return run.request.instructions if run.request.revises else ""  # an old log would crowd out the new


def _out_of_rounds(active: ActiveRun) -> Stop | None:
    rounds = sum(run.brief.reproduced == REPRODUCED for run in active.other_runs() if run.branch_head)
    limit = active.policy.healing.rounds
    if not (active.change.pull and active.run.request.automatic and rounds >= limit):
        return None
    return no_change(
        f"Fixbox has had its {limit} rounds at this build (`healing.rounds`); it needs a person now."
    )


def _reproduce(active: ActiveRun) -> Stop | None:
    """Tells the fixer what fails here, or stops the run if the change did not cause it."""
    commits = active.commits
    base = active.environment(commits.fork_point) if commits.branch_head else None
    found = reproduce(active.environment(), base, progress=active.progress)
    brief = replace(active.run.brief, reproduced=found.kind)
    if found.kind != REPRODUCED:
        if found.kind == "already_broken":
            _heal_the_target(active)
        active.run = replace(active.run, brief=brief)
        tests = f" ({', '.join(found.tests[:3])})" if found.tests else ""
        return no_change(f"{_NOT_OURS_TO_FIX[found.kind].format(target=active.change.target)}{tests}.")
    seen = clean_plain(clip(active.redacted(f"{found.lint or ''}\n\n{found.output}".strip()), 20_000)).text
    text = f"{brief.text}\n\n{render('requests/reproduced.md', output=seen)}"
    active.save(replace(active.run, brief=replace(brief, must_fix=found.tests, text=text)))
    return None


def _heal_the_target(active: ActiveRun) -> None:
    change = active.change
    if active.policy.healing.default_branch and change.target == (default := active.forge.default_branch()):
        with suppress(Refusal):  # its repair is already under way
            log = "A pull request's build failed, and the same failure is on its target."
            heal_branch(active.services, change.repository, default, active.commits.policy, log)


def _autofix(active: ActiveRun) -> PhaseOutcome | None:
    """The repository's own `autofix` commands have the first try. What they change is kept either way."""
    environment = active.environment()
    if not any(project.autofix for project in environment.recipe.projects):
        return None
    with environment.open() as workspace:
        complaint = tidy(workspace, progress=active.progress, repair=True)
        patch = workspace.patch()
    if not patch:
        return None
    with active.edit() as edit:
        edit.attach(active.run, "patch", patch)
    if complaint:
        return None
    # If tests still fail, the proof says so and sends the patch to the fixer.
    work = replace(active.run.work, summary="The repository's `autofix` commands made this change.")
    active.save(replace(active.run, work=work))
    return screen(active, active.tree())
