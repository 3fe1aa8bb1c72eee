"""What people see on GitHub: one status comment on each subject, and one proof check on each head."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

from pipeline.gates.steering import can_join
from pipeline.github.client.api import BODY_BYTES
from pipeline.github.client.errors import NotFound
from pipeline.github.client.records import Conclusion
from pipeline.github.following_up import follow_up
from pipeline.github.forge import GitHubForge
from pipeline.github.privacy import without_fixers_words
from pipeline.github.proof_check import PROOF_CHECK, post_proof
from pipeline.github.recalling import REPAIR_CHECK
from pipeline.github.rendering import markdown, sentence
from pipeline.github.traces import already_shows, hidden_trace
from pipeline.github.verifying import runs_on_head
from pipeline.runs.change import Change
from pipeline.runs.evidence import Verdict
from pipeline.runs.run import Run, current_run
from pipeline.runs.states import STOPPED, UNFINISHED, State
from pipeline.runs.status import NoChange, OnHold
from pipeline.services import Services
from pipeline.store.jobs import Lease
from pipeline.untrusted.invisible import reveal_invisible
from pipeline.untrusted.triggers import defuse_code

STATUS = "status"
COMMENT_LIMIT = BODY_BYTES - 100


def report_status(services: Services, lease: Lease, forge: GitHubForge, change: Change) -> None:
    runs = services.store.runs.of_change(change.id)
    if not (change.issue or change.pull):
        _repair_check(services, forge, change, runs)
        return
    trace = hidden_trace(services.store, change, runs)
    if change.confidential:
        runs = [without_fixers_words(run) for run in runs]
    if change.pull and change.state == "open":
        _proof_checks(services, forge, change, runs)
        for run in runs:
            if run.state not in UNFINISHED and not run.answered:
                follow_up(services, lease, forge, change, run, runs)
    for number, shown in _subjects(services, forge, change, runs):
        run = current_run(shown)
        if (
            run.recovered
            and (old := forge.api.issues.own_comment(number, STATUS))
            and already_shows(old.body, run)
        ):
            continue
        queued = [each for each in shown if each.state is State.QUEUED and each != run]
        body = _status(services, change, run, queued, on_pull=number != change.issue)
        with services.store.edit(change.id, lease):
            pass  # a worker that has lost its lease must not write a comment beside its successor's
        try:
            comment = forge.api.issues.ensure_comment(number, STATUS, body, trace)
        except NotFound:
            if number != change.issue or not change.pull:
                raise
            continue  # the issue was deleted, and its pull request lives on
        if isinstance(run.status, OnHold) and number not in run.status.shown_at and not change.confidential:
            mark_shown(services, lease, run, number, comment.updated_at)


def _subjects(
    services: Services, forge: GitHubForge, change: Change, runs: list[Run]
) -> Iterator[tuple[int, list[Run]]]:
    """Each subject that has a status comment, with the runs that are news there."""
    newest = services.store.changes.on_subject(change.subject, change.repository.name)
    if change.issue and newest and newest.id == change.id:
        yield change.issue, [run for run in runs if run.published_at or not run.request.on_pull] or runs
    if change.pull and (
        any(run.request.on_pull or (run.state is State.IN_REVIEW and run.reason) for run in runs)
        or (change.approvals and forge.api.issues.own_comment(change.pull.number, STATUS))
    ):
        yield change.pull.number, runs


def mark_shown(services: Services, lease: Lease, shown: Run, number: int, at: datetime) -> None:
    """Only once the comment is there, and by GitHub's clock, which also dates the answer."""
    with services.store.edit(shown.change, lease) as edit:
        run = edit.run(shown.id)
        held, seen = run.status, shown.status
        if isinstance(held, OnHold) and isinstance(seen, OnHold) and held.expires_at == seen.expires_at:
            edit.save(replace(run, status=replace(held, shown_at={number: at} | held.shown_at), shown=True))


def _status(services: Services, change: Change, run: Run, queued: list[Run], *, on_pull: bool) -> str:
    patch, url = None, services.run_url(run.id)
    offered = isinstance(run.status, NoChange) and run.status.offered
    if (run.state is State.AWAITING_PUBLISH or offered) and not change.confidential:
        patch = services.store.runs.attachment(run.id, "patch")
    joining = [each.request.by for each in queued if can_join(each, run)]
    values = {
        "change": change,
        "waiting": len(queued) - len(joining),
        "joining": list(dict.fromkeys([*(each.by for each in run.request.additions), *joining])),
        "paused": services.store.facts.is_paused(change.repository.name),
        "on_pull": on_pull,
        "has_patch": patch is not None,
    }
    if patch and len(patch) < COMMENT_LIMIT:
        # Spelled out, never dropped: whoever approves must have seen every byte.
        text = reveal_invisible(patch.decode(errors="backslashreplace").replace("\r\n", "\n"))
        exact = defuse_code(text).encode() == patch
        body = markdown("status.md", run, url, patch=text, exact=exact, **values)
        if len(body.encode(errors="replace")) <= COMMENT_LIMIT:
            return body
    return markdown("status.md", run, url, patch=None, **values)  # a patch is never shown in part


def _proof_checks(services: Services, forge: GitHubForge, change: Change, runs: list[Run]) -> None:
    """A verification covers the whole pull request, so its word on a commit is left standing."""
    assert change.pull
    verifications = partial(runs_on_head, services, forge, change.pull.number)
    for run in runs:
        if run.published_at and run.head and run.proof and (not run.answered or run.state is State.IN_REVIEW):
            if any(each.state is State.VERIFIED for each in verifications(run.head)):
                continue
            conclusion: Conclusion = "neutral" if run.proof.verdict is Verdict.UNTESTED else "success"
            post_proof(forge.api.checks, run, run.head, conclusion, services.run_url(run.id))
    proved = {run.head for run in runs}
    if change.head and (head := forge.api.pulls.get(change.pull.number).head_sha) not in proved:
        if verifications(head):
            return
        summary = "Fixbox has not tested this commit. Its proof was of the last commit that it pushed."
        forge.api.checks.ensure(PROOF_CHECK, head, conclusion="neutral", title="Not proved", summary=summary)


def _repair_check(services: Services, forge: GitHubForge, change: Change, runs: list[Run]) -> None:
    """A branch's repair has no conversation, so the red commit says that a fixer has tried in vain."""
    run = runs[-1]
    if run.request.failed_head and run.work.fixer and run.state in STOPPED and not run.recovered:
        forge.api.checks.ensure(
            REPAIR_CHECK,
            run.request.failed_head,
            conclusion="neutral",
            title="Not repaired",
            summary=f"{hidden_trace(services.store, change, runs)}\n\n{sentence(run.reason or '')}",
            details_url=services.run_url(run.id),
        )
