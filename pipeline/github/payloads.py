"""Turns a webhook's body into one of our events, or says why it is of no interest."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from pipeline.github import events
from pipeline.github.client.errors import BadPayload
from pipeline.github.events import GitHubEvent
from pipeline.github.fields import Fields

__all__ = ["BadPayload", "Ignored", "parse"]

DELETED_USER = "ghost"


@dataclass(frozen=True)
class Ignored:
    reason: str


def parse(event_name: str, payload: Any, *, app_id: int | None = None) -> GitHubEvent | Ignored:
    """With `app_id`, the results of our own checks and re-runs of other Apps' are ignored."""
    if not isinstance(payload, dict):
        raise BadPayload("The payload must be a JSON object; send it as GitHub does.")
    body = Fields(payload)
    action = payload.get("action")
    name = f"{event_name}.{action}" if isinstance(action, str) else event_name
    if (read := _READERS.get(name)) is None:
        return Ignored(f"Fixbox does not act on {name[:80]!a}.")
    if app_id is not None and event_name in ("check_run", "check_suite"):
        ours = body.maybe_number(f"{event_name}.app.id") == app_id
        if ours and action == "completed":
            return Ignored("This is the result of Fixbox's own check.")
        if not ours and action != "completed":
            return Ignored("This check belongs to another App.")
    return read(body)


def _labelled(body: Fields) -> GitHubEvent | Ignored:
    if not body.has("label"):
        return Ignored("The event names no label.")
    item = body["issue" if body.has("issue") else "pull_request"]
    subject, label, at = _subject(body), body.text("label.name"), item.time("updated_at")
    facts = _facts(body, at, "labelled", subject.number, label, body.text("sender.login"), at)
    return events.IssueLabelled(**facts, subject=subject, label=label)


def _comment(body: Fields) -> GitHubEvent | Ignored:
    comment, inline = body["comment"], not body.has("issue")
    text, comment_id = comment.text("body", ""), comment.number("id")
    if inline and "/fixbox" not in text.lower():
        return Ignored("An inline comment with no command is read with its review.")
    return events.CommentCreated(
        **_facts(body, comment.time("created_at"), "inline" if inline else "comment", comment_id),
        subject=_subject(body),
        comment_id=comment_id,
        body=text,
        url=comment.text("html_url", ""),
        thread_id=(comment.maybe_number("in_reply_to_id") or comment_id) if inline else None,
        review_id=comment.maybe_number("pull_request_review_id"),
        path=comment.maybe_text("path"),
        line=comment.maybe_number("line") or comment.maybe_number("original_line"),
    )


def _issue_closed(body: Fields) -> GitHubEvent:
    number, at = body.number("issue.number"), body.time("issue.updated_at")
    return events.IssueClosed(**_facts(body, at, "issue", number, body.text("action"), at), number=number)


def _review_submitted(body: Fields) -> GitHubEvent | Ignored:
    review = body["review"]
    state: Any = review.text("state").lower()
    if state not in ("approved", "changes_requested", "commented"):
        return Ignored("The review is neither an approval, a request for changes nor a comment.")
    at = review.time("submitted_at") if review.has("submitted_at") else None
    return events.ReviewSubmitted(
        **_facts(body, at, "review", review.number("id")),
        pull=_pull(body),
        review_id=review.number("id"),
        state=state,
        commit=review.sha("commit_id") if review.has("commit_id") else None,
        body=review.text("body", ""),
    )


def _review_dismissed(body: Fields) -> GitHubEvent:
    review_id = body.number("review.id")
    return events.ReviewDismissed(
        **_facts(body, None, "dismissed", review_id),
        pull=_pull(body),
        review_id=review_id,
    )


