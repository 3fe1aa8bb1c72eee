"""The fixer that needs no model: it tries small edits until the failing tests pass."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from pipeline.environment.recipe import Project
from pipeline.environment.workspace import Workspace
from pipeline.fixers.contract import Assignment, Attempt, Journal
from pipeline.fixers.files import save
from pipeline.proof.layout import is_test_path
from pipeline.proof.suite import run_suite
from pipeline.runs.evidence import Outcome
from pipeline.stacks.python.search.bench import Bench
from pipeline.stacks.python.search.ranking import Candidate, Spectrum, rank
from pipeline.stacks.python.search.source import SourceFile
from pipeline.stacks.python.setup import DJANGO_TEST
from templates import render

SEARCH_SECONDS = 240
BATCH_SECONDS = 15
BATCH = 600
SMALLER_EDITS = 60
FULLER_EDITS = 1500
"""How many more edits are tried once one has repaired all the failing tests, and once one has only some."""
LARGEST_SOURCE = 1_000_000


class SearchFixer:
    name: Literal["search"] = "search"

    def fix(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt:
        return Search(assignment, workspace, journal).run(planning=False)

    def plan(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt:
        return Search(assignment, workspace, journal).run(planning=True)

    def answer(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt:
        return Attempt("gave_up", "Only a model can answer a question, and none is set; set `model.name`.")


class Search:
    def __init__(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> None:
        self._assignment, self._workspace, self._journal = assignment, workspace, journal
        self._failing = assignment.baseline.ids(Outcome.FAILED)
        self._deadline = time.monotonic() + min(SEARCH_SECONDS, journal.seconds_left() / 2)
        self._tried = 0
        self._offered: list[str] = []
        if assignment.attempt > 1:
            with suppress(ValueError, KeyError, TypeError):
                self._offered = json.loads(journal.restore() or b"")["offered"][: assignment.attempt - 1]

    def run(self, *, planning: bool) -> Attempt:
        projects = [p for p in self._workspace.recipe.projects if p.runner in ("pytest", "unittest")]
        # Django's tests need its own runner to make their database.
        projects = [p for p in projects if not re.search(DJANGO_TEST, p.test or "")]
        if not self._failing or not projects:
            return self._give_up("unsupported" if self._failing else "no_failing_test")
        for project in projects:
            for candidate in self._promising(project):
                if fixed := self._confirm(candidate, project):
                    if not planning:
                        state = json.dumps({"offered": [*self._offered, candidate.key]}).encode()
                        self._journal.checkpoint(state, self._journal.usage())
                    return Attempt("done", self._summary(candidate, fixed, planning))
        self._workspace.reset()
        return self._give_up("nothing_found" if self._tried else "no_lines")

    def _promising(self, project: Project) -> Iterator[Candidate]:
        """Edits that passed the screening, the best first."""
        environment, recipe = self._workspace.environment, self._workspace.recipe
        paths = [path for path in environment.mirror.files(environment.base) if path.endswith(".py")]
        paths = [path for path in paths if recipe.project_of(path) == project]
        paths = [path for path in paths if not is_test_path(path, environment.stacks)]
        self._journal.note("progress", "Tracing which lines the failing tests run")
        bench = Bench(self._workspace, project)
        failing = [_own_id(test, project) for test in self._failing]
        spectrum = bench.trace(paths, failing, max(5, self._seconds_left() / 3))
        wanted = self._wanted(spectrum, project)
        failures = (self._assignment.baseline.cases[test].failure for test in self._failing[:20])
        hints = "\n".join([self._assignment.request, *failures])
        queue = rank(spectrum, self._sources(spectrum), wanted, hints) if wanted else []
        queue = [candidate for candidate in queue if candidate.key not in self._offered]
        while queue and self._seconds_left() > 0:
            yield from self._next_finds(bench, spectrum, wanted, queue)

    def _next_finds(
        self, bench: Bench, spectrum: Spectrum, wanted: int, queue: list[Candidate]
    ) -> list[Candidate]:
        """Screens until an edit passes, then a while longer for one that repairs more, or is smaller."""
        found: list[Candidate] = []
        rivals, best = list(queue), (0, 0)
        while rivals and (seconds := self._seconds_left()) > 0:
            batch = _next_batch(rivals)
            results = bench.screen(batch, spectrum, wanted, min(BATCH_SECONDS, seconds))
            done = {id(candidate) for candidate in batch[: len(results)]}
            queue[:] = [candidate for candidate in queue if id(candidate) not in done]
            rivals = [candidate for candidate in rivals if id(candidate) not in done]
            self._tried += len(results)
            self._journal.note("progress", f"Tried {self._tried:,} edits of {self._tried + len(queue):,}")
            fixed, candidate = results[-1], batch[len(results) - 1]
            if _merit(fixed, candidate) > best:
                found.insert(0, candidate)
                best = _merit(fixed, candidate)
                rivals = [c for c in rivals if _merit((c.tests & spectrum.failing).bit_count(), c) > best]
                rivals = rivals[: SMALLER_EDITS if fixed == spectrum.failing.bit_count() else FULLER_EDITS]
            elif fixed > 0:
                found.append(candidate)
        return found

    def _wanted(self, spectrum: Spectrum, project: Project) -> int:
        """The failures to repair: those assigned, else those that the request names, else all."""
        words = set(re.findall(r"\w+", self._assignment.request))
        named = [test for test in self._failing if re.split(r"::|\.", test.partition("[")[0])[-1] in words]
        for tests in (self._assignment.must_fix, named, self._failing):
            if wanted := spectrum.mask(_own_id(test, project) for test in tests) & spectrum.failing:
                return wanted
        return spectrum.failing

    def _sources(self, spectrum: Spectrum) -> Iterator[SourceFile]:
        environment = self._workspace.environment
        # A project may keep tests in files that no convention names.
        cases = self._assignment.baseline.cases
        holding_tests = {c.file for test, c in cases.items() if re.search(r"(::|\.)test\w*(\[.*)?$", test)}
        for path in sorted(spectrum.lines.keys() - holding_tests):
            data = environment.mirror.read(environment.base, path) or b""
            if len(data) <= LARGEST_SOURCE:
                with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                    yield SourceFile(path, data)

    def _confirm(self, candidate: Candidate, project: Project) -> list[str]:
        """The tests that the edit repairs, if the project's real suite accepts it."""
        source, baseline = candidate.source, self._assignment.baseline
        self._journal.note(
            "progress", f"Running the whole suite on an edit at {source.path}:{candidate.line}"
        )
        self._workspace.reset()
        if save(self._workspace, source.path, source.edited(candidate.edit)):
            return []
        result = run_suite(self._workspace, projects=[project], hanging=baseline.hanging)
        failed = set(result.ids(Outcome.FAILED))
        if result.problem or failed & {*baseline.ids(Outcome.PASSED), *self._assignment.must_fix}:
            return []
        # What the tests wrote is no part of the patch.
        self._workspace.reset()
        save(self._workspace, source.path, source.edited(candidate.edit))
        passed = result.ids(Outcome.PASSED)
        return [t for t in passed if t in self._failing] or [t for t in passed if t not in baseline.cases]

    def _seconds_left(self) -> float:
        return min(self._deadline - time.monotonic(), self._journal.seconds_left())

    def _summary(self, candidate: Candidate, fixed: list[str], planning: bool) -> str:
        source, edit = candidate.source, candidate.edit
        old, new = (" ".join(text.split()) for text in (source.text[edit.start : edit.end], edit.text))
        line = source.text.count("\n", 0, edit.start) + 1
        facts = {"path": source.path, "line": line, "old": old, "new": new, "fixed": fixed}
        return render("prompts/search_found.md", **facts, tried=self._tried, planning=planning)

    def _give_up(self, why: str) -> Attempt:
        return Attempt("gave_up", render("prompts/search_gave_up.md", why=why, tried=self._tried))


def _merit(fixed: int, candidate: Candidate) -> tuple[int, int]:
    return fixed, -candidate.edit.cost


def _next_batch(queue: list[Candidate]) -> list[Candidate]:
    """A batch is of one kind. The slow kind goes in small ones, so that it cannot hold up the quick kind."""
    reload = queue[0].reload
    return [c for c in queue[: 60 if reload else BATCH] if c.reload == reload]


def _own_id(test: str, project: Project) -> str:
    """A test's id as its runner gives it, without the project's path that a monorepo's results add."""
    return test.removeprefix(f"{project.path}: ")
