"""What starts, steers and outdates the verification of a pull request.

Its runs belong to a change of their own, which has no `pull`. So they never wait behind a fix or replace
one, and nothing that follows Fixbox's own pull requests (the merge gate, repairs, rebases) can find them.
"""

import re
from contextlib import suppress
from dataclasses import replace

from pipeline.config.tightening import resolve_policy
from pipeline.errors import UsageError
from pipeline.gates.decisions import Meant, why_nothing_waits, written_before
from pipeline.github.client.records import PullRequest
from pipeline.github.events import CheckPressed, CommentCreated, PullChanged
from pipeline.github.forge import GitHubForge
from pipeline.github.proof_check import PROOF_CHECK
from pipeline.github.rendering import sentence
from pipeline.requests.commands import Approve, Refusal, Reject, Sender, Start
from pipeline.requests.dispatch import already_done, dispatch
from pipeline.requests.verifying import read_verification
from pipeline.runs.change import VERIFYING, Change, PullLink
from pipeline.runs.identifiers import now
from pipeline.runs.request import Comparison
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.runs.status import Ended, OnHold, cancelled
from pipeline.services import Services
from pipeline.store.jobs import Job

_WATCHER = "the pull request watcher"
_COMMIT = re.compile(r"`?([0-9a-f]{7,40})\b")


def verification_of(services: Services, forge: GitHubForge, number: int) -> Change | None:
    return services.store.changes.on_subject(f"{VERIFYING}{number}", forge.repository.name)


def runs_on_head(services: Services, forge: GitHubForge, number: int, head: str) -> list[Run]:
    change = verification_of(services, forge, number)
    runs = services.store.runs.of_change(change.id) if change else []
    return [run for run in runs if run.tested_commit == head]


def why_outdated(run: Run, pull: PullRequest) -> Ended | None:
    asked = run.request.verifies
    assert asked
    if not pull.is_open:
        return cancelled("The pull request was closed.")
    if pull.head_sha != asked.head:
        return cancelled(f"The pull request has moved on to {pull.head_sha[:7]}.")
    if pull.base_branch != asked.target:
        return cancelled(f"The pull request's target is no longer {asked.target}.")
    return None


def asked_for(services: Services, forge: GitHubForge, number: int, sender: Sender, *, comment: bool) -> str:
    """By a writer. With `comment`, the result is also told in the conversation."""
    if done := already_done(services.store, verification_of(services, forge, number), sender.cause):
        return done.summary
    pull = forge.api.pulls.get(number)
    if not pull.is_open:
        raise Refusal("This pull request is closed; reopen it first.")
    start = _start(forge, pull, sender.name)
    return dispatch(services, sender, replace(start, request=replace(start.request, on_pull=comment))).summary


def _start(forge: GitHubForge, pull: PullRequest, by: str) -> Start:
    title, request = read_verification(
        pull.title, Comparison(head=pull.head_sha, target=pull.base_branch), by=by
    )
    link = PullLink(number=pull.number, url=pull.url, ours=False, fork=pull.is_fork)
    subject = f"{VERIFYING}{pull.number}"
    draft = Change(
        source="github", repository=forge.repository, subject=subject, title=title, verified_pull=link
    )
    return Start(draft, request)


def pull_changed(services: Services, forge: GitHubForge, event: PullChanged) -> str | None:
    """None if it is nothing to a verification."""
    if change := verification_of(services, forge, event.pull.number):
        services.store.jobs.ask(Job("report", change.id))  # which cancels whatever is outdated
    looking = "Looking at its verification again." if change else None
    if event.action == "closed" or not _verifies_unasked(services, forge):
        return looking
    pull = forge.api.pulls.get(event.pull.number)  # the event may be late
    made = services.store.changes.with_commit(forge.repository.name, pull.head_sha, None)
    if not pull.is_open or (made and made.own_branch):  # that commit has its proof already
        return looking
    start = _start(forge, pull, _WATCHER)
    sender = Sender(_WATCHER, "github", event.at, f"{VERIFYING}{event.key}")
    try:
        return dispatch(
            services, sender, replace(start, request=replace(start.request, automatic=True))
        ).summary
    except Refusal as limit:
        if not (made or runs_on_head(services, forge, pull.number, pull.head_sha)):
            say_unverified(forge, pull.head_sha, str(limit))
        return str(limit)


def _verifies_unasked(services: Services, forge: GitHubForge) -> bool:
    # The operator's word comes first, since a repository's file can only say less; it needs no request.
    policy = resolve_policy(services.settings, forge.repository.name).policy
    if policy.verify.pull_requests == "always":
        tip = forge.fetch_branch(forge.default_branch())
        with suppress(UsageError):  # the run then fails on that file, where people can see why
            policy = forge.policy_at(tip).policy
    return policy.verify.pull_requests == "always"


def say_unverified(forge: GitHubForge, head: str, why: str) -> None:
    summary = f"**Not verified.** {sentence(why)} Someone with write access can comment `/fixbox verify`."
    forge.api.checks.ensure(
        PROOF_CHECK, head, conclusion="action_required", title="Not verified", summary=summary
    )


def check_pressed(
    services: Services, forge: GitHubForge, event: CheckPressed, pull: PullRequest
) -> str | None:
    """None unless it is a writer's re-run of a proof that a verification gave, or could give."""
    if event.name not in (None, PROOF_CHECK):
        return None
    if not runs_on_head(services, forge, pull.number, pull.head_sha) and (
        event.name is None or services.store.changes.with_commit(forge.repository.name, pull.head_sha, None)
    ):
        return None
    if event.sender.is_bot or not forge.api.can_write(event.sender.login):
        return None
    sender = Sender(event.sender.login, "github", event.at, f"github:{event.key}")
    return asked_for(services, forge, pull.number, sender, comment=False)


def decision_on(
    services: Services, change: Change, other: Change | None, event: CommentCreated, verb: str, words: str
) -> Approve | Reject | None:
    """What an `approve` or `reject` says of held dependency changes. None if it means the `other` change."""
    runs = services.store.runs.of_change(change.id)
    held = next((run for run in runs if run.state is State.AWAITING_PUBLISH), None)
    named = found[1] if (found := _COMMIT.match(words.lower())) else None
    meant = [run for run in runs if named and run.shown and (run.tested_commit or "").startswith(named)]
    if other and not (held or meant):
        return None
    run = meant[-1] if meant else held or runs[-1]
    if reason := why_nothing_waits(run, now()):
        raise Refusal(reason)
    assert isinstance(run.status, OnHold) and run.tested_commit
    exactly = f"`/fixbox {verb} {run.tested_commit[:12]}`"
    if named and not run.tested_commit.startswith(named):
        raise Refusal(
            f"Another commit than {named} waits; read its dependency changes, then comment {exactly}."
        )
    if not named and other and any(each.gate for each in services.store.runs.of_change(other.id)):
        raise Refusal(f"Two things wait here; first decide on the dependency changes, with {exactly}.")
    shown_at = run.status.shown_at.get(event.subject.number)
    if not named and (shown_at is None or written_before(event.at, shown_at)):
        raise Refusal(f"That was written before this commit was shown; read it, then comment {exactly}.")
    return (Approve if verb == "approve" else Reject)(change, Meant.as_it_is(run))
