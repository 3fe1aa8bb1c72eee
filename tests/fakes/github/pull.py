"""A pull request: its head follows its branch, and it merges by GitHub's rules."""

import re
from dataclasses import dataclass, field

from tests.fakes.github import shapes
from tests.fakes.github.issue import Issue, check_body
from tests.fakes.github.state import locked
from tests.fakes.github.wire import Refusal, now

QUEUE = "github-merge-queue[bot]"
CLOSING = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:\S*#|\S+/issues/)(\d+)")


@dataclass
class Review:
    pull: "Pull" = field(repr=False)
    id: int
    author: str
    state: str
    body: str
    commit: str
    submitted_at: str = field(default_factory=now)
    comments: list = field(default_factory=list)

    def dismiss(self, *, by="maintainer"):
        with self.pull.hub.lock:
            self.state = "dismissed"
            self.emit("dismissed", by)

    def emit(self, action, by):
        review = shapes.review(self) | {"state": self.state, "body": self.body or None}
        payload = {"review": review, "pull_request": shapes.pull(self.pull)}
        self.pull.repository.emit("pull_request_review", action, by, **payload)


@dataclass
class InlineComment:
    review: Review = field(repr=False)
    id: int
    author: str
    path: str
    line: int | range
    """A range is inclusive of its `stop`, as people count lines."""
    body: str
    parent: "InlineComment | None" = field(default=None, repr=False)
    created_at: str = field(default_factory=now)
    resolved: bool = False
    reactions: list = field(default_factory=list, repr=False)

    @property
    def replies(self):
        return [each for each in self.review.pull.inline_comments if each.parent is self]

    def reply(self, body, *, by="maintainer"):
        pull = self.review.pull
        return pull.review(
            "commented", by=by, inline=[(self.path, self.line, body, self.parent or self)]
        ).comments[0]