def _pull_changed(body: Fields) -> GitHubEvent | Ignored:
    said = body.text("action")
    if said == "edited" and not body.has("changes.base"):
        return Ignored("Only the pull request's text was edited.")
    action: Any = {"synchronize": "synchronised", "edited": "retargeted"}.get(said, said)
    pull, at = _pull(body), body.time("pull_request.updated_at")
    facts = _facts(body, at, "pull", pull.number, action, pull.head_sha, at)
    return events.PullChanged(**facts, action=action, pull=pull)


def _workflow_run(body: Fields) -> GitHubEvent | Ignored:
    run = body["workflow_run"]
    return _build(
        run.maybe_text("conclusion"),
        **_facts(body, run.time("updated_at"), "workflow", run.number("id"), run.maybe_number("run_attempt")),
        source="workflow_run",
        name=run.text("name", "workflow"),
        head_sha=run.sha("head_sha"),
        head_branch=run.maybe_text("head_branch"),
        url=run.maybe_text("html_url"),
        workflow_run_id=run.number("id"),
    )


def _check_completed(body: Fields) -> GitHubEvent | Ignored:
    source: Literal["check_run", "check_suite"] = "check_run" if body.has("check_run") else "check_suite"
    check = body[source]
    if check.maybe_text("app.slug") == "github-actions":
        return Ignored("A workflow's checks are handled once, when the whole workflow ends.")
    if source == "check_run" and check.maybe_text("conclusion") == "success":
        return Ignored("A passing check is handled when its suite ends.")
    when = "completed_at" if source == "check_run" else "updated_at"
    at = check.time(when) if check.has(when) else None
    branch = check.maybe_text("head_branch") or check.maybe_text("check_suite.head_branch")
    return _build(
        check.maybe_text("conclusion"),
        **_facts(body, at, source, check.number("id"), check.maybe_text("conclusion"), at),
        source=source,
        name=check.maybe_text("name") or check.text("app.name", "check"),
        head_sha=check.sha("head_sha"),
        head_branch=branch,
        url=check.maybe_text("html_url"),
    )


def _status(body: Fields) -> GitHubEvent | Ignored:
    sha = body.sha("sha")
    branches = [each.text("name") for each in body.each("branches") if each.text("commit.sha", "") == sha]
    default = body.maybe_text("repository.default_branch")
    return _build(
        body.text("state"),
        **_facts(body, body.time("updated_at"), "status", body.number("id")),
        source="status",
        name=body.text("context"),
        head_sha=sha,
        head_branch=default if default in branches else next(iter(branches), None),
        url=body.maybe_text("target_url"),
    )


def _build(conclusion: str | None, **values: Any) -> GitHubEvent | Ignored:
    if conclusion in ("failure", "timed_out", "error"):
        return events.BuildFailed(**values)
    if conclusion in ("success", "neutral", "skipped"):
        return events.BuildPassed(**values)
    return Ignored("The build neither failed nor passed.")


def _check_pressed(body: Fields) -> GitHubEvent:
    check = body["check_run" if body.has("check_run") else "check_suite"]
    finished = check.maybe_text("completed_at") or check.maybe_text("updated_at")
    return events.CheckPressed(
        **_facts(body, None, "pressed", check.number("id"), finished, body.text("sender.login")),
        head_sha=check.sha("head_sha"),
    )


def _merge_group(body: Fields) -> GitHubEvent:
    group = body["merge_group"]
    last = re.search(r"/pr-([0-9]{1,9})-[0-9a-f]+$", group.text("head_ref"))
    return events.MergeGroupQueued(
        **_facts(body, None, "merge_group", group.sha("head_sha")),
        head_sha=group.sha("head_sha"),
        pull_number=int(last[1]) if last else None,
    )


def _repository_moved(body: Fields) -> GitHubEvent:
    owner, name = body.repository_name("repository.full_name").split("/")
    before = body["changes.owner.from"]
    owner = before.maybe_text("organization.login") or before.text("user.login", owner)
    name = body.text("changes.repository.name.from", name)
    return events.RepositoryMoved(**_facts(body, None), old_name=f"{owner}/{name}")


