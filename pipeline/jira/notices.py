"""New comments with a mention: one when a run needs a person or has ended, and each answer to a question."""

from contextlib import suppress
from functools import partial

from pipeline.gates import wording
from pipeline.gates.notices import Notice
from pipeline.jira.client.api import JiraRefused
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import JiraIssue
from pipeline.jira.events import Person
from pipeline.jira.following import look_up
from pipeline.jira.markup.text import inert_wiki, monospace
from pipeline.jira.people import People
from pipeline.jira.reading import ANSWER_MARKER
from pipeline.requests.telling import tell
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.states import HELD
from pipeline.runs.trace import pack, trace_of
from pipeline.services import Services
from pipeline.store.jobs import Lease
from pipeline.untrusted.outgoing import clip
from templates import render

PROSE_LIMIT = 5000
"""Escaping can make a text five times as long, and a comment holds 32,767 characters."""


def post_notices(services: Services, jira: Jira, lease: Lease, change: Change, runs: list[Run]) -> None:
    tell(services.store, lease, change, runs, "jira", partial(_post, services, jira, change))


def _post(services: Services, jira: Jira, change: Change, run: Run, notice: Notice) -> None:
    if not (_concerns_the_ticket(change, run, notice) and (issue := look_up(jira, change))):
        return
    people = People(jira, services.settings.jira, issue)
    first = (people.account_of(name) for name in (notice.person or "", *change.requesters))
    accounts = [account] if (account := next(filter(None, first), None)) else []
    if run.state in HELD and not (account and people.may_decide(Person(account=account), change)):
        accounts = list(services.settings.jira.approver_users) or accounts
    text = render(
        "jira/notice.txt",
        to=" ".join(map(jira.mention, accounts)),
        run=run,
        change=change,
        notice=notice,
        wording=wording,
        url=services.run_url(run.id),
        prose=lambda text: inert_wiki(clip(text, PROSE_LIMIT)),
        span=lambda text: monospace(clip(text, 200)),
    )
    trace = pack([trace_of(change, [run])]) if change.only_answers else ""  # they have no status comment
    with suppress(JiraRefused):  # the status comment is refused too, and that is reported
        jira.ensure_comment(
            issue, f"{ANSWER_MARKER if notice.event == 'answered' else 'notice'} {notice.key}", text, trace
        )


def _concerns_the_ticket(change: Change, run: Run, notice: Notice) -> bool:
    """What a person asked for on the pull request is told there, unless only the ticket may show it."""
    only_here = change.confidential and notice.event in ("held", "expiring", "question", "answered")
    return notice.event == "merged" or only_here or run.request.automatic or not run.request.on_pull


def tell_of_a_reply(jira: Jira, people: People, issue: JiraIssue, run: Run) -> None:
    account = people.account_of(run.request.by)
    text = (
        "The reporter has replied to Fixbox's question. "
        "Comment {{yes}} to go on with their answer, or reply with your own."
    )
    jira.ensure_comment(
        issue, f"notice {run.id}-reply", f"{jira.mention(account) if account else ''} {text}".strip()
    )
