"""Reading back what Fixbox has done on GitHub. Only what the App itself wrote counts."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from pipeline.github.client.errors import NotFound
from pipeline.github.client.records import Comment, PullRequest, is_login
from pipeline.github.forge import GitHubForge
from pipeline.github.traces import traces_in, traces_in_description
from pipeline.requests.recovering import is_news, recover, ticket_in
from pipeline.runs.change import ASKING, VERIFYING, Change, PullLink
from pipeline.runs.identifiers import text_digest
from pipeline.runs.states import State
from pipeline.runs.trace import Trace, TracedRun
from pipeline.services import Services
from pipeline.untrusted.commands import parse_command
from pipeline.untrusted.incoming import clean_plain

REPAIR_CHECK = "fixbox/repair"
CHANGE_ID = re.compile(r"[0-9a-f]{12}(?![0-9a-f])")
"""Every branch of ours has one in its name."""
_CLOCKS_DIFFER = timedelta(minutes=5)


def recall_change(services: Services, forge: GitHubForge, change: Change) -> None:
    pull = change.pull or change.verified_pull
    if change.issue:
        recall_issue(services, forge, change.issue, None if pull else change.created_at)
    elif change.asked_on:
        with suppress(NotFound):
            is_pull = forge.api.issues.get(change.asked_on).is_pull
            _recall(services, forge, change.asked_on, _own_comments(forge, change.asked_on, inline=is_pull))
    elif not (pull or change.only_answers):
        recall_opened(services, forge, change.subject, change.created_at)
        runs = services.store.runs.of_change(change.id)
        recall_repair(services, forge, (run.request.failed_head for run in runs))
    if pull:
        recall_pull(services, forge, pull.number)


def recall_issue(
    services: Services, forge: GitHubForge, number: int, since: datetime | None
) -> list[Comment]:
    """Returns our comments there. `since` is when the request in question was made."""
    comments = _own_comments(forge, number)
    traces = [trace for each in comments for trace in traces_in(each.body)]
    if since and since - _CLOCKS_DIFFER < services.started_at:  # it opens before any comment says so
        recall_opened(services, forge, f"issue:{number}", since, traces)
    _recall(services, forge, number, comments)
    return comments


def recall_pull(
    services: Services, forge: GitHubForge, number: int, *, inline: bool = False, author: str | None = None
) -> list[Comment]:
    """Returns our comments there; with `inline`, those in review threads too."""
    comments = _own_comments(forge, number, inline=inline)
    traces = [trace for each in comments for trace in traces_in(each.body)]
    may_be_ours = author in (None, forge.own_login)
    if may_be_ours and not services.store.changes.with_pull(forge.repository.name, number):
        with suppress(NotFound):
            if _is_ours(forge, pull := forge.api.pulls.get(number)):
                described = _described(forge, pull)
                if issue := _issue_of(described):
                    on_issue = _own_comments(forge, issue)
                    _recall(services, forge, issue, on_issue)
                    traces += [trace for each in on_issue for trace in traces_in(each.body)]
                _recall_described(services, forge, pull, described, traces)
    _recall(services, forge, number, comments)
    return comments


def recall_opened(
    services: Services, forge: GitHubForge, subject: str, since: datetime, told: Iterable[Trace] = ()
) -> None:
    """Our pull requests on this subject that the database does not know."""
    for pull in reversed(forge.api.pulls.opened_since(since - _CLOCKS_DIFFER)):
        if not _is_ours(forge, pull) or services.store.changes.with_pull(forge.repository.name, pull.number):
            continue
        if (described := _described(forge, pull)).subject == subject:
            _recall_described(services, forge, pull, described, told)
            _recall(services, forge, pull.number, _own_comments(forge, pull.number))


def recall_branch(services: Services, forge: GitHubForge, branch: str | None) -> None:
    """Costs no request unless the branch is named as ours are."""
    if branch and CHANGE_ID.search(branch) and (pull := forge.api.pulls.for_branch(branch)):
        recall_pull(services, forge, pull.number)


def recall_repair(services: Services, forge: GitHubForge, heads: Iterable[str | None]) -> None:
    """A branch's repair that opened no pull request has only its check on the red commit."""
    for head in filter(None, heads):
        if check := forge.api.checks.own(REPAIR_CHECK, head):
            for trace in traces_in(check.summary):
                _take(services, forge, trace)


def _own_comments(forge: GitHubForge, number: int, *, inline: bool = False) -> list[Comment]:
    try:
        said = [
            *forge.api.issues.comments(number),
            *(forge.api.pulls.inline_comments(number) if inline else ()),
        ]
    except NotFound:
        return []
    return [each for each in said if each.author == forge.own_login]


def _is_ours(forge: GitHubForge, pull: PullRequest) -> bool:
    return pull.author == forge.own_login and not pull.is_fork and bool(CHANGE_ID.search(pull.head_branch))


def _recall(services: Services, forge: GitHubForge, number: int, comments: list[Comment]) -> None:
    """A trace speaks only of the issue or pull request that it stands on."""
    subjects = [f"{kind}{number}" for kind in ("issue:", "pull:", ASKING, VERIFYING)]
    for comment in comments:
        for trace in traces_in(comment.body):
            if trace.subject in subjects or trace.pull == number:
                _take(services, forge, trace, found_on=number)


