"""Jira Cloud and Data Center, through version 2 of the REST API. Every write is safe to repeat."""

import hashlib
import re
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError

from pipeline.config.settings import Settings
from pipeline.errors import FixboxError
from pipeline.jira.client.api import JiraApi, JiraRefused
from pipeline.jira.client.records import (
    TRACE_PROPERTY,
    Attachment,
    History,
    JiraComment,
    JiraIssue,
    Model,
    Transition,
    User,
)

_FIELDS = (
    "summary,description,project,status,labels,components,assignee,creator,reporter,security,"
    "attachment,created"
)
_INTERNAL: dict[str, Any] = {"key": "sd.public.comment", "value": {"internal": True}}
_PAGE = 100


class Jira:
    """Thread-safe. Keep one for each process: it remembers a rate limit and a rejected token."""

    def __init__(self, settings: Settings) -> None:
        self.api = JiraApi(settings)
        self._site = settings.jira.url

    @cached_property
    def me(self) -> User:
        return _read(User, self.api.call("GET", "myself"))

    @property
    def is_cloud(self) -> bool:
        return self.me.cloud_id is not None

    def is_me(self, account: str | None) -> bool:
        return account is not None and account in (self.me.account, self.me.user_key)

    def url_of(self, issue: JiraIssue) -> str:
        return f"{self._site}/browse/{issue.key}"

    def user(self, account: str) -> User:
        query = {"accountId" if self.is_cloud else "username": account, "expand": "groups,applicationRoles"}
        return _read(User, self.api.call("GET", "user", None, **query))

    def issue(self, id_or_key: str, *, history: bool = False) -> JiraIssue:
        query = {"fields": _FIELDS, **({"expand": "changelog"} if history else {})}
        return self._with_all_pages(
            _read(JiraIssue, self.api.call("GET", f"issue/{quote(id_or_key)}", None, **query))
        )

    def comments(self, issue: JiraIssue) -> list[JiraComment]:
        pages = self._pages(f"issue/{issue.id}/comment", "comments", expand="properties")
        return [_read(JiraComment, comment) for comment in pages]

    def search(self, jql: str) -> Iterator[JiraIssue]:
        """Each comes with its history and comments."""
        query = {
            "jql": jql,
            "fields": "summary,description,labels,assignee,creator,created,comment",
            "expand": "changelog",
        }
        found = self._cloud_search(query) if self.is_cloud else self._pages("search", "issues", **query)
        return (self._with_all_pages(_read(JiraIssue, issue)) for issue in found)

    def download(self, attachment: Attachment, limit: int) -> bytes:
        # The address that Jira lists is not followed, so the token goes to no other host.
        if self.is_cloud:
            path, query = f"/rest/api/2/attachment/content/{attachment.id}", {"redirect": "false"}
        else:
            path, query = f"/secure/attachment/{attachment.id}/{quote(attachment.filename, safe='')}", {}
        return self.api.fetch("GET", path, None, query, limit)

    def ensure_comment(self, issue: JiraIssue, marker: str, text: str, trace: str = "") -> None:
        """One comment of ours for each marker. On a service desk it is an internal note."""
        found = self._marked(issue, marker)
        value = {"packed": trace}
        if found and self._shows(found, text):
            # By itself, since an edit would move the time from which a plan counts as shown.
            if trace and found.trace != trace:
                self.api.call("PUT", f"comment/{found.id}/properties/{TRACE_PROPERTY}", value)
            return
        body = f"{text}\n\n{{color:#6b778c}}fixbox {marker} {_fingerprint(text)}{{color}}"
        properties = [_INTERNAL] * issue.service_desk + [{"key": TRACE_PROPERTY, "value": value}] * bool(
            trace
        )
        content = {"body": body, **({"properties": properties} if properties else {})}
        if found:
            self.api.call("PUT", f"issue/{issue.id}/comment/{found.id}", content)
        else:
            self.api.call("POST", f"issue/{issue.id}/comment", content)

    def shown_since(self, issue: JiraIssue, marker: str, text: str) -> datetime | None:
        """Since when, by Jira's clock, our comment has said just this."""
        found = self._marked(issue, marker)
        return found.written if found and self._shows(found, text) else None

    def _marked(self, issue: JiraIssue, marker: str) -> JiraComment | None:
        return next((comment for comment in self.comments(issue) if self.has_marker(comment, marker)), None)

    def has_marker(self, comment: JiraComment, marker: str) -> bool:
        return self.is_me(comment.author.account) and f"fixbox {marker} " in _last_line(comment)

    def mention(self, account: str) -> str:
        """Empty for a name that could break out of the brackets."""
        if not re.fullmatch(r"[\w.@:+-]+", account):
            return ""
        return f"[~accountid:{account}]" if self.is_cloud else f"[~{account}]"

    def _shows(self, comment: JiraComment, text: str) -> bool:
        # Cloud stores a document and hands back markup of its own, so the bodies cannot be compared.
        return _fingerprint(text) in _last_line(comment) and self.is_me(
            (comment.editor or comment.author).account
        )

    def ensure_link(self, issue: JiraIssue, url: str, title: str, *, resolved: bool) -> None:
        link = {"url": url, "title": title[:255], "status": {"resolved": resolved}}
        self.api.call("POST", f"issue/{issue.id}/remotelink", {"globalId": url[:255], "object": link})

    def ensure_status(self, issue: JiraIssue, status: str) -> None:
        if issue.status.casefold() == status.casefold():
            return
        path = f"issue/{issue.id}/transitions"
        offered = [_read(Transition, item) for item in _list(self.api.call("GET", path), "transitions")]
        for transition in offered:
            if transition.status.casefold() == status.casefold():
                self.api.call("POST", path, {"transition": {"id": transition.id}})
                return
        if not offered:
            raise JiraRefused("Jira offers Fixbox no transition; grant its account Transition issues.")
        raise JiraRefused(
            f"No transition leads there from {issue.status}, only to "
            f"{', '.join(item.status for item in offered)}; correct the workflow or `jira.transitions`."
        )

    def _with_all_pages(self, issue: JiraIssue) -> JiraIssue:
        """Cloud embeds only part of a long history or conversation."""
        if issue.history_count > len(issue.history):
            entries = self._pages(f"issue/{issue.id}/changelog", "values")
            issue = issue.model_copy(update={"history": tuple(_read(History, entry) for entry in entries)})
        if issue.comment_count > len(issue.comments):
            issue = issue.model_copy(update={"comments": tuple(self.comments(issue))})
        return issue

    def _pages(self, path: str, name: str, **query: str) -> Iterator[Any]:
        start = 0
        while True:
            page = self.api.call("GET", path, None, startAt=start, maxResults=_PAGE, **query)
            items = _list(page, name)
            yield from items
            start += len(items)
            if not items or start >= page.get("total", 0):
                return

    def _cloud_search(self, query: dict[str, str]) -> Iterator[Any]:
        while True:
            page = self.api.call("GET", "search/jql", None, maxResults=_PAGE, **query)
            yield from _list(page, "issues")
            if page.get("nextPageToken") in (None, query.get("nextPageToken")):
                return
            query = {**query, "nextPageToken": page["nextPageToken"]}


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _last_line(comment: JiraComment) -> str:
    return comment.body.strip().rpartition("\n")[2] if isinstance(comment.body, str) else ""


def _list(page: Any, name: str) -> list[Any]:
    items = page.get(name) if isinstance(page, dict) else None
    if not isinstance(items, list):
        raise FixboxError(f"Jira's answer has no `{name}`; check that `jira.url` is Jira's base address.")
    return items


def _read(model: type[Model], data: Any) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise FixboxError(
            f"Jira's answer has no usable `{field}`; check that `jira.url` is Jira's base address."
        ) from None
