"""The working parts that every step is handed. `pipeline.wiring` builds them."""

import os
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pipeline.config.settings import Settings
from pipeline.runs.change import Change
from pipeline.store.jobs import Lease
from pipeline.store.store import Store

if TYPE_CHECKING:
    from pipeline.environment.environments import Environments
    from pipeline.fixers.contract import Fixer
    from pipeline.github.client.connection import GitHub
    from pipeline.jira.client.connection import Jira
    from pipeline.sandbox.sandboxes import Sandboxes


@dataclass(frozen=True)
class Workshop:
    settings: Settings
    sandboxes: "Sandboxes"
    environments: "Environments"
    fixer: Callable[[], "Fixer"]
    """Made when needed, so that approving a finished patch takes no model key."""


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: Store
    github: "GitHub | None"
    """The App, where one is set up."""
    personal_github: Callable[[], "GitHub"]
    workshop: Callable[[Change | None], Workshop]
    """For a change started from the command line, with what was typed there."""
    jira: Callable[[], "Jira"]
    name: str = field(default_factory=lambda: f"{socket.gethostname()}:{os.getpid()}")
    stopping: threading.Event = field(default_factory=threading.Event)
    jobs_in_hand: set[Lease] = field(default_factory=set)

    def run_url(self, run: str) -> str | None:
        base = self.settings.public_url
        return f"{base.rstrip('/')}/runs/{run}" if base else None
