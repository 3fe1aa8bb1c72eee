"""Pull requests, their reviews, and merging."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from typing import Any
from urllib.parse import quote

from pipeline.errors import TryLater
from pipeline.github.client.access import Access
from pipeline.github.client.api import fit, write_once
from pipeline.github.client.errors import REFUSALS, GitHubRefused, HeadMoved, NotMergeable
from pipeline.github.client.issues import find_marked, marked
from pipeline.github.client.records import InlineComment, MergeMethod, PullRequest, RepositoryInfo, Review

MAX_REVIEWERS = 15
TITLE_LENGTH = 256

THREADS_QUERY = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}
"""
QUEUED_QUERY = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { isInMergeQueue } }
}
"""
DEQUEUE_MUTATION = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
ENQUEUE_MUTATION = """
mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { mergeQueueEntry { id } }
}
"""


class Pulls:
    def __init__(self, access: Access, own_login: Callable[[], str]) -> None:
        self._access = access
        self._own_login = own_login

    def get(self, number: int) -> PullRequest:
        return PullRequest.read(self._access.get(f"/pulls/{number}"))

    def with_head(self, sha: str) -> list[PullRequest]:
        """The open ones whose head is this commit. The listing by commit would leave out forks."""
        listed = self._access.all("/pulls", state="open")
        return [PullRequest.read(each) for each in listed if each["head"]["sha"] == sha]

    def opened_since(self, moment: datetime) -> list[PullRequest]:
        """Newest first, closed ones included."""

        def ask(api: Any, root: str) -> list[PullRequest]:
            listed = api.pages(f"{root}/pulls", state="all", sort="created", direction="desc", per_page=30)
            return list(takewhile(lambda each: each.created_at >= moment, map(PullRequest.read, listed)))

        return self._access.call(ask)

    def for_branch(self, branch: str) -> PullRequest | None:
        """The open pull request from this branch of the repository itself, else the latest closed one."""

        def ask(api: Any, root: str) -> list[Any]:
            return list(api.pages(f"{root}/pulls", state="all", head=f"{root.split('/')[2]}:{branch}"))

        listed = map(PullRequest.read, self._access.call(ask))
        ours = [each for each in listed if each.head_branch == branch and not each.is_fork]
        return max(ours, key=lambda each: (each.is_open, each.number), default=None)

    def ensure(
        self, *, branch: str, base: str, title: str, body: str, head: str | None = None, draft: bool = False
    ) -> PullRequest:
        """One that exists is returned as it is, even if a person closed it,
        unless they closed it on a commit other than `head`."""

        def look() -> PullRequest | None:
            pull = self.for_branch(branch)
            return pull if pull and (pull.is_open or head in (None, pull.head_sha)) else None

        if existing := look():
            return existing
        request: dict[str, Any] = {
            "head": branch,
            "base": base,
            "title": title[:TITLE_LENGTH],
            "body": fit(body),
        }
        request |= {"draft": True} if draft else {}
        try:
            return write_once(lambda: PullRequest.read(self._access.send("POST", "/pulls", request)), look)
        except GitHubRefused as error:
            if draft and "Draft pull requests are not supported" in str(error):
                return self.ensure(branch=branch, base=base, title=title, body=body, head=head)
            if "head is invalid" in str(error) or "already exists" in str(error):
                raise TryLater(f"GitHub has not caught up with {branch} yet; try again shortly.") from None
            raise

    def describe(self, number: int, body: str) -> None:
        self._access.send("PATCH", f"/pulls/{number}", {"body": fit(body)})

    def close(self, number: int) -> PullRequest:
        def look() -> PullRequest | None:
            return None if (pull := self.get(number)).is_open else pull

        return look() or write_once(
            lambda: PullRequest.read(self._access.send("PATCH", f"/pulls/{number}", {"state": "closed"})),
            look,
        )

    def request_reviewers(self, number: int, names: Sequence[str]) -> list[str]:
        """Takes logins and ORG/TEAM names, and returns those that GitHub accepted.

        One bad name fails a whole list, so after a refusal each is tried alone.
        """
        wanted = list(dict.fromkeys(names))[:MAX_REVIEWERS]
        if not wanted:
            return []
        request = {
            "reviewers": [name for name in wanted if "/" not in name],
            "team_reviewers": [name.split("/")[1] for name in wanted if "/" in name],
        }
        try:
            self._access.send("POST", f"/pulls/{number}/requested_reviewers", request)
        except REFUSALS:
            return [name for name in wanted if len(wanted) > 1 and self.request_reviewers(number, [name])]
        return wanted

    def reviews(self, number: int) -> list[Review]:
        """Submitted reviews, oldest first."""
        listed = self._access.all(f"/pulls/{number}/reviews")
        return [Review.read(each) for each in listed if each.get("submitted_at")]

    def inline_comments(self, number: int, review_id: int | None = None) -> list[InlineComment]:
        # A review's own listing gives positions in the diff, not lines in the file.
        listed = map(InlineComment.read, self._access.all(f"/pulls/{number}/comments"))
        return [each for each in listed if review_id in (None, each.review_id)]

    def resolved_threads(self, number: int) -> set[int]:
        """Each by its first comment. Empty on a server that will not say."""
        resolved: set[int] = set()
        page = {"hasNextPage": True, "endCursor": None}
        with suppress(*REFUSALS):
            while page["hasNextPage"]:
                found = self._access.graphql(THREADS_QUERY, number=number, after=page["endCursor"])
                threads = found["pullRequest"]["reviewThreads"]
                firsts = (each["comments"]["nodes"] for each in threads["nodes"] if each["isResolved"])
                resolved |= {int(first["fullDatabaseId"]) for nodes in firsts for first in nodes}
                page = threads["pageInfo"]
        return resolved

    def is_enqueued(self, number: int) -> bool:
        return bool(self._access.graphql(QUEUED_QUERY, number=number)["pullRequest"]["isInMergeQueue"])

    def enqueue(self, pull: PullRequest, sha: str) -> None:
        """Puts exactly `sha` in the merge queue, or raises `NotMergeable`."""
        try:
            write_once(
                lambda: self._access.call(
                    lambda api, _: api.graphql(ENQUEUE_MUTATION, id=pull.node_id, head=sha)
                ),
                lambda: self.is_enqueued(pull.number) or None,
            )
        except GitHubRefused as error:
            raise NotMergeable(str(error).removeprefix("GitHub could not answer a query: ")) from None

    def dequeue(self, number: int) -> bool:
        if not self.is_enqueued(number):
            return False
        id = self.get(number).node_id
        write_once(
            lambda: self._access.call(lambda api, _: api.graphql(DEQUEUE_MUTATION, id=id)),
            lambda: not self.is_enqueued(number) or None,
        )
        return True

    def ensure_reply(
        self, number: int, thread_id: int, marker: str, body: str, unseen: str = ""
    ) -> InlineComment:
        def look() -> InlineComment | None:
            thread = (each for each in self.inline_comments(number) if each.thread_id == thread_id)
            return find_marked(thread, marker, self._own_login())

        path, request = (
            f"/pulls/{number}/comments/{thread_id}/replies",
            {"body": marked(marker, body, unseen)},
        )
        return look() or write_once(
            lambda: InlineComment.read(self._access.send("POST", path, request)), look
        )

    def merge(self, number: int, sha: str, method: MergeMethod | None = None) -> str:
        """Merges exactly `sha` and returns the resulting commit; raises `HeadMoved` or `NotMergeable`."""

        def look() -> str | None:
            pull = self.get(number)
            return (pull.merge_commit or sha) if pull.merged and pull.head_sha == sha else None

        if merged := look():
            return merged
        request = {"sha": sha, "merge_method": method or self._merge_method(self.get(number).base_branch)}
        try:
            return write_once(
                lambda: str(self._access.send("PUT", f"/pulls/{number}/merge", request)["sha"]), look
            )
        except GitHubRefused as error:
            if error.status == 409:
                raise HeadMoved(f"Pull request {number} has new commits; they need approval too.") from None
            if "Base branch was modified" in str(error):
                raise TryLater("The target branch moved during the merge; try again shortly.") from None
            if "not mergeable" in str(error) and self.get(number).mergeable is not False:
                raise TryLater("GitHub is still working out whether it merges; try again shortly.") from None
            raise NotMergeable(str(error)) from None

    def _merge_method(self, branch: str) -> MergeMethod:
        """The best that the repository and every ruleset allow. If there is none, GitHub says why."""
        allowed = methods = RepositoryInfo.read(self._access.get("")).merge_methods
        with suppress(*REFUSALS):  # older servers have no rulesets
            for rule in self._access.all(f"/rules/branches/{quote(branch, safe='')}"):
                named = (rule.get("parameters") or {}).get("allowed_merge_methods")
                if rule["type"] == "required_linear_history":
                    named = ("squash", "rebase")
                allowed = tuple(each for each in allowed if not named or each in named)
        return next(iter(allowed or methods), "merge")
