"""Starts a fixer's sandbox and its services while the model thinks about its first step."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from pipeline.environment.environment import Environment
from pipeline.environment.workspace import Workspace


class OpeningWorkspace(Workspace):
    """Whatever needs the sandbox waits for it, and meets the error if it did not start."""

    def __init__(self, environment: Environment, opened: Future[Workspace]) -> None:
        self.environment, self.recipe, self.stacks = environment, environment.recipe, environment.stacks
        self._opened = opened
        self._used = False

    def patch(self) -> bytes:
        """So the model's first reply is saved, and not paid for again, even if the sandbox did not start."""
        return super().patch() if self._used else b""

    def __getattr__(self, name: str) -> Any:
        self._used = True
        return getattr(self._opened.result(), name)


@contextmanager
def opening(environment: Environment) -> Iterator[OpeningWorkspace]:
    # In this order, so that the start has ended before the sandbox is closed.
    with ExitStack() as stack, ThreadPoolExecutor(1, "opening") as thread:
        yield OpeningWorkspace(environment, thread.submit(stack.enter_context, environment.open()))
