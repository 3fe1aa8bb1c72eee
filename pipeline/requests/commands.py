"""What can be asked of Fixbox. A front end finds out who is asking, and hands one of these to `dispatch`."""

from dataclasses import dataclass, field
from datetime import datetime

from pipeline.errors import UsageError
from pipeline.gates.decisions import Meant
from pipeline.runs.change import Change
from pipeline.runs.identifiers import new_id, now
from pipeline.runs.request import Request
from pipeline.runs.run import Run


class Refusal(UsageError):
    """A request or decision that gets nowhere. The message tells the person why."""


class Stale(Refusal):
    """The run is no longer what the person decided on."""


@dataclass(frozen=True)
class Sender:
    """Someone who, as the front end has just checked, may command Fixbox in this repository."""

    name: str
    via: str
    """The front end: a source's name, the pages or the command line."""
    at: datetime = field(default_factory=now)
    """When they wrote the command, by the clock of the place where they did."""
    cause: str = field(default_factory=lambda: f"command:{new_id()}")
    """Names the event or the click, which is acted on once however often it arrives."""


@dataclass(frozen=True)
class Start:
    """Adds a run to the open change on the draft's subject, or else to the draft."""

    draft: Change
    request: Request
    only_if_idle: bool = False
    images: tuple[bytes, ...] = ()
    run_id: str | None = None
    """Where the sender has already been told it."""


@dataclass(frozen=True)
class Approve:
    change: Change
    meant: Meant


@dataclass(frozen=True)
class Reject:
    change: Change
    meant: Meant


@dataclass(frozen=True)
class RequestChanges:
    change: Change
    meant: Meant
    words: str


@dataclass(frozen=True)
class Cancel:
    change: Change
    run: str | None = None
    """None means every unfinished run that had been asked for by then."""


@dataclass(frozen=True)
class Retry:
    change: Change
    run: str | None = None
    """None means the last."""
    words: str = ""
    """An answer to the fixer's question, or a hint."""


@dataclass(frozen=True)
class Dismiss:
    change: Change
    run: str
    objector: str
    reason: str
    objections_seen: int | None = None
    """How many of the change's there were when the person read them."""


@dataclass(frozen=True)
class Rebase:
    change: Change
    on_pull: bool


Command = Start | Approve | Reject | RequestChanges | Cancel | Retry | Rebase | Dismiss


@dataclass(frozen=True)
class Done:
    run: Run
    """The one that was started, or else the one that was decided on."""
    summary: str
    repeated: bool = False
    """The same cause had been acted on before, and nothing was done now."""
    joins: str | None = None
    """The run under way that will take the request up before it pushes anything."""


def started(run: Run) -> Done:
    return Done(run, f"Started run {run.id}.")


def already_started(run: Run) -> Done:
    return Done(run, "Its run had already been started.", repeated=True)
