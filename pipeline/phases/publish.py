"""Committing, pushing and opening the pull request. Each part finds its own work done, if it is."""

from pipeline.gates.receipts import KEYS_TOPIC, SigningKey, statement
from pipeline.git.mirror import BranchMoved, PushRefused
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.describing import commit_message
from pipeline.phases.objections import still_wanted
from pipeline.ports import GitHubPlace
from pipeline.runs.change import Pull, now
from pipeline.runs.states import State


def publish(active: ActiveRun, tree: str) -> None:
    if not _already_pushed(active):
        if not still_wanted(active):
            return
        try:
            _push(active, tree)
        except PushRefused:
            active.save(
                head=None, committed_at=None
            )  # or the merge gate would guard a commit that never came
            raise
        except BranchMoved:
            if active.run.pull_head is None:
                raise
            active.progress("Someone pushed to the branch meanwhile, so the patch goes on top of their work.")
            with active.edit() as edit:
                edit.detach(active.run, "setup_patch")
            active.move(State.PREPARING, head=None, committed_at=None)
            return
    pull = active.change.pull
    if pull is None and isinstance(active.place, GitHubPlace) and active.change.options.open_pull:
        from pipeline.github.description import open_pull

        # A worker that was frozen past its lease stops here, and opens nothing.
        with active.edit(even_if_cancelled=True):
            pass
        pull = open_pull(active, active.place, tree)
    _record(active, tree, pull)


def _already_pushed(active: ActiveRun) -> bool:
    ours, mirror = active.run.head, active.mirror
    if ours is None:
        return False
    outlet = active.place.outlet(write=False)
    if mirror.remote_head(outlet, active.change.branch_name) is None:
        return False
    head = mirror.fetch(outlet, f"refs/heads/{active.change.branch_name}")
    return mirror.has(ours) and mirror.is_ancestor(ours, head)


def _push(active: ActiveRun, tree: str) -> None:
    run, change = active.run, active.change
    parents = [active.base]
    if run.request.kind == "rebase" and change.shared and run.pull_head:
        parents.insert(0, run.pull_head)  # a merge, since a person's commits are never rewritten
    when = run.committed_at or now()
    head = active.mirror.commit(tree, parents, commit_message(active), active.place.author(), when)
    outlet = active.place.outlet(write=True)
    active.progress(f"Pushing {change.branch_name}")
    active.save(committed_at=when, head=head)
    active.mirror.push(outlet, head, change.branch_name, expected=run.pull_head or _abandoned_head(active))


def _abandoned_head(active: ActiveRun) -> str | None:
    """What a rejected or interrupted run left on the branch, which is ours to replace."""
    ours = {run.head for run in active.services.store.runs.of_change(active.change.id) if run.head}
    if not ours - {active.run.head}:
        return None
    head = active.mirror.remote_head(active.place.outlet(write=False), active.change.branch_name)
    return head if head in ours else None


def _record(active: ActiveRun, tree: str, pull: Pull | None) -> None:
    run, change, mirror = active.run, active.change, active.mirror
    assert run.fork_point
    key = SigningKey(active.services.settings.home)
    active.services.store.facts.put(KEYS_TOPIC, key.id, key.public, replace=False)
    receipt = key.sign(statement(run, change, active.policy, tree, active.attachment("patch") or b""))
    digest = mirror.digest(run.fork_point, tree)
    same_heads = _same_heads(active, digest)
    with active.edit(even_if_cancelled=True) as edit:
        for earlier in edit.runs():
            if earlier.state is State.IN_REVIEW:
                edit.move(earlier, State.SUPERSEDED, f"Run {run.id} followed it.")
        edit.update_change(
            head=run.head,
            pushed_at=now(),
            digest=digest,
            same_heads=same_heads,
            pull=edit.change.pull or pull,
        )
        edit.attach(run, "receipt", receipt)
        active.run = edit.move(active.run, State.IN_REVIEW, published_at=now())
        if edit.change.state == "merged":
            reason = "The pull request was merged just before this commit reached its branch."
            active.run = edit.move(active.run, State.CLOSED, reason)


def _same_heads(active: ActiveRun, digest: str) -> tuple[str, ...]:
    """The heads whose approvals hold: after a rebase with the same lines and no fixer's hand."""
    run, change, mirror = active.run, active.change, active.mirror
    if run.request.kind != "rebase" or run.fixer or not run.pull_head:
        return ()
    old_base = mirror.merge_base(run.pull_head, active.base)
    if old_base is None or mirror.digest(old_base, run.pull_head) != digest:
        return ()
    return (*(change.same_heads if run.pull_head == change.head else ()), run.pull_head)
