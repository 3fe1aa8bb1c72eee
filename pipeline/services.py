"""The working parts that every job is handed. `pipeline.wiring` builds them."""

import os
import socket
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from pipeline.config.settings import Settings
from pipeline.ports import Forge, Source
from pipeline.runs.change import Change, Options, Repository
from pipeline.runs.identifiers import now
from pipeline.store.jobs import Lease
from pipeline.store.store import Store

if TYPE_CHECKING:  # slow to import, and most commands need none of them
    from pipeline.environment.environments import Environments
    from pipeline.fixers.contract import Fixer
    from pipeline.sandbox.sandboxes import Sandboxes


@dataclass(frozen=True)
class Runtime:
    """What it takes to run a repository's code and to change it."""

    settings: Settings
    sandboxes: "Sandboxes"
    environments: "Environments"
    fixer: Callable[[str], "Fixer"]
    """For a repository. Made when needed, so that approving a finished patch takes no model key."""


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: Store
    runtime: Callable[[Change | None], Runtime]
    """For a change started from the command line, with what was typed there."""
    open_forge: Callable[[Repository, Options], Forge]
    locate: Callable[[str], Repository]
    """Finds a repository that the operator named in the settings."""
    sources: Mapping[str, Callable[[], Source]]
    """By name. Each is made when it is first needed."""
    poll_seconds: Mapping[str, float]
    """For the sources that are polled."""
    name: str = field(default_factory=lambda: f"{socket.gethostname()}:{os.getpid()}")
    stopping: threading.Event = field(default_factory=threading.Event)
    jobs_in_hand: set[Lease] = field(default_factory=set)
    started_at: datetime = field(default_factory=now)
    recalled: set[tuple[str, str]] = field(default_factory=set)
    """The older changes that this process has compared with a source, each after the source's name."""

    def forge_of(self, change: Change) -> Forge:
        return self.open_forge(change.repository, change.options)

    def sources_of(self, change: Change) -> dict[str, Source]:
        """The one that it began in, then its forge's."""
        names = (change.source, change.repository.forge)
        return {name: self.sources[name]() for name in names if name in self.sources}

    def run_url(self, run: str) -> str | None:
        base = self.settings.public_url
        return f"{base.rstrip('/')}/runs/{run}" if base else None
