"""A red build is reproduced and classified first. Only a failure that we have seen reaches a fixer."""

from contextlib import suppress

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.screen import screen
from pipeline.proof.reproduce import reproduce
from pipeline.proof.tidy import tidy
from pipeline.requests.start import SELF_HEALING, Refusal, start_run, started
from pipeline.runs.change import Change, Repository
from pipeline.runs.run import Request
from pipeline.runs.states import State
from pipeline.services import Services
from pipeline.untrusted.incoming import clean_plain
from pipeline.untrusted.outgoing import clip
from templates import render

REPRODUCED = "caused_by_change"
_NOT_OURS_TO_FIX = {
    "already_broken": "The failure is already on {target}, so this change did not cause it",
    "flaky": "The failure is flaky: it does not fail every time on the same commit",
    "not_reproducible": "The failure could not be reproduced: the tests and linters pass here",
}


def heal_branch(services: Services, repository: Repository, branch: str, head: str, log: str) -> str:
    """One change for a broken branch, however many builds and pull requests point to it."""
    draft = Change(
        source="github",
        repository=repository,
        subject=f"branch:{branch}",
        title=f"Repair the build of {branch}",
    )
    request = Request(kind="repair", by=SELF_HEALING, automatic=True, instructions=log, failed_head=head)
    trigger = f"branch-build:{repository.id}:{head}"
    return started(start_run(services, draft, request, trigger, only_if_idle=True))


def reproduce_failure(active: ActiveRun) -> bool:
    """True if a fixer is needed; otherwise the run has been moved on."""
    run, change = active.run, active.change
    if run.pull_head and run.request.failed_head != run.pull_head:
        active.move(State.NO_CHANGE, "The branch has moved on since that build failed.")
        return False
    if _out_of_rounds(active):
        return False
    base = active.environment(run.fork_point) if run.pull_head else None
    found = reproduce(active.environment(), base, progress=active.progress)
    if found.kind != REPRODUCED:
        if found.kind == "already_broken":
            _heal_the_target(active)
        tests = f" ({', '.join(found.tests[:3])})" if found.tests else ""
        reason = f"{_NOT_OURS_TO_FIX[found.kind].format(target=change.target)}{tests}."
        active.move(State.NO_CHANGE, reason, reproduced=found.kind)
        return False
    seen = clean_plain(clip(active.redacted(f"{found.lint or ''}\n\n{found.output}".strip()), 20_000)).text
    briefing = f"{run.briefing}\n\n{render('requests/reproduced.md', output=seen)}"
    active.save(reproduced=found.kind, must_fix=found.tests, briefing=briefing)
    return not _autofix_is_enough(active)


def _out_of_rounds(active: ActiveRun) -> bool:
    runs = active.services.store.runs.of_change(active.change.id)
    rounds = sum(run.reproduced == REPRODUCED for run in runs if run.pull_head and run.id != active.run.id)
    limit = active.policy.healing.rounds
    if not (active.change.pull and active.run.request.automatic and rounds >= limit):
        return False
    reason = f"Fixbox has had its {limit} rounds at this build (`healing.rounds`); it needs a person now."
    active.move(State.NO_CHANGE, reason)
    return True


def _heal_the_target(active: ActiveRun) -> None:
    change, tip = active.change, active.run.policy_commit
    if tip and active.policy.healing.default_branch and change.target == active.place.default_branch():
        with suppress(Refusal):  # its repair is already under way
            log = "A pull request's build failed, and the same failure is on its target."
            heal_branch(active.services, change.repository, active.place.default_branch(), tip, log)


def _autofix_is_enough(active: ActiveRun) -> bool:
    """The repository's own `autofix` commands have the first try. What they change is kept either way."""
    environment = active.environment()
    if not any(project.autofix for project in environment.recipe.projects):
        return False
    with environment.open() as workspace:
        complaint = tidy(workspace, progress=active.progress, repair=True)
        patch = workspace.patch()
    if not patch:
        return False
    with active.edit() as edit:
        edit.attach(active.run, "patch", patch)
    if complaint:
        return False
    # If tests still fail, the proof says so and sends the patch to the fixer.
    active.save(summary="The repository's `autofix` commands made this change.")
    screen(active, active.tree())
    return True
