"""What a fixer is given, and what it hands back. Its patch is whatever it leaves in the workspace."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from pipeline.config.policy import Budgets
from pipeline.environment.workspace import Workspace
from pipeline.fixers.orientation import Orientation
from pipeline.runs.evidence import Proof, SuiteResult, Usage


@dataclass(frozen=True)
class Screenshot:
    media_type: str
    data: bytes


class PatchChecks(Protocol):
    """What a fixer may ask of the pipeline about its patch so far."""

    def try_proof(self, patch: bytes) -> Proof:
        """In a fresh sandbox, with the flags that the patch would raise."""

    def why_not_install(self, patch: bytes) -> str | None:
        """None if the patch asks for dependencies that an approval would install."""


@dataclass(frozen=True)
class Assignment:
    request: str
    """Already cleaned, and still untrusted: a prompt must fence it."""
    baseline: SuiteResult
    budgets: Budgets
    instructions: str | None = None
    """The default branch's AGENTS.md."""
    plan: str | None = None
    """The plan that a person approved."""
    must_fix: tuple[str, ...] = ()
    """Failing tests that this run was asked to repair."""
    attempt: int = 1
    rejected: Proof | None = None
    """Why the previous attempt, whose patch is still in the workspace, was not accepted."""
    screenshots: tuple[Screenshot, ...] = ()
    """The request's images, in the order in which its text numbers them."""
    subjects: tuple[str, ...] = ()
    """The subjects of the repository's latest commits, as examples of its style."""
    threads: int = 0
    """How many review threads the request numbers. Each wants an answer."""
    may_be_a_question: bool = False
    orientation: Orientation = field(default_factory=Orientation)
    checks: PatchChecks | None = None
    installs: int = 0
    """How often the run has waited for dependencies, and been given them."""


@dataclass(frozen=True)
class Attempt:
    ending: Literal["done", "question", "gave_up", "install"]
    text: str
    """The summary or plan for the reviewer, the question, what was tried, or why to install. Untrusted."""


class Journal(Protocol):
    """Saves a fixer's progress, so that another worker can resume it.

    Any call may raise `Interrupted`; let it pass.
    """

    def note(self, kind: Literal["thought", "command", "output", "progress"], text: str) -> None:
        """Add to the run's live timeline."""

    def restore(self) -> bytes | None:
        """The last checkpoint of this run. The workspace already holds the patch saved with it."""

    def checkpoint(self, state: bytes, usage: Usage) -> None:
        """Save the fixer's state, the run's usage so far and the workspace's patch."""

    def spend(self, usage: Usage) -> None:
        """Save the run's usage alone, after a reply that was paid for and lost. It is no progress."""

    def answered_by(self, model: str) -> None:
        """Record that the fallback did some of the work."""

    def usage(self) -> Usage:
        """What this run has used, as last checkpointed."""

    def over_shared_budget(self, usage: Usage) -> str | None:
        """A sentence naming the daily or monthly budget that is used up, given the run's usage so far."""

    def seconds_left(self) -> float: ...

    def instructions(self) -> tuple[str, ...]:
        """All that writers have told this run since it began, oldest first. Untrusted."""


class Fixer(Protocol):
    @property
    def name(self) -> Literal["model", "search"]: ...

    def fix(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt: ...

    def plan(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt: ...

    def answer(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt: ...
