"""A request from an issue or a pull request, built from its text as it stood when a writer asked."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cache

from pipeline.github.client.records import Comment, Issue
from pipeline.github.events import CommentCreated, Subject
from pipeline.ports import GitHubPlace
from pipeline.requests.start import Refusal, read_report
from pipeline.runs.change import Change, Pull
from pipeline.runs.run import Request
from pipeline.runs.states import State
from pipeline.services import Services
from pipeline.untrusted.commands import parse_command
from pipeline.untrusted.incoming import clean_markdown, clean_plain
from pipeline.untrusted.outgoing import clip
from templates import render

RECENT_EDIT = timedelta(minutes=1)
COMMENTS = 20
COMMENT_LIMIT = 6000


def change_for(services: Services, place: GitHubPlace, number: int, *, is_pull: bool) -> Change | None:
    changes, name = services.store.changes, place.repository.name
    if not is_pull:
        return changes.on_subject(f"issue:{number}", name)
    if found := changes.with_pull(name, number):
        return found
    # GitHub can tell us of our own pull request before we have recorded it.
    pull = place.api.pulls.get(number)
    found = None if pull.is_fork else changes.with_commit(name, pull.head_sha, pull.head_branch)
    return found if found and found.pull is None and found.branch == pull.head_branch else None


def reopen(services: Services, change: Change) -> Change:
    """For a closed change whose pull request is open again, unless a newer change has its subject."""
    newest = services.store.changes.on_subject(change.subject, change.repository.name)
    with services.store.edit(change.id) as edit:
        if (
            newest
            and newest.id == change.id
            and edit.change.state == "closed"
            and not edit.change.closing_pull
        ):
            edit.update_change(state="open")
            for run in edit.runs():
                if run.published_at and run.state is State.CLOSED and run.head == change.head:
                    edit.move(run, State.IN_REVIEW)
        return edit.change


def open_change_on(services: Services, place: GitHubPlace, number: int) -> Change | None:
    """A pull request keeps one change for life: a second would forget who asked, and what we pushed."""
    change = change_for(services, place, number, is_pull=True)
    if change is None or change.state == "open":
        return change
    if not place.api.pulls.get(number).is_open:
        raise Refusal("This pull request is closed; reopen it first.")
    if (change := reopen(services, change)).state != "open":
        raise Refusal("This change was rejected, or a newer one has taken its place; ask where it began.")
    return change


def persons_pull(place: GitHubPlace, number: int, title: str) -> Change:
    """A draft change for work on a branch that is not ours."""
    pull = place.api.pulls.get(number)
    if not pull.is_open:
        raise Refusal("This pull request is closed; reopen it first.")
    if not pull.is_fork and pull.head_branch == place.default_branch():
        raise Refusal(f"This pull request comes from {pull.head_branch}, and Fixbox never pushes to that.")
    return Change(
        source="github",
        repository=place.repository,
        subject=f"pull:{number}",
        title=title,
        pull=Pull(number=number, url=pull.url, ours=False, fork=pull.is_fork),
        target=pull.base_branch,
        branch=None if pull.is_fork else pull.head_branch,
        shared=True,
    )


def read_subject(place: GitHubPlace, subject: Subject | Issue, by: str, at: datetime) -> tuple[str, Request]:
    title, request = read_report(subject.title, subject.body, by=by)
    for edit in place.api.issues.last_edits(subject.number):
        # Only the last edit is known, so one after the request may be covering for one just before it.
        if edit.at > at - RECENT_EDIT and edit.editor != by and not place.api.can_write(edit.editor):
            raise Refusal(
                f"{edit.editor}, who has no write access, edited this within a minute before the request, "
                "or since; read it again, and ask once more when a minute has passed."
            )
    discussion, dropped = read_discussion(place, subject.number, at)
    report = f"{request.report}\n\n{discussion}".strip()
    return title, request.model_copy(update={"report": report, "dropped": (*request.dropped, *dropped)})


def read_discussion(place: GitHubPlace, number: int, at: datetime) -> tuple[str, tuple[str, ...]]:
    """What writers had said by then, and what was withheld."""
    return _writers_words(place, place.api.issues.comments(number), at)


def read_thread(place: GitHubPlace, event: CommentCreated) -> tuple[str, tuple[str, ...]]:
    """The same for the review thread that a command was written in, if it was."""
    if not event.thread_id:
        return "", ()
    comments = place.api.pulls.inline_comments(event.subject.number)
    thread = [each for each in comments if each.thread_id == event.thread_id]
    words, dropped = _writers_words(place, thread, event.at)
    line = f", line {event.line}" if event.line else ""
    return f"About {clean_plain(event.path or '').text}{line}:\n\n{words}".strip(), dropped


def _writers_words(
    place: GitHubPlace, comments: Iterable[Comment], at: datetime
) -> tuple[str, tuple[str, ...]]:
    can_write = cache(place.api.can_write)
    kept: list[tuple[str, str]] = []
    dropped: list[str] = []
    said = [
        each
        for each in comments
        if not each.is_bot and each.created_at <= at and not parse_command(each.body)
    ]
    for comment in said[-COMMENTS:]:
        if comment.updated_at > at:
            dropped.append(f"a comment edited after the request: by {comment.author}")
        elif not can_write(comment.author):
            dropped.append(f"a comment by someone without write access: by {comment.author}")
        else:
            text = clean_markdown(comment.body)
            kept.append((comment.author, clip(text.text, COMMENT_LIMIT)))
            dropped += text.dropped
    return render("requests/discussion.md", comments=kept).strip(), tuple(dropped)
