"""A review: an approval is recorded with its commit, and "Request changes" starts one follow-up."""

from dataclasses import replace
from datetime import timedelta

from pipeline.github import commands
from pipeline.github.events import CommentCreated, ReviewDismissed, ReviewSubmitted, Subject
from pipeline.github.forge import GitHubForge
from pipeline.github.reading import change_for, open_change_on
from pipeline.github.rendering import sentence
from pipeline.requests.commands import Refusal, Start
from pipeline.requests.dispatch import dispatch
from pipeline.runs.change import Change
from pipeline.runs.request import Omission, Request
from pipeline.runs.reviews import Approval, Gate
from pipeline.services import Services
from pipeline.untrusted.commands import parse_command
from pipeline.untrusted.incoming import clean_markdown, clean_plain
from pipeline.untrusted.outgoing import clip, code_block
from templates import render

HUNK_LINES = 6
REVIEW_LIMIT = 100_000
SUBMITTING = timedelta(seconds=5)
"""Submitting a review may touch its comments a moment after the review's own time."""


def reviewed(services: Services, forge: GitHubForge, event: ReviewSubmitted | ReviewDismissed) -> str:
    change = change_for(services, forge, event.pull.number, is_pull=True)
    if change:
        _record(services, change, event)
    if isinstance(event, ReviewSubmitted) and not event.sender.is_bot:
        if change and change.own_branch and commands.asks_for_a_follow_up(event.state, event.body):
            return _follow_up(services, forge, change, event)
        if parse_command(event.body):
            return commands.commented(services, forge, _as_comment(forge, event))
    if change is None:
        raise Refusal("Fixbox did not touch this pull request.")
    return "Looking at the merge gate again."


def _as_comment(forge: GitHubForge, event: ReviewSubmitted) -> CommentCreated:
    subject = Subject.model_validate(forge.api.issues.get(event.pull.number), from_attributes=True)
    facts = event.model_dump(include={"key", "at", "sender", "installation_id", "repository", "body"})
    return CommentCreated(**facts, subject=subject, comment_id=event.review_id, url=subject.url)


def _record(services: Services, change: Change, event: ReviewSubmitted | ReviewDismissed) -> None:
    with services.store.edit(change.id) as edit:
        if isinstance(event, ReviewSubmitted) and event.state == "approved" and event.commit:
            # GitHub has been seen to move a review to a later commit; this is the one that was read.
            approval = Approval(
                gate=Gate.MERGE,
                by=event.sender.login,
                digest=event.commit,
                review=event.review_id,
                at=event.at,
            )
            if approval not in edit.change.approvals:
                edit.save_change(replace(edit.change, approvals=(*edit.change.approvals, approval)))
        edit.schedule("report")


def _follow_up(services: Services, forge: GitHubForge, change: Change, event: ReviewSubmitted) -> str:
    by, number = event.sender.login, event.pull.number
    if not forge.api.can_write(by):
        raise Refusal(f"{by} has no write access, so their review starts nothing.")
    body = clean_markdown(event.body)
    comments, threads, dropped = [], [], list(body.dropped)
    said = [event.body]
    for comment in forge.api.pulls.inline_comments(number, event.review_id):
        if comment.author != by or comment.updated_at > max(event.at, comment.created_at) + SUBMITTING:
            dropped.append(Omission(kind="a comment edited after the request", content=f"on {comment.path}"))
            continue
        text = clean_markdown(comment.body)
        hunk = clean_plain("\n".join(comment.diff_hunk.split("\n")[-HUNK_LINES:])).text
        code = code_block(hunk, "diff", exact=True) if hunk else ""
        comments.append({"path": comment.path, "line": comment.line, "code": code, "text": text.text})
        threads.append(comment.thread_id)
        said.append(comment.body)
        dropped += text.dropped
    instructions = clip(render("requests/review.md", body=body.text, comments=comments), REVIEW_LIMIT)
    request = Request(
        kind="review",
        by=by,
        instructions=instructions,
        dropped=tuple(dropped),
        plan_first=any(command and command.verb == "plan" for command in map(parse_command, said)),
        on_pull=True,
        threads=tuple(dict.fromkeys(threads)),
    )
    try:
        if not instructions:
            raise Refusal("The review does not say what to change; add it with `/fixbox fix ...`.")
        change = open_change_on(services, forge, number) or change
        return dispatch(services, commands.sender_of(event), Start(change, request)).summary
    except Refusal as refusal:
        forge.api.issues.ensure_comment(number, f"reply:review-{event.review_id}", sentence(str(refusal)))
        raise
