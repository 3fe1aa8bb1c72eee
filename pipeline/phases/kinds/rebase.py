"""Moving a change onto its target's newest commit. A conflict goes to the fixer."""

from pipeline.environment.manifests import dependency_changes
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.describing import story_so_far
from pipeline.phases.screen import screen
from pipeline.requests.start import add_run
from pipeline.runs.change import Change
from pipeline.runs.evidence import FlagName
from pipeline.runs.run import Request
from pipeline.runs.states import UNFINISHED, State
from pipeline.services import Services
from templates import render


def rebase_before_merging(services: Services, change: Change, head: str, tip: str) -> None:
    trigger = f"rebase:{change.id}:{head}:{tip}"
    with services.store.edit(change.id) as edit:
        if not edit.has_trigger(trigger) and not any(run.state in UNFINISHED for run in edit.runs()):
            request = Request(kind="rebase", by="the merge gate", automatic=True, on_pull=bool(change.pull))
            add_run(edit, request, trigger)


def rebase(active: ActiveRun) -> None:
    mirror, change, head = active.mirror, active.change, active.run.pull_head
    if head is None:
        active.move(State.NO_CHANGE, "Nothing has been published yet, so there is nothing to rebase.")
        return
    if mirror.is_ancestor(active.base, head):
        active.move(State.NO_CHANGE, f"The branch is already up to date with {change.target}.")
        return
    merged = mirror.merge(active.base, head)
    published = [run for run in active.services.store.runs.of_change(change.id) if run.published_at]
    if merged.conflicts:
        active.progress(f"{len(merged.conflicts)} file(s) conflict with {change.target}")
        conflict = render("requests/conflict.md", target=change.target, paths=merged.conflicts)
        with active.edit() as edit:
            edit.attach(active.run, "patch", mirror.diff(active.base, merged.tree))
        briefing = f"{active.run.briefing}\n\n{conflict}"
        active.move(State.FIXING, briefing=briefing, conflicts=tuple(merged.conflicts))
        return
    if merged.tree == mirror.tree(active.base):
        active.move(State.NO_CHANGE, f"{change.target} already holds all of this change.")
        return
    digest = mirror.digest(active.base, merged.tree)
    # What people accepted for these very lines, they need not accept again.
    same = (head, digest) == (change.head, change.digest)
    accepted = tuple({hold for run in published for hold in run.accepted}) if same else ()
    approvals = tuple(dict.fromkeys(each for run in published for each in run.approvals)) if same else ()
    # Follow-ups may have added code since, so setup gets the approved dependencies and nothing else.
    approved = mirror.mix(
        active.base,
        merged.tree,
        dependency_changes(mirror, active.base, merged.tree, active.workshop.environments.stacks),
    )
    summary = story_so_far(active)
    with active.edit() as edit:
        if FlagName.DEPENDENCIES_CHANGED in accepted:
            edit.attach(active.run, "setup_patch", mirror.diff(active.base, approved))
        active.run = edit.update(
            active.run, digest=digest, accepted=accepted, approvals=approvals, summary=summary
        )
    screen(active, merged.tree)
