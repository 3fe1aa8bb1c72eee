"""The fixer that needs no model: it tries small edits until the failing tests pass."""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pipeline.environment.recipe import Project
from pipeline.environment.workspace import Workspace
from pipeline.fixers.contract import Assignment, Attempt, Journal
from pipeline.fixers.files import save
from pipeline.proof.layout import is_test_path
from pipeline.proof.suite import run_suite
from pipeline.runs.evidence import Outcome
from pipeline.stacks.python.search.bench import Bench, Screened
from pipeline.stacks.python.search.describing import describe
from pipeline.stacks.python.search.ranking import Candidate, EditQueue
from pipeline.stacks.python.search.source import Function, SourceFile
from pipeline.stacks.python.search.spectrum import Spectrum
from templates import render

SEARCH_SECONDS = 240
BATCH_SECONDS = 8
FIRST_BATCH, BATCH = 200, 1500
FULLER_EDITS = 4000
"""How many more edits are tried once one has repaired only some of the failing tests."""
LIKELIER_EDITS, LIKELIER_SECONDS = 400, 10
"""How far the search goes on for a likelier edit that repairs as many."""
BYPASS_BITS = 3
LARGEST_SOURCE = 1_000_000
MOST_OTHER_FILES = 300


@dataclass(frozen=True)
class Find:
    candidate: Candidate
    fixed: int
    whole: bool
    """Whether no test fails with it."""
    doubt: float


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
        entries = environment.mirror.entries(environment.base)
        files = {
            path: entry
            for path, entry in entries.items()
            if path.endswith(".py") and entry.size <= LARGEST_SOURCE and recipe.project_of(path) == project
        }
        # A project may keep tests in files that no convention names.
        cases = self._assignment.baseline.cases
        holding_tests = {c.file for test, c in cases.items() if re.search(r"(::|\.)test\w*(\[.*)?$", test)}
        paths = [path for path in files if not is_test_path(path, environment.stacks)]
        paths = [path for path in paths if path not in holding_tests]
        self._journal.note("progress", "Tracing which lines the failing tests run")
        bench = Bench(self._workspace, project, self._assignment.baseline)
        wanted = self._wanted()
        spectrum = bench.trace(paths, wanted, max(5, self._seconds_left() / 3))
        if not spectrum.isolated:
            return
        rest = [path for path in files if path not in spectrum.lines][:MOST_OTHER_FILES]
        read = [*sorted(spectrum.lines), *rest]
        contents = dict(zip(read, environment.mirror.blobs([files[path].sha for path in read]), strict=True))
        sources = list(_parsed({path: contents[path] for path in sorted(spectrum.lines)}))
        others = [contents[path].decode(errors="replace") for path in rest]
        hints = "\n".join([self._assignment.request, *(cases[test].failure for test in wanted[:20])])
        queue = EditQueue(spectrum, sources, others, hints, self._offered)
        # A test that hangs was given little time. If no edit will do in that, it gets more.
        for stretch in (1, 20) if spectrum.hanging else (1,):
            bench.allow_time(stretch)
            queue.start_again()
            while finds := self._next_finds(bench, spectrum, queue):
                yield from (find.candidate for find in finds)

    def _next_finds(self, bench: Bench, spectrum: Spectrum, queue: EditQueue) -> list[Find]:
        """Screens until an edit passes, then a while longer for one that repairs more, or is likelier."""
        finds: list[Find] = []
        spare, last_fixed = 0, 0

        def screen(batch: list[Candidate], to_beat: int) -> int:
            # A batch is of one kind, since the slow kind needs a process that has imported nothing.
            batch = [each for each in batch if each.suspect.reload == batch[0].suspect.reload]
            results = bench.screen(batch, spectrum, to_beat, min(BATCH_SECONDS, self._seconds_left()))
            for candidate, result in zip(batch, results, strict=False):
                queue.tried(candidate, near=result.near)
                if result.fixed:
                    doubt = candidate.doubt + _bypasses(candidate, result, spectrum) * BYPASS_BITS
                    finds.append(Find(candidate, result.fixed, result.whole, doubt))
            finds.sort(key=lambda find: (-find.fixed, find.doubt))
            self._tried += len(results)
            self._journal.note("progress", f"Tried {self._tried:,} edits")
            return len(results)

        def reach() -> int:
            return (finds[0].candidate.suspect.tests & spectrum.isolated).bit_count() if finds else 0

        while self._seconds_left() > 0 and not (finds and (finds[0].whole or spare <= 0)):
            if not (batch := queue.next(min(BATCH, FIRST_BATCH + self._tried), reach=reach())):
                break
            spare -= screen(batch, last_fixed)
            if finds and finds[0].fixed > last_fixed:
                spare, last_fixed = FULLER_EDITS, finds[0].fixed
        spare, until = LIKELIER_EDITS, time.monotonic() + LIKELIER_SECONDS
        while finds and spare > 0 and self._seconds_left() > 0 and time.monotonic() < until:
            if not (batch := queue.next(spare, reach=reach(), below=finds[0].doubt)):
                break
            spare -= screen(batch, finds[0].fixed - 1)
        return finds

    def _wanted(self) -> Sequence[str]:
        """The failures to repair: those assigned, else those that the request names, else all."""
        words = set(re.findall(r"\w+", self._assignment.request))
        named = [test for test in self._failing if re.split(r"::|\.", test.partition("[")[0])[-1] in words]
        assigned = [test for test in self._assignment.must_fix if test in self._failing]
        return assigned or named or self._failing

    def _confirm(self, candidate: Candidate, project: Project) -> list[str]:
        """The tests that the edit repairs, if the project's real suite accepts it."""
        source, baseline = candidate.source, self._assignment.baseline
        self._journal.note(
            "progress", f"Running the whole suite on an edit at {source.path}:{candidate.suspect.line}"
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
        change = describe(candidate.source, candidate.edit)
        facts = {"path": candidate.source.path, "change": change, "fixed": fixed}
        return render("prompts/search_found.md", **facts, tried=self._tried, planning=planning)

    def _give_up(self, why: str) -> Attempt:
        return Attempt("gave_up", render("prompts/search_gave_up.md", why=why, tried=self._tried))


def _parsed(contents: Mapping[str, bytes]) -> Iterator[SourceFile]:
    for path, data in contents.items():
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            yield SourceFile(path, data)


def _bypasses(candidate: Candidate, result: Screened, spectrum: Spectrum) -> bool:
    """Whether the edit leaves a line of its function that no test runs any more, as if to dodge the fault."""
    source, scope, edit = candidate.source, candidate.suspect.scope, candidate.edit
    if result.lines is None or not isinstance(scope, Function):
        return False
    edited = range(source.line_at(edit.start), source.line_at(edit.end) + 1)
    ran = spectrum.lines[source.path]
    lines = (line for line in range(scope.lineno, (scope.end_lineno or 0) + 1) if line not in edited)
    return any(
        line in ran and not ran[line] & ~spectrum.failing and line not in result.lines for line in lines
    )
