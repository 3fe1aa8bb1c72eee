"""A red build is reproduced and classified first. Only a failure that we have seen reaches a fixer."""

from contextlib import suppress
from dataclasses import replace

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds.kind import RunKind
from pipeline.phases.outcomes import PhaseOutcome, Stop, no_change
from pipeline.phases.screen import screen
from pipeline.proof.reproduce import Reproduction, reproduce
from pipeline.proof.tidy import tidy
from pipeline.requests.commands import Refusal
from pipeline.requests.healing import heal_branch
from pipeline.runs.run import Commits, Run
from pipeline.untrusted.incoming import clean_plain
from pipeline.untrusted.outgoing import clip
from templates import render

REPRODUCED = "caused_by_change"
_NOT_OURS_TO_FIX = {
    "already_broken": "The failure is already on {target}, so this change did not cause it",
    "flaky": "The failure is flaky: it does not fail every time on the same commit",
    "not_reproducible": "The failure could not be reproduced: {what_ran}",
}
_NO_LINTER = " No linter ran; if that is what failed, set `lint` in .fixbox.toml."


class RepairKind(RunKind):
    name = "repair"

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
    branch = active.commits
    found = _classify(active)
    merged = _merged_with_target(active) if found.kind == "not_reproducible" else None
    if merged:
        active.progress(f"Nothing fails on the branch, so trying it merged with {active.change.target}")
        active.run = replace(active.run, commits=merged)
        found = _classify(active)
    brief = replace(active.run.brief, reproduced=found.kind)
    if found.kind != REPRODUCED:
        if found.kind == "already_broken":
            _heal_the_target(active)
        what_ran = _what_ran(active) + (f", also when merged with {active.change.target}" if merged else "")
        reason = _NOT_OURS_TO_FIX[found.kind].format(target=active.change.target, what_ran=what_ran)
        tests = f" ({', '.join(found.tests[:3])})" if found.tests else ""
        hint = "" if _knows_a_linter(active) or found.kind != "not_reproducible" else _NO_LINTER
        active.run = replace(active.run, brief=brief, commits=branch)
        return no_change(f"{reason}{tests}.{hint}")
    seen = clean_plain(clip(active.redacted(f"{found.lint or ''}\n\n{found.output}".strip()), 20_000)).text
    told = render("requests/reproduced.md", output=seen, merged=merged and active.change.target)
    text = f"{brief.text}\n\n{told}"
    active.save(replace(active.run, brief=replace(brief, must_fix=found.tests, text=text)))
    return None


def _classify(active: ActiveRun) -> Reproduction:
    commits = active.commits
    base = active.environment(commits.fork_point) if commits.branch_head else None
    return reproduce(active.environment(), base, progress=active.progress)


def _merged_with_target(active: ActiveRun) -> Commits | None:
    """A pull request's CI builds this, and not its branch. None if it is the same, or cannot be built."""
    head, target = active.commits.branch_head, active.change.target
    if not (head and target) or active.commits.replayed_from:
        return None
    tip = active.forge.fetch_branch(target, active.check)
    merge = None if active.mirror.is_ancestor(tip, head) else active.merge_into_branch(tip)
    return replace(active.commits, base=merge, fork_point=tip, base_is_merge=True) if merge else None


def _knows_a_linter(active: ActiveRun) -> bool:
    return any(project.lint for project in active.environment().recipe.projects)


def _what_ran(active: ActiveRun) -> str:
    tested = any(project.test for project in active.environment().recipe.projects)
    ran = " and ".join(["tests"] * tested + ["linters"] * _knows_a_linter(active))
    return f"the {ran} pass here" if ran else "no test was found to run"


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
