"""A request from an issue or a pull request, built from its text as it stood when a writer asked."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

from pipeline.github.client.records import Comment, Issue
from pipeline.github.events import CommentCreated, Subject
from pipeline.github.forge import GitHubForge
from pipeline.requests.commands import Refusal
from pipeline.requests.reopen import reopen
from pipeline.requests.report import read_report
from pipeline.runs.change import Change, PullLink
from pipeline.runs.request import Omission, Request
from pipeline.services import Services
from pipeline.untrusted.commands import parse_command
from pipeline.untrusted.incoming import clean_markdown, clean_plain
from pipeline.untrusted.outgoing import clip
from templates import render

RECENT_EDIT = timedelta(minutes=1)
COMMENTS = 20
COMMENT_LIMIT = 6000


def change_for(services: Services, forge: GitHubForge, number: int, *, is_pull: bool) -> Change | None:
    changes, name = services.store.changes, forge.repository.name
    if not is_pull:
        return changes.on_subject(f"issue:{number}", name)
    if found := changes.with_pull(name, number):
        return found
    # GitHub can tell us of our own pull request before we have recorded it.
    pull = forge.api.pulls.get(number)
    found = None if pull.is_fork else changes.with_commit(name, pull.head_sha, pull.head_branch)
    return found if found and found.pull is None and found.branch == pull.head_branch else None


def open_change_on(services: Services, forge: GitHubForge, number: int) -> Change | None:
    """A pull request keeps one change for life: a second would forget who asked, and what we pushed."""
    change = change_for(services, forge, number, is_pull=True)
    if change is None or change.state == "open":
        return change
    if not forge.api.pulls.get(number).is_open:
        raise Refusal("This pull request is closed; reopen it first.")
    if (change := reopen(services.store, change)).state != "open":
        raise Refusal("This change was rejected, or a newer one has taken its place; ask where it began.")
    return change


def persons_pull(forge: GitHubForge, number: int, title: str) -> Change:
    """A draft change for work on a branch that is not ours."""
    pull = forge.api.pulls.get(number)
    if not pull.is_open:
        raise Refusal("This pull request is closed; reopen it first.")
    if not pull.is_fork and pull.head_branch == forge.default_branch():
        raise Refusal(f"This pull request comes from {pull.head_branch}, and Fixbox never pushes to that.")
    return Change(
        source="github",
        repository=forge.repository,
        subject=f"pull:{number}",
        title=title,
        pull=PullLink(number=number, url=pull.url, ours=False, fork=pull.is_fork),
        target=pull.base_branch,
        branch=None if pull.is_fork else pull.head_branch,
        shared=True,
    )


def read_subject(forge: GitHubForge, subject: Subject | Issue, by: str, at: datetime) -> tuple[str, Request]:
    title, request = read_report(subject.title, subject.body, by=by)
    for edit in forge.api.issues.last_edits(subject.number):
        # Only the last edit is known, so one after the request may be covering for one just before it.
        if edit.at > at - RECENT_EDIT and edit.editor != by and not forge.api.can_write(edit.editor):
            raise Refusal(
                f"{edit.editor}, who has no write access, edited this within a minute before the request, "
                "or since; read it again, and ask once more when a minute has passed."
            )
    discussion, dropped = read_discussion(forge, subject.number, at)
    report = f"{request.report}\n\n{discussion}".strip()
    return title, replace(request, report=report, dropped=(*request.dropped, *dropped))


def read_discussion(forge: GitHubForge, number: int, at: datetime) -> tuple[str, tuple[Omission, ...]]:
    """What writers had said by then, and what was withheld."""
    return _writers_words(forge, forge.api.issues.comments(number), at)


def read_thread(forge: GitHubForge, event: CommentCreated) -> tuple[str, tuple[Omission, ...]]:
    """The same for the review thread that a command was written in, if it was."""
    if not event.thread_id:
        return "", ()
    comments = forge.api.pulls.inline_comments(event.subject.number)
    thread = [each for each in comments if each.thread_id == event.thread_id]
    words, dropped = _writers_words(forge, thread, event.at)
    line = f", line {event.line}" if event.line else ""
    return f"About {clean_plain(event.path or '').text}{line}:\n\n{words}".strip(), dropped


def _writers_words(
    forge: GitHubForge, comments: Iterable[Comment], at: datetime
) -> tuple[str, tuple[Omission, ...]]:
    can_write = cache(forge.api.can_write)
    kept: list[tuple[str, str]] = []
    dropped: list[Omission] = []
    said = [
        each
        for each in comments
        if not each.is_bot and each.created_at <= at and not parse_command(each.body)
    ]
    for comment in said[-COMMENTS:]:
        by = f"by {comment.author}"
        if comment.updated_at > at:
            dropped.append(Omission(kind="a comment edited after the request", content=by))
        elif not can_write(comment.author):
            dropped.append(Omission(kind="a comment by someone without write access", content=by))
        else:
            text = clean_markdown(comment.body)
            kept.append((comment.author, clip(text.text, COMMENT_LIMIT)))
            dropped += text.dropped
    return render("requests/discussion.md", comments=kept).strip(), tuple(dropped)
