"""New comments, which notify: one when a run needs a person or has ended, and each answer to a question."""

from functools import partial
from urllib.parse import quote

from pipeline.gates.notices import Notice
from pipeline.github.client.errors import REFUSALS
from pipeline.github.conversation import ANSWER_MARKER
from pipeline.github.forge import GitHubForge
from pipeline.github.privacy import without_fixers_words
from pipeline.github.rendering import markdown, mention
from pipeline.github.traces import hidden
from pipeline.phases.kinds import kind_of
from pipeline.requests.telling import tell
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.status import Answered
from pipeline.runs.trace import pack, trace_of
from pipeline.services import Services
from pipeline.store.jobs import Lease
from templates import render


def post_notices(
    services: Services, lease: Lease, forge: GitHubForge, change: Change, runs: list[Run]
) -> None:
    tell(services.store, lease, change, runs, "github", partial(_post, services, forge, change))


def _post(services: Services, forge: GitHubForge, change: Change, run: Run, notice: Notice) -> None:
    if (number := _where(change, run)) is None or _is_told_otherwise(change, run, notice):
        return
    if change.confidential:
        run = without_fixers_words(run)
    answers = isinstance(run.status, Answered)
    details = None
    if not (answers or change.only_answers):
        details = forge.api.issues.own_comment(number, "verify" if change.verified_pull else "status")
    body = markdown(
        "answer.md" if answers else "notice.md",
        run,
        services.run_url(run.id),
        notice=notice,
        change=change,
        details=details and details.url,
        permalink=lambda path, line: (
            f"{forge.info.url}/blob/{run.commits and run.commits.base}/{quote(path)}#L{line}"
        ),
    )
    marker = f"{ANSWER_MARKER if answers else 'notice:'}{notice.key}"
    trace = hidden(pack([trace_of(change, [run])])) if change.only_answers else ""  # they have no status
    try:
        if run.request.threads and (answers or change.only_answers):
            forge.api.pulls.ensure_reply(number, run.request.threads[0], marker, body, trace)
        else:
            forge.api.issues.ensure_comment(number, marker, body, trace)
    except REFUSALS:
        return  # the issue or the thread was deleted, or is locked


def _where(change: Change, run: Run) -> int | None:
    """Where it was asked for. What a ticket asked for is told on the ticket."""
    pull = change.verified_pull or change.pull
    if pull and (run.request.on_pull or not (change.issue or change.ticket)):
        return pull.number
    return change.asked_on or change.issue


def _is_told_otherwise(change: Change, run: Run, notice: Notice) -> bool:
    """A new description, a reply in a thread, a request for a review and a merge all notify."""
    in_threads = bool(run.request.threads) and not change.only_answers
    if notice.event == "in_review":
        asked_again = (
            kind_of(run).answers_a_review and change.own_branch and run.request.by not in change.requesters
        )
        return not run.branch_head or in_threads or asked_again
    return notice.event == "merged" or (notice.event == "stopped" and in_threads)


def tell_of_a_reply(forge: GitHubForge, number: int, run: Run) -> None:
    body = render("github/reporter_replied.md", to=mention(run.request.by))
    forge.api.issues.ensure_comment(number, f"notice:{run.id}-reply", body)
