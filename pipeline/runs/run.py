"""A run: one request on a change, and all that came of it. Each phase fills in a part."""

from collections.abc import Sequence
from dataclasses import field
from datetime import datetime
from typing import Literal

from pipeline.runs.evidence import Flag, Proof, Usage
from pipeline.runs.identifiers import new_id, now, text_digest
from pipeline.runs.left_out import LeftOut
from pipeline.runs.lock_update import LockUpdate
from pipeline.runs.record import record
from pipeline.runs.request import Request
from pipeline.runs.reviews import Approval, Gate
from pipeline.runs.states import UNFINISHED, State
from pipeline.runs.status import Ended, NoChange, Queued, Status

PHASES = ("prepare", "fix", "prove", "publish")
GATES = {State.AWAITING_PLAN: Gate.PLAN, State.AWAITING_PUBLISH: Gate.PUBLISH, State.IN_REVIEW: Gate.MERGE}


@record
class Commits:
    """What the run stands on."""

    base: str
    policy: str
    """The default branch's commit, from which policy and agent instructions are read."""
    fork_point: str
    """The commit of the target that the whole change is measured from."""
    branch_head: str | None = None
    """Where the change's branch stood when work began. The push is refused if it has moved since."""
    base_is_merge: bool = False
    """`base` merges `fork_point` into `branch_head`. Fixbox made it, so no remote has it before the push."""
    replayed_from: str | None = None
    """The branch stood on this commit, which the target has lost. The work stands on its own lines alone."""


@record
class SandboxUsed:
    backend: str
    image: str | None = None


@record
class Brief:
    """What the fixer is told."""

    text: str = ""
    must_fix: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    reproduced: str | None = None
    """How a red build was classified."""


@record
class Work:
    """Who wrote the patch, and their account of it."""

    fixer: Literal["model", "search"] | None = None
    model: str | None = None
    attempt: int = 0
    summary: str = ""
    subject: str = ""
    """What the patch does, in a line, before it is put in the repository's style."""
    replies: dict[int, str] = field(default_factory=dict)
    """To review threads, by their numbers."""
    heard: int = 0
    """How many of the request's additions the fixer has been told."""
    rejected: Proof | None = None
    """Why the previous attempt failed."""
    weak_summary: str | None = None
    """Of the patch that was sent back for a stronger proof, which happens once."""
    left_out: tuple[LeftOut, ...] = ()
    locks: tuple[LockUpdate, ...] = ()
    awaits_install: bool = False
    """The patch is unfinished: the fixer goes on once its dependencies are approved and installed."""
    installs: int = 0


@record
class ScreenedPatch:
    """The facts of a finished patch, whose bytes are an attachment. A fixer's draft has none."""

    digest: str
    flags: tuple[Flag, ...] = ()
    accepted: tuple[str, ...] = ()
    """The holds that a person has accepted for these very bytes, or for them less the locks that joined."""
    locked: bool = False
    """The lock files that its manifests call for have been seen to."""


@record
class OwnCommit:
    """Recorded before the push, so that a worker that takes over makes the same commit."""

    sha: str
    made_at: datetime
    published_at: datetime | None = None
    pushed: bool = False
    """The branch has it, whatever became of its pull request."""


@record
class Run:
    id: str = field(default_factory=new_id)
    change: str
    request: Request
    status: Status = field(default_factory=Queued)
    created_at: datetime = field(default_factory=now)
    cause: str | None = None
    """The event or the click that started it."""

    commits: Commits | None = None
    sandbox: SandboxUsed | None = None
    brief: Brief = field(default_factory=Brief)
    plan: str | None = None
    work: Work = field(default_factory=Work)
    patch: ScreenedPatch | None = None
    proof: Proof | None = None
    commit: OwnCommit | None = None

    approvals: tuple[Approval, ...] = ()
    decided_by: tuple[str, ...] = ()
    """The causes of the commands that have been applied to it."""
    shown: bool = False
    """A comment has shown its plan or patch for a decision."""
    answered: bool = False
    """The review's threads have had their replies, and reviewers have been asked."""
    told: tuple[str, ...] | None = None
    """The notices that have gone out. None for a run from before there were any, whose end is old news."""
    usage: Usage = field(default_factory=Usage)
    seconds: dict[str, float] = field(default_factory=dict)
    recovered: State | None = None
    """Set if a restored database lacked its end: the state that its trace gave. It then has no proof."""
    restored_at: datetime | None = None
    """When the process that recovered it started. Whatever was asked after that is new."""

    @property
    def is_as_recovered(self) -> bool:
        """People have been told this already, and in more detail than is known now."""
        return self.recovered is self.state and not (self.state is State.IN_REVIEW and self.reason)

    @property
    def state(self) -> State:
        return self.status.state

    @property
    def reason(self) -> str | None:
        return self.status.reason

    @property
    def gate(self) -> Gate | None:
        """The gate that it waits at."""
        return GATES.get(self.state)

    @property
    def question(self) -> str | None:
        return self.status.question if isinstance(self.status, NoChange) else None

    @property
    def asked_its_question_at(self) -> datetime | None:
        return self.status.asked_at if isinstance(self.status, NoChange) else None

    @property
    def taken_up_by(self) -> str | None:
        return self.status.taken_up_by if isinstance(self.status, Ended) else None

    @property
    def approved_plan(self) -> str | None:
        digests = {approval.digest for approval in self.approvals if approval.gate is Gate.PLAN}
        return self.plan if self.plan is not None and text_digest(self.plan) in digests else None

    @property
    def digest(self) -> str | None:
        """What a decision names: the plan's digest until it is approved, and then the patch's."""
        if self.plan is not None and (self.state is State.AWAITING_PLAN or self.approved_plan is None):
            return text_digest(self.plan)
        return self.patch.digest if self.patch else None

    @property
    def branch_head(self) -> str | None:
        return self.commits.branch_head if self.commits else None

    @property
    def head(self) -> str | None:
        return self.commit.sha if self.commit else None

    @property
    def tested_commit(self) -> str | None:
        """Someone else's for a verification, whose `head` is None: Fixbox made no commit."""
        return self.request.verifies.head if self.request.verifies else self.head

    @property
    def published_at(self) -> datetime | None:
        return self.commit.published_at if self.commit else None

    @property
    def accepted(self) -> tuple[str, ...]:
        return self.patch.accepted if self.patch else ()

    @property
    def flags(self) -> tuple[Flag, ...]:
        return (*(self.patch.flags if self.patch else ()), *(self.proof.flags if self.proof else ()))

    @property
    def flag_names(self) -> list[str]:
        return list(dict.fromkeys(flag.name.value for flag in self.flags))


def current_run(runs: Sequence[Run]) -> Run:
    """The run that says most about where its change stands. `runs` come oldest first."""
    for states in (UNFINISHED, {State.MERGED}):
        if found := next((run for run in runs if run.state in states), None):
            return found
    return last_request(runs)


def last_request(runs: Sequence[Run]) -> Run:
    """The latest run that did work of its own on the change, or else the latest."""
    own = [run for run in runs if not run.taken_up_by and run.state is not State.ANSWERED]
    return (own or runs)[-1]


def has_pushed(runs: Sequence[Run]) -> bool:
    """A run records its commit before the push, so this is never late."""
    return any(run.commit for run in runs)
