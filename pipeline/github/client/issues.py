"""Issues, and the conversation on an issue or a pull request."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from pipeline.github.client.access import Access
from pipeline.github.client.api import fit, write_once
from pipeline.github.client.errors import NotFound
from pipeline.github.client.records import DELETED_USER, Comment, Issue, IssueEdit

C = TypeVar("C", bound=Comment)

_EDITS = """
lastEditedAt
editor { login }
timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) {
  nodes { ... on RenamedTitleEvent { createdAt actor { login } } }
}
"""
EDITS_QUERY = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) { ... on Issue { EDITS } ... on PullRequest { EDITS } }
  }
}
""".replace("EDITS", _EDITS)


class Issues:
    def __init__(self, access: Access, own_login: Callable[[], str]) -> None:
        self._access = access
        self._own_login = own_login

    def get(self, number: int) -> Issue:
        return Issue.read(self._access.get(f"/issues/{number}"))

    def last_edits(self, number: int) -> list[IssueEdit]:
        """The last edit of the body and the last of the title, oldest first.

        Empty on a server that has no GraphQL endpoint.
        """

        def ask(api: Any, root: str) -> Any:
            owner, name = root.split("/")[2:]
            return api.graphql(EDITS_QUERY, owner=owner, name=name, number=number)

        try:
            item = self._access.call(ask)["repository"]["issueOrPullRequest"]
        except NotFound:
            self.get(number)
            return []
        found = [(each["createdAt"], each["actor"]) for each in item["timelineItems"]["nodes"]]
        found.append((item["lastEditedAt"], item["editor"]))
        edits = [
            IssueEdit(datetime.fromisoformat(at), who["login"] if who else DELETED_USER)
            for at, who in found
            if at
        ]
        return sorted(edits, key=lambda edit: edit.at)

    def comments(self, number: int) -> list[Comment]:
        return [Comment.read(each) for each in self._access.all(f"/issues/{number}/comments")]

    def own_comment(self, number: int, marker: str) -> Comment | None:
        login = self._own_login()
        ours = [each for each in self.comments(number) if find_marked([each], marker, login)]
        # GitHub has no rule against a second copy, and a worker that was frozen can write one late.
        for copy in ours[1:]:
            with suppress(NotFound):
                self._access.send("DELETE", f"/issues/comments/{copy.id}")
        return next(iter(ours), None)

    def ensure_comment(self, number: int, marker: str, body: str) -> Comment:
        """Our one comment with this marker says `body`: it is written, edited in place or left alone."""
        text = marked(marker, body)

        def look_for_text() -> Comment | None:
            return found if (found := self.own_comment(number, marker)) and found.body == text else None

        existing = self.own_comment(number, marker)
        if existing and existing.body == text:
            return existing
        verb, path = ("PATCH", f"comments/{existing.id}") if existing else ("POST", f"{number}/comments")
        return write_once(
            lambda: Comment.read(self._access.send(verb, f"/issues/{path}", {"body": text})), look_for_text
        )


def marked(marker: str, body: str) -> str:
    return fit(f"{_tag(marker)}\n{body}").rstrip()


def find_marked(comments: Iterable[C], marker: str, login: str) -> C | None:
    # Anyone can copy a marker, and quoted text can carry one into a comment of ours, but not to its start.
    ours = (each for each in comments if each.author == login and each.body.startswith(_tag(marker)))
    return next(ours, None)


def _tag(marker: str) -> str:
    return f"<!-- fixbox:{marker} -->"
