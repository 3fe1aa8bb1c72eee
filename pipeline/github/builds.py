"""Which red builds start a repair: those on our pull requests, and others where policy opts in."""

from pipeline.config.policy import Healing
from pipeline.config.tightening import resolve_policy
from pipeline.github.client.errors import Forbidden, NotFound
from pipeline.github.client.records import Pull
from pipeline.github.events import BuildFailed, BuildPassed
from pipeline.github.reading import open_change_on, persons_pull
from pipeline.phases.kinds.repair import heal_branch
from pipeline.ports import GitHubPlace
from pipeline.requests.start import SELF_HEALING, Refusal, start_run, started
from pipeline.runs.run import Request
from pipeline.services import Services
from pipeline.store.jobs import Job
from pipeline.telemetry.redaction import redact
from pipeline.untrusted.incoming import clean_plain
from pipeline.untrusted.outgoing import code_block
from templates import render


def passed(services: Services, place: GitHubPlace, event: BuildPassed) -> str:
    change = services.store.changes.with_commit(place.repository.name, event.head_sha, event.head_branch)
    if change is None or change.state != "open":
        raise Refusal("No merge waits for this build.")
    services.store.jobs.ask(Job("report", change.id))
    return "Looking at the merge gate again."


def failed(services: Services, place: GitHubPlace, event: BuildFailed) -> str:
    name = place.repository.name
    # The operator's word comes first, since a repository's file can only say less; it needs no request.
    allowed = resolve_policy(services.settings, name).policy.healing
    ours = services.store.changes.with_commit(name, event.head_sha, event.head_branch)
    if not (ours or allowed.pull_requests or allowed.default_branch):
        raise Refusal("It is not Fixbox's pull request, and `healing` does not opt in to others.")
    branch = place.default_branch()
    tip = place.fetch_branch(branch)
    healing = place.policy_at(tip).policy.healing
    if event.head_sha == tip:
        if not healing.default_branch:
            raise Refusal("`healing.default_branch` is off.")
        return heal_branch(services, place.repository, branch, tip, _log(place, event))
    for pull in place.api.pulls.with_head(event.head_sha):
        if not pull.is_fork:
            return _heal_pull(services, place, event, pull, healing)
    raise Refusal("The commit is not the head of a branch that Fixbox can push to.")


def _heal_pull(
    services: Services, place: GitHubPlace, event: BuildFailed, pull: Pull, healing: Healing
) -> str:
    change = open_change_on(services, place, pull.number)
    ours = change is not None and (change.pull is None or change.pull.ours)
    if not healing.rounds or not (ours or healing.pull_requests):
        raise Refusal("`healing` does not cover this pull request.")
    if change is None:
        change = persons_pull(place, pull.number, clean_plain(pull.title).text)
    # One run for a commit, however many workflows, suites and checks report it red.
    trigger = f"build:{place.repository.id}:{event.head_sha}"
    if services.store.runs.triggered(trigger):
        return started(None)
    request = Request(
        kind="repair",
        by=SELF_HEALING,
        automatic=True,
        on_pull=True,
        instructions=_log(place, event),
        failed_head=event.head_sha,
    )
    return started(start_run(services, change, request, trigger))


def _log(place: GitHubPlace, event: BuildFailed) -> str:
    try:
        jobs = place.api.checks.failed_logs(event.workflow_run_id) if event.workflow_run_id else []
    except (Forbidden, NotFound):
        jobs = []  # the failure is reproduced here anyway
    logs = [
        (clean_plain(job.name).text, code_block(clean_plain(redact(job.text)).text, exact=True))
        for job in jobs
        if job.text
    ]
    return render("requests/build.md", name=clean_plain(event.name).text, logs=logs)
