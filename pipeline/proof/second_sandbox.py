"""Runs, beside the proof's own sandbox, the tests that the proof is about to ask for."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace

from pipeline.environment.environment import Environment
from pipeline.environment.workspace import Workspace
from pipeline.errors import Interrupted
from pipeline.runs.evidence import SuiteResult


@dataclass(frozen=True)
class PlannedRun:
    """One run of the tests. None stands for all."""

    tree: str
    files: frozenset[str] | None
    tests: frozenset[str] | None

    @staticmethod
    def of(tree: str, files: Collection[str] | None, tests: Collection[str] | None = None) -> "PlannedRun":
        return PlannedRun(
            tree, None if files is None else frozenset(files), frozenset(tests) if tests else None
        )

    def covers(self, other: "PlannedRun") -> bool:
        """A run of chosen tests never stands in for one of their files, nor the other way round."""
        pairs = (self.files, other.files), (self.tests, other.tests)
        return self.tree == other.tree and all(
            ours == theirs or (ours and theirs and ours > theirs) for ours, theirs in pairs
        )


class SecondSandbox:
    """Each result is handed over once, so a rerun is always a run of its own."""

    def __init__(self, environment: Environment, run: Callable[[Workspace, PlannedRun], SuiteResult]) -> None:
        self._environment, self._run = environment, run
        self._planned: list[tuple[PlannedRun, Future[SuiteResult]]] = []
        self._thread = ThreadPoolExecutor(1, "proof")
        self._open = ExitStack()
        self._workspace: Workspace | None = None
        self._closing = False

    def plan(self, runs: Sequence[PlannedRun], then: Callable[[SuiteResult], None] = lambda _: None) -> None:
        """Starts those that are not planned already. `then` is called in the other thread."""
        unmatched = [wanted for wanted, _ in self._planned]
        for wanted in runs:
            if planned := next((one for one in unmatched if one.covers(wanted)), None):
                unmatched.remove(planned)
            elif not self._closing:
                self._planned.append((wanted, self._thread.submit(self._work, wanted, then)))

    def take(self, wanted: PlannedRun, own: Workspace) -> SuiteResult | None:
        """None unless it has been started. While it is under way, `own` gets on with the other runs."""
        entry = next((entry for entry in self._planned if entry[0].covers(wanted)), None)
        if entry is None:
            return None
        self._planned.remove(entry)
        if entry[1].cancel():
            return None
        for index, (other, future) in enumerate(self._planned):
            if not entry[1].done() and future.cancel():
                done: Future[SuiteResult] = Future()
                done.set_result(self._run(own, other))
                self._planned[index] = other, done
        return entry[1].result()

    def close(self) -> None:
        self._closing = True
        for _, future in list(self._planned):
            future.cancel()
        # A sandbox dies with the thread that started it, so that thread closes it.
        self._thread.submit(self._open.close)
        self._thread.shutdown()

    def _work(self, wanted: PlannedRun, then: Callable[[SuiteResult], None]) -> SuiteResult:
        self._check()
        if self._workspace is None:
            self._workspace = self._open.enter_context(replace(self._environment, check=self._check).open())
        result = self._run(self._workspace, wanted)
        then(result)
        return result

    def _check(self) -> None:
        if self._closing:
            raise Interrupted("The proof has ended.")
        self._environment.check()
