"""What a run was asked to do."""

from datetime import datetime

from pipeline.runs.record import record

REPORT_LIMIT = 200_000
"""Characters in one report, from any source."""


@record
class Omission:
    """Something that was kept from the fixer."""

    kind: str
    content: str
    """Still untrusted: it is for reviewers, never for a model."""
    about: str = ""
    """Whose or which it is. Unlike `content`, this may be shown in a comment."""
    remedy: str = ""
    """How to have it included."""

    def __str__(self) -> str:
        return f"{self.kind}: {self.content}"


@record
class Addition:
    """What a writer said while the run was under way."""

    by: str
    text: str


@record
class NumberedThread:
    """A review thread, and the number by which the fixer answers it."""

    id: int
    number: int
    path: str


@record
class Comparison:
    """The commits that a verification proves: from their merge base with `target`, to `head`."""

    head: str
    target: str
    tip: str | None = None
    """The target's commit, unless it is to be fetched when the run starts."""
    merge_base: str | None = None
    """Where a local repository has said, since our mirror of it may be shallower than it is."""
    quick: bool = False
    dependencies_allowed: bool = False


@record
class Request:
    kind: str = "fix"
    """A `RunKind`'s name."""
    by: str
    asked_at: datetime | None = None
    """By the clock of the place where it was asked, so that a command that arrives late spares it."""
    automatic: bool = False
    report: str = ""
    """The issue or ticket, cleaned, as it stood when `by` asked."""
    report_hash: str | None = None
    """Of the report's raw text, to notice a later edit."""
    body_hash: str | None = None
    """Of the report's body as the fixer has it, to tell whether that edit changes the work."""
    report_read_at: datetime | None = None
    """A retry is asked for later than this."""
    discussion: str | None = None
    """The conversation on the change's pull request, or None if that has not been read."""
    instructions: str = ""
    """What this request adds: a command's words, a review, a build's log."""
    may_be_a_question: bool = False
    """It is free text, so a fixer may answer it and change nothing."""
    additions: tuple[Addition, ...] = ()
    screenshots: int = 0
    """How many images are attached to the run."""
    dropped: tuple[Omission, ...] = ()
    revises: str | None = None
    """The held run whose plan or patch `instructions` are about. Work starts from its patch."""
    plan_first: bool = False
    on_pull: bool = False
    threads: tuple[int, ...] = ()
    """The review threads to answer."""
    numbered_threads: tuple[NumberedThread, ...] = ()
    """Those, and any other that the fixer was shown and may answer."""
    failed_head: str | None = None
    """The commit whose build is red."""
    reads: str | None = None
    """The ref that a question is about, if not the default branch."""
    verifies: Comparison | None = None
    comments: tuple[str, ...] = ()
    """The ticket's comments whose words are in it, by id."""
    withdrawn: bool = False
    """One of those was restricted or deleted later, so no other run is told of this one."""