class Pull(Issue):
    is_pull = True
    draft = False
    group = None
    """The head of its merge group, while it is in the merge queue."""
    undecided_merges = 0
    """How many merges are refused because GitHub has yet to work out whether it can."""

    def __init__(self, repository, title, body, author, *, source, branch, base):
        self.source, self.branch, self.base = source, branch, base
        self.reviews = []
        self.requested_reviewers = []
        self.merged_at = self.merged_by = self.merge_commit = None
        self.head = source.branches[branch]
        self.base_sha = repository.branches[base]
        super().__init__(repository, title, body, author)
        self._publish_head()

    @property
    def merged(self):
        return self.merged_at is not None

    @property
    def inline_comments(self):
        return [comment for review in self.reviews for comment in review.comments]

    @property
    def commits(self):
        """Oldest first."""
        base = self.base_sha if self.merged else self.repository.branches[self.base]
        return self.repository.bare.git("rev-list", "--reverse", f"{base}..{self.head}").split()

    def read(self, path):
        return self.repository.read(path, self.head)

    def check(self, name):
        return self.repository.check(name, self.head)

    def push(self, files, *, by="maintainer", **more):
        return self.source.push(files, branch=self.branch, by=by, **more)

    def fail_workflow(self, log="", **more):
        return self.repository.fail_workflow(log, pull=self, **more)

    def pass_workflow(self, **more):
        return self.repository.pass_workflow(pull=self, **more)

    def approve(self, *, by="reviewer", commit=None):
        return self.review("approved", by=by, commit=commit)

    def request_changes(self, body="", *, by="reviewer", inline=()):
        return self.review("changes_requested", body, by=by, inline=inline)

    @locked
    def review(self, state, body="", *, by="reviewer", inline=(), commit=None):
        """Each inline comment is (path, line, body)."""
        if by == self.author and state != "commented":
            raise Refusal(422, "Unprocessable Entity", ["Can not approve your own pull request"])
        review = Review(self, self.hub.next_id(), by, state, body, commit or self.head)
        review.comments = [InlineComment(review, self.hub.next_id(), by, *each) for each in inline]
        for comment in review.comments:
            check_body(comment.body)
        self.reviews.append(review)
        review.emit("submitted", by)
        for comment in review.comments:
            payload = {"comment": shapes.inline_comment(comment), "pull_request": shapes.pull(self)}
            self.repository.emit("pull_request_review_comment", "created", by, **payload)
        return review

    @locked
    def retarget(self, base, *, by="maintainer"):
        changes = {"base": {"ref": {"from": self.base}, "sha": {"from": self.base_sha}}}
        self.base, self.base_sha = base, self.repository.branches[base]
        self.emit("edited", by, changes=changes)

    @locked
    def merge(self, *, by="maintainer", method="merge", sha=None):
        repository = self.repository
        self.undecided_merges -= 1
        if self.state != "open" or self.undecided_merges >= 0 or (tree := self.merged_tree()) is None:
            raise Refusal(405, "Pull Request is not mergeable")
        if sha not in (None, self.head):
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if method not in repository.merge_methods:
            raise Refusal(405, f"{method.title()} merges are not allowed on this repository.")
        linear = method == "merge" and "required_linear_history" in repository.rules_on(self.base)
        if linear or method not in repository.ruleset_merge_methods.get(self.base, [method]):
            raise Refusal(
                405, "Repository rule violations found\n\nThe selected merge method is not allowed."
            )
        if problem := self.why_blocked():
            raise Refusal(405, problem)
        if "merge_queue" in repository.rules_on(self.base) and not self.group:
            raise Refusal(
                405, "Repository rule violations found\n\nChanges must be made through the merge queue"
            )
        self.base_sha = repository.branches[self.base]
        messages = repository.bare.git("log", "--format=%B", f"{self.base_sha}..{self.head}")
        self.merge_commit = self._commit(tree, self.head if method == "merge" else None)
        repository.bare.git("update-ref", f"refs/heads/{self.base}", self.merge_commit)
        self.merged_at, self.merged_by = now(), by
        self.close(by=by)
        repository.refs_moved(by)
        if self.base == repository.default_branch:
            for number in CLOSING.findall(f"{self.title}\n{self.body}\n{messages}"):
                if closed := repository.subjects.get(int(number)):
                    closed.close(by=by)
        return self.merge_commit

    def why_blocked(self):
        repository = self.repository
        if self.draft:
            return "Pull Request is still a draft"
        for name in repository.required_checks if self.base == repository.default_branch else ():
            if not repository.passed(name, self.head):
                return f'Required status check "{name}" is expected.'
        if "required_signatures" in repository.rules_on(self.base) and not repository.signed.issuperset(
            self.commits
        ):
            return "Commits must have verified signatures."
        return None

    @locked
    def mark_ready(self, *, by="maintainer"):
        self.draft = False
        self.emit("ready_for_review", by)

    @locked
    def leave_queue(self):
        """The queue merges it if the group has its required checks, and otherwise turns it out."""
        if all(self.repository.passed(name, self.group) for name in self.repository.required_checks):
            self.merge(by=QUEUE)
        self.group = None
        self.emit("dequeued", QUEUE, reason="MERGE" if self.merged else "CI_FAILURE")

    @locked
    def enqueue(self, *, by="maintainer"):
        """Puts it in the merge queue, and returns the merge group's head."""
        base = self.repository.branches[self.base]
        head = self.group = self._commit(self.merged_tree(), self.head)
        ref = f"refs/heads/gh-readonly-queue/{self.base}/pr-{self.number}-{base}"
        self.repository.bare.git("update-ref", ref, head)
        self.repository.refs_moved(by)
        group = {"head_sha": head, "head_ref": ref, "base_sha": base, "base_ref": f"refs/heads/{self.base}"}
        self.repository.emit("merge_group", "checks_requested", by, merge_group=group)
        return head

    def merged_tree(self):
        return self.repository.bare.merged_tree(self.repository.branches[self.base], self.head)

    def follow_branch(self, by):
        before, after = self.head, self.source.branches.get(self.branch)
        if after is None:
            self.close(by=by)
        elif after != before:
            self.head, self.base_sha = after, self.repository.branches[self.base]
            self._publish_head()
            self.emit("synchronize", by, before=before, after=after)

    def emit(self, action, by, **more):
        self.updated_at = now()
        payload = {"number": self.number, "pull_request": shapes.pull(self), **more}
        self.repository.emit("pull_request", action, by, **payload)

    def _commit(self, tree, second_parent):
        parents = [
            "-p",
            self.repository.branches[self.base],
            *(["-p", second_parent] if second_parent else []),
        ]
        return self.repository.bare.git("commit-tree", tree, *parents, "-m", f"{self.title} (#{self.number})")

    def _publish_head(self):
        ref = f"refs/pull/{self.number}/head"
        if self.source is self.repository:
            self.repository.bare.git("update-ref", ref, self.head)
        else:
            self.repository.bare.git("fetch", "--quiet", self.source.bare.path, f"+{self.branch}:{ref}")
