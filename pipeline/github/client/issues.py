"""Issues, and the conversation on an issue or a pull request."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from pipeline.errors import FixboxError
from pipeline.github.client.access import Access
from pipeline.github.client.api import BODY_BYTES, GitHubApi, fit, write_once
from pipeline.github.client.errors import NotFound
from pipeline.github.client.records import DELETED_USER, Comment, Issue, IssueEdit, Json

C = TypeVar("C", bound=Comment)

_EDITS = """
lastEditedAt
editor { __typename login }
userContentEdits(first: 20) { nodes { editedAt editor { __typename login } } }
timelineItems(last: 20, itemTypes: [RENAMED_TITLE_EVENT]) {
  nodes { ... on RenamedTitleEvent { createdAt actor { __typename login } } }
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
        """The latest edits of the body and of the title, oldest first.

        Empty on a server that has no GraphQL endpoint.
        """
        try:
            item = self._access.graphql(EDITS_QUERY, number=number)["issueOrPullRequest"]
        except NotFound:
            self.get(number)
            return []
        found = [(each["createdAt"], each["actor"]) for each in item["timelineItems"]["nodes"]]
        found.append((item["lastEditedAt"], item["editor"]))
        # The first is the edit above, and the last of all is the text that it was opened with.
        revisions = (item.get("userContentEdits") or {}).get("nodes") or []
        found += [
            (each["editedAt"], each["editor"]) for each in revisions[1 : -1 if len(revisions) < 20 else None]
        ]
        edits = [IssueEdit(datetime.fromisoformat(at), _login(who)) for at, who in found if at]
        return sorted(edits, key=lambda edit: edit.at)

    def comments(self, number: int) -> list[Comment]:
        return [Comment.read(each) for each in self._access.all(f"/issues/{number}/comments")]

    def as_html(self, number: int, *, is_pull: bool) -> str:
        """All of its text as GitHub renders it, where a private upload has a signed address."""

        def ask(api: GitHubApi, root: str) -> list[Any]:
            lists = [
                f"issues/{number}/comments",
                *[f"pulls/{number}/{each}" for each in ("comments", "reviews") if is_pull],
            ]
            said = [each for path in lists for each in api.pages(f"{root}/{path}", html=True)]
            return [api.request("GET", f"{root}/issues/{number}", html=True).data, *said]

        return "\n".join(each.get("body_html") or "" for each in self._access.call(ask))

    def acknowledge(self, path: str) -> None:
        """Reacts with 👀 to the issue or comment at this path. The work goes on whatever comes of that."""
        with suppress(FixboxError):
            self._access.send("POST", f"/{path}/reactions", {"content": "eyes"})

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        self._access.send("POST", f"/issues/{number}/labels", {"labels": list(labels)})

    def own_comment(self, number: int, marker: str) -> Comment | None:
        login = self._own_login()
        ours = [each for each in self.comments(number) if find_marked([each], marker, login)]
        # GitHub has no rule against a second copy, and a worker that was frozen can write one late.
        for copy in ours[1:]:
            with suppress(NotFound):
                self._access.send("DELETE", f"/issues/comments/{copy.id}")
        return next(iter(ours), None)

    def ensure_comment(self, number: int, marker: str, body: str, unseen: str = "") -> Comment:
        """Our one comment with this marker says `body`: it is written, edited in place or left alone."""
        text = marked(marker, body, unseen)

        def look_for_text() -> Comment | None:
            return found if (found := self.own_comment(number, marker)) and found.body == text else None

        existing = self.own_comment(number, marker)
        if existing and existing.body == text:
            return existing
        verb, path = ("PATCH", f"comments/{existing.id}") if existing else ("POST", f"{number}/comments")
        return write_once(
            lambda: Comment.read(self._access.send(verb, f"/issues/{path}", {"body": text})), look_for_text
        )


def _login(actor: Json | None) -> str:
    """GraphQL names a bot without its suffix, and a person may well have that name."""
    return actor["login"] + "[bot]" * (actor.get("__typename") == "Bot") if actor else DELETED_USER


def marked(marker: str, body: str, unseen: str = "") -> str:
    """`unseen` goes beside the marker, in the room between our limit and GitHub's."""
    return fit(f"{_tag(marker)}{unseen}\n{body}", BODY_BYTES + len(unseen)).rstrip()


def find_marked(comments: Iterable[C], marker: str, login: str) -> C | None:
    # Anyone can copy a marker, and quoted text can carry one into a comment of ours, but not to its start.
    ours = (each for each in comments if each.author == login and each.body.startswith(_tag(marker)))
    return next(ours, None)


def _tag(marker: str) -> str:
    return f"<!-- fixbox:{marker} -->"
