"""A change: one branch, its pull request, its ticket and its merge gate."""

from dataclasses import field
from datetime import datetime
from typing import Literal

from pipeline.runs.identifiers import new_id, now
from pipeline.runs.record import record
from pipeline.runs.reviews import Approval, Opinion, Reviews

COMMAND_LINE = "cli"
VERIFYING = "verify:"
"""Starts the subject of a pull request's verification, and the cause of one that nobody asked for."""
ASKING = "ask:"
"""Starts the subject of the questions asked on an issue, a pull request or a ticket."""


@record
class Repository:
    forge: str
    name: str
    """`owner/name`, or an absolute path."""
    id: int | None = None
    installation: int | None = None


@record
class Ticket:
    id: str
    key: str
    url: str
    secured: bool = False
    confidential: bool = True
    """The repository is public, so neither the ticket's words nor a fixer's account of them go there."""
    reported: tuple[str, ...] = ()
    """The transitions and links already tried. None is repeated, so a person's later move stands."""
    problems: tuple[str, ...] = ()
    """Why the latest of those failed."""


@record
class PullLink:
    number: int
    url: str
    ours: bool = True
    fork: bool = False


@record
class Options:
    """What the operator typed on the command line, kept so that `approve` and `retry` go on alike."""

    base: str | None = None
    setup: str | None = None
    test: str | None = None
    sandbox: str | None = None
    model: str | None = None
    model_url: str | None = None
    personal_token: bool = False
    open_pull: bool = True


@record
class Change:
    id: str = field(default_factory=new_id)
    source: str
    """Where its first request came from: a `Source`'s name, or `COMMAND_LINE`."""
    repository: Repository
    subject: str
    """What it is about, such as `issue:12`. A repository has one open change for each subject."""
    title: str
    state: Literal["open", "merged", "closed"] = "open"
    requesters: tuple[str, ...] = ()
    """Whoever asked before the first patch was published. They cannot pass the merge gate."""
    issue: int | None = None
    ticket: Ticket | None = None
    pull: PullLink | None = None
    verified_pull: PullLink | None = None
    """In place of `pull` on a change that only verifies, so that nothing takes it for ours."""
    asked_on: int | None = None
    """In place of `issue` and `pull` on a change that only answers questions."""
    options: Options = field(default_factory=Options)
    target: str | None = None
    branch: str | None = None
    head: str | None = None
    """The last commit that Fixbox pushed."""
    pushed_at: datetime | None = None
    digest: str | None = None
    same_heads: tuple[str, ...] = ()
    """Earlier heads with the same diff as `head`, rebased by Fixbox alone. Their approvals hold."""
    shared: bool = False
    """The branch holds a person's commits, so it is never rewritten."""
    approvals: tuple[Approval, ...] = ()
    """At the merge gate."""
    objections: tuple[Opinion, ...] = ()
    """Requests for changes that were made to Fixbox, and so are no review on the forge."""
    reviews: Reviews | None = None
    retargeted_at: datetime | None = None
    """A new target makes a new diff, so reviews from before this count for nothing."""
    enqueued: str | None = None
    """The head that Fixbox put in the merge queue. One that the queue turned down is not put there again."""
    closing_pull: bool = False
    created_at: datetime = field(default_factory=now)

    @property
    def attended(self) -> bool:
        """A person's command drives it, with their keys and files, and they are watching."""
        return self.source == COMMAND_LINE

    @property
    def only_answers(self) -> bool:
        return self.subject.startswith(ASKING)

    @property
    def from_fork(self) -> bool:
        return self.pull is not None and self.pull.fork

    @property
    def own_branch(self) -> bool:
        return self.pull is None or self.pull.ours

    @property
    def confidential(self) -> bool:
        return self.ticket is not None and self.ticket.confidential

    @property
    def slug(self) -> str:
        return f"{self.ticket.key}-{self.id}" if self.ticket else self.id

    @property
    def branch_name(self) -> str:
        return self.branch or f"fixbox/{self.slug}"
