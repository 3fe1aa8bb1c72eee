"""Which red builds start a repair: those on our pull requests, and others where policy opts in."""

from pipeline.config.policy import Healing
from pipeline.config.tightening import resolve_policy
from pipeline.github.changes import open_change_on, persons_pull
from pipeline.github.client.errors import Forbidden, NotFound
from pipeline.github.client.records import PullRequest
from pipeline.github.events import BuildFailed, BuildPassed
from pipeline.github.forge import GitHubForge
from pipeline.github.recalling import recall_branch, recall_opened, recall_pull, recall_repair
from pipeline.requests.commands import Refusal
from pipeline.requests.dispatch import already_done
from pipeline.requests.healing import heal_branch, heal_pull, pull_build_cause
from pipeline.services import Services
from pipeline.store.jobs import Job
from pipeline.telemetry.redaction import redact
from pipeline.untrusted.incoming import clean_plain
from pipeline.untrusted.outgoing import code_block
from templates import render


def passed(services: Services, forge: GitHubForge, event: BuildPassed) -> str:
    change = services.store.changes.with_commit(forge.repository.name, event.head_sha, event.head_branch)
    if change is None or change.state != "open":
        raise Refusal("No merge waits for this build.")
    services.store.jobs.ask(Job("report", change.id))
    return "Looking at the merge gate again."


def failed(services: Services, forge: GitHubForge, event: BuildFailed) -> str:
    name = forge.repository.name
    # The operator's word comes first, since a repository's file can only say less; it needs no request.
    allowed = resolve_policy(services.settings, name).policy.healing
    if not services.store.changes.with_commit(name, event.head_sha, event.head_branch):
        recall_branch(services, forge, event.head_branch)
    ours = services.store.changes.with_commit(name, event.head_sha, event.head_branch)
    if not (ours or allowed.pull_requests or allowed.default_branch):
        raise Refusal("It is not Fixbox's pull request, and `healing` does not opt in to others.")
    branch = forge.default_branch()
    tip = forge.fetch_branch(branch)
    healing = forge.policy_at(tip).policy.healing
    if event.head_sha == tip:
        if not healing.default_branch:
            raise Refusal("`healing.default_branch` is off.")
        recall_opened(services, forge, f"branch:{branch}", event.at)
        recall_repair(services, forge, [tip])
        return heal_branch(services, forge.repository, branch, tip, _log(forge, event)).summary
    for pull in forge.api.pulls.with_head(event.head_sha):
        if not pull.is_fork:
            return _heal_pull(services, forge, event, pull, healing)
    raise Refusal("The commit is not the head of a branch that Fixbox can push to.")


def _heal_pull(
    services: Services, forge: GitHubForge, event: BuildFailed, pull: PullRequest, healing: Healing
) -> str:
    recall_pull(services, forge, pull.number, author=pull.author)
    change = open_change_on(services, forge, pull.number)
    ours = change is not None and change.own_branch
    if not healing.rounds or not (ours or healing.pull_requests):
        raise Refusal("`healing` does not cover this pull request.")
    if change is None:
        change = persons_pull(forge, pull.number, clean_plain(pull.title).text)
    if done := already_done(services.store, None, pull_build_cause(forge.repository, event.head_sha)):
        return done.summary  # before its log is fetched again
    return heal_pull(services, change, event.head_sha, _log(forge, event), event.at).summary


def _log(forge: GitHubForge, event: BuildFailed) -> str:
    try:
        jobs = forge.api.checks.failed_logs(event.workflow_run_id) if event.workflow_run_id else []
    except (Forbidden, NotFound):
        jobs = []  # the failure is reproduced here anyway
    logs = [
        (clean_plain(job.name).text, code_block(clean_plain(redact(job.text)).text, exact=True))
        for job in jobs
        if job.text
    ]
    return render("requests/build.md", name=clean_plain(event.name).text, logs=logs)
