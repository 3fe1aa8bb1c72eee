"""One commit, set up: everything that a fresh offline sandbox for it needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline.environment.cached_sandbox import cached_sandbox
from pipeline.environment.prepared import Prepared
from pipeline.environment.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.sandbox.sandboxes import Sandboxes


@dataclass(frozen=True)
class Environment(Prepared):
    sandboxes: "Sandboxes"
    check: Callable[[], None]

    @contextmanager
    def open(self) -> Iterator[Workspace]:
        """A fresh sandbox, with no way to the gateway."""
        with cached_sandbox(
            self.sandboxes, self.checkout, self.layer, self.toolchains, self.policy, self.check
        ) as sandbox:
            yield Workspace(self, sandbox)