def _recall_described(
    services: Services, forge: GitHubForge, pull: PullRequest, trace: Trace, told: Iterable[Trace]
) -> None:
    """A description's trace is of the first commit alone, so a comment that knows of that knows more."""
    first = trace.runs[0]
    if any(run.head for each in told if each.change == trace.change for run in each.runs):
        return
    # The worker that has just opened it is about to say so itself, and has the proof to go with it.
    if not services.store.changes.with_commit(forge.repository.name, first.head or "", None):
        _take(services, forge, trace, found_on=pull.number)


def _described(forge: GitHubForge, pull: PullRequest) -> Trace:
    traces = [
        each for each in traces_in_description(pull.body) if each.runs and each.change in pull.head_branch
    ]
    return replace(traces[-1], pull=pull.number) if traces else _read_off(forge, pull)


def _read_off(forge: GitHubForge, pull: PullRequest) -> Trace:
    """For a description that has no trace: an earlier release wrote it, or a person took the trace out."""

    def last(pattern: str) -> str | None:
        return next(reversed(re.findall(pattern, pull.body.replace("\r", ""))), None)

    issue, by = last(r"(?m)^Fixes #([0-9]{1,9})\b"), last(r"(?m)^Requested by @([\w-]+)\.$")
    run = TracedRun(
        id=last(r"· \[?run `?([0-9a-f]{12})\b") or text_digest(pull.url)[:12],
        by=by or "someone",
        at=pull.created_at,
        state=State.IN_REVIEW,
        head=pull.head_sha,
        published_at=pull.created_at,
    )
    return Trace(
        change=CHANGE_ID.findall(pull.head_branch)[-1],
        source="github",
        repository=forge.repository.name,
        subject=f"issue:{issue}" if issue else f"pull:{pull.number}",
        at=pull.created_at,
        requesters=(by,) if by else (),
        pull=pull.number,
        shared=True,  # nothing says whose its commits are
        runs=(run,),
    )


def _issue_of(trace: Trace) -> int | None:
    return _number_after("issue:", trace)


def _number_after(kind: str, trace: Trace) -> int | None:
    return int(found[1]) if (found := re.fullmatch(f"{kind}([0-9]{{1,9}})", trace.subject)) else None


def _take(services: Services, forge: GitHubForge, trace: Trace, found_on: int | None = None) -> None:
    if is_news(services.store, trace):
        with suppress(NotFound):
            if draft := _confirmed(services, forge, trace, found_on):
                recover(services, trace, draft)


def _confirmed(
    services: Services, forge: GitHubForge, trace: Trace, found_on: int | None = None
) -> Change | None:
    """The trace's change, with all that GitHub can say of it taken from GitHub. None if they disagree."""
    ticket = ticket_in(trace) if trace.source in services.sources else None
    draft = Change(
        id=trace.change,
        source=trace.source if ticket else "github",
        repository=forge.repository,
        subject=trace.subject,
        title="",
        state=trace.state,
        requesters=trace.requesters,
        issue=_issue_of(trace),
        asked_on=_number_after(ASKING, trace),
        ticket=ticket,
        shared=trace.shared,
        created_at=trace.at,
    )
    if trace.pull:
        return _with_pull(services, forge, draft, forge.api.pulls.get(trace.pull))
    title = forge.api.issues.get(found_on).title if found_on else "Repair a red build"
    return replace(draft, title=clean_plain(title).text)


def _with_pull(services: Services, forge: GitHubForge, draft: Change, pull: PullRequest) -> Change | None:
    link = PullLink(number=pull.number, url=pull.url, ours=_is_ours(forge, pull), fork=pull.is_fork)
    draft = replace(draft, title=clean_plain(pull.title).text)
    if draft.subject.startswith(VERIFYING):
        return replace(draft, verified_pull=replace(link, ours=False))
    known = services.store.changes.with_pull(forge.repository.name, pull.number)
    belongs = draft.id in pull.head_branch if link.ours else draft.subject == f"pull:{pull.number}"
    if not belongs or (known and known.id != draft.id):
        return None
    # Whoever could have taken their own name out of the description cannot pass the gate either.
    edits = forge.api.issues.last_edits(pull.number) if link.ours and not known else []
    editors = [each.editor for each in edits if is_login(each.editor)]
    described = _described(forge, pull).requesters if link.ours else () if known else _askers(forge, pull)
    return replace(
        draft,
        state="open" if pull.is_open else draft.state,
        requesters=tuple(dict.fromkeys((*draft.requesters, *described, *editors))),
        pull=link,
        target=pull.base_branch,
        branch=None if pull.is_fork else pull.head_branch,
        shared=draft.shared or not link.ours,
    )


def _askers(forge: GitHubForge, pull: PullRequest) -> tuple[str, ...]:
    """From their own comments, since on a person's pull request they could edit their names out of ours."""
    said = [*forge.api.issues.comments(pull.number), *forge.api.pulls.inline_comments(pull.number)]
    typed = ((each, parse_command(each.body, forge.github.slug)) for each in said if not each.is_bot)
    return tuple(each.author for each, command in typed if command and command.asks_for_work)