_INSTALLATION_ACTIONS: dict[str, Any] = {
    "created": "created",
    "deleted": "deleted",
    "suspend": "suspended",
    "unsuspend": "unsuspended",
    "new_permissions_accepted": "permissions",
}


def _installation(body: Fields) -> GitHubEvent:
    action = _INSTALLATION_ACTIONS.get(body.text("action"), "repositories")
    added = body.each("repositories" if action == "created" else "repositories_added")
    removed = body.each("repositories" if action == "deleted" else "repositories_removed")
    account = body["installation.account"]
    return events.InstallationChanged(
        key=None,
        at=datetime.now(UTC),
        sender=_sender(body),
        installation_id=body.number("installation.id"),
        action=action,
        account=account.maybe_text("login") or account.text("slug"),
        added=tuple(map(_repository, added)),
        removed=tuple(map(_repository, removed)),
    )


def _facts(body: Fields, at: datetime | None, *identity: object) -> dict[str, Any]:
    repository = _repository(body["repository"])
    return {
        "key": ":".join(map(str, ("github", repository.id, *identity))) if identity else None,
        "at": at or datetime.now(UTC),
        "sender": _sender(body),
        "installation_id": body.maybe_number("installation.id"),
        "repository": repository,
    }


def _sender(body: Fields) -> events.Actor:
    login = body.text("sender.login")
    is_bot = body.maybe_text("sender.type") == "Bot" or login.endswith("[bot]")
    return events.Actor(login=login, is_bot=is_bot)


def _repository(item: Fields) -> events.RepositoryRef:
    name = item.repository_name("full_name")
    return events.RepositoryRef(id=item.number("id"), full_name=name, private=item.flag("private"))


def _subject(body: Fields) -> events.Subject:
    item = body["issue" if body.has("issue") else "pull_request"]
    return events.Subject(
        number=item.number("number"),
        title=item.text("title"),
        body=item.text("body", ""),
        author=item.text("user.login", DELETED_USER),
        url=item.text("html_url", ""),
        is_pull=not body.has("issue") or item.has("pull_request"),
        is_open=item.text("state", "open") == "open",
    )


def _pull(body: Fields) -> events.PullRef:
    pull = body["pull_request"]
    return events.PullRef(
        number=pull.number("number"),
        author=pull.text("user.login", DELETED_USER),
        head_sha=pull.sha("head.sha"),
        head_branch=pull.text("head.ref"),
        base_branch=pull.text("base.ref"),
        is_fork=pull.maybe_number("head.repo.id") != body.number("repository.id"),
    )


_READERS: dict[str, Callable[[Fields], GitHubEvent | Ignored]] = {
    "issues.labeled": _labelled,
    "issues.closed": _issue_closed,
    "issues.deleted": _issue_closed,
    "issues.transferred": _issue_closed,
    "issue_comment.created": _comment,
    "pull_request.labeled": _labelled,
    "pull_request.opened": _pull_changed,
    "pull_request.synchronize": _pull_changed,
    "pull_request.reopened": _pull_changed,
    "pull_request.edited": _pull_changed,
    "pull_request.closed": _pull_changed,
    "pull_request_review.submitted": _review_submitted,
    "pull_request_review.dismissed": _review_dismissed,
    "pull_request_review_comment.created": _comment,
    "workflow_run.completed": _workflow_run,
    "check_run.completed": _check_completed,
    "check_run.rerequested": _check_pressed,
    "check_suite.completed": _check_completed,
    "check_suite.rerequested": _check_pressed,
    "status": _status,
    "merge_group.checks_requested": _merge_group,
    "repository.renamed": _repository_moved,
    "repository.transferred": _repository_moved,
    "installation_repositories.added": _installation,
    "installation_repositories.removed": _installation,
    **{f"installation.{action}": _installation for action in _INSTALLATION_ACTIONS},
}
