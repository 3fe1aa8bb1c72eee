"""Undoes each hunk of the source change in turn, to see whether any test holds it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.proof.compare import counterparts, failed
from pipeline.proof.outline import lines_in
from pipeline.proof.reports.report import plain
from pipeline.proof.second_sandbox import PlannedRun
from pipeline.proof.source_change import ChangedFile, LineChange, rewritten
from pipeline.proof.trials import Trials, files_of
from pipeline.runs.evidence import Hunk, HunkStatus, Outcome, Proof, SuiteResult, Verdict

SHORTEST_BUDGET = 20.0
_MOST_HUNKS = 500
_TESTS_NAMED = 10
_ONLY_THE_NEAREST = "Hunks were tried against the patch's own tests only; the rest would have taken too long."
_ALL_AT_ONCE = (
    "To save time, hunks that the patch's own tests do not need met the other tests undone together."
)


@dataclass
class _Piece:
    file: ChangedFile
    change: LineChange | None
    """None for the whole file."""
    status: HunkStatus = HunkStatus.NOT_TRIED
    tests: Sequence[str] = ()

    def hunk(self) -> Hunk:
        lines = self.change.new if self.change else range(len(lines_in(self.file.new or "")))
        line = lines.start + 1 if lines else max(lines.start, 1)
        tests = tuple(self.tests[:_TESTS_NAMED])
        return Hunk(path=plain(self.file.path), line=line, lines=len(lines), status=self.status, tests=tests)


class HunkTrial:
    def __init__(
        self, trials: Trials, patched: str, files: Sequence[ChangedFile], after: SuiteResult
    ) -> None:
        self._trials, self._patched, self._after = trials, patched, after
        self._mirror = trials.workspace.environment.mirror
        self._pieces = [piece for file in files for piece in _pieces(file)]
        self._deadline = 0.0
        self._shortcut = ""

    def hunks(self) -> tuple[Hunk, ...]:
        return tuple(piece.hunk() for piece in self._pieces[:_MOST_HUNKS])

    def notes(self) -> list[str]:
        more = len(self._pieces) - _MOST_HUNKS
        notes = [f"The last {more} hunks are neither listed nor tried."] if more > 0 else []
        return notes + ([self._shortcut] if self._shortcut else [])

    def run(self, proof: Proof, changed_tests: Sequence[str], *, alone: bool, seconds: float) -> None:
        """`alone` says that the proving tests pass without their neighbours."""
        self._deadline = time.monotonic() + seconds
        after = self._after
        pieces = [piece for piece in self._pieces[:_MOST_HUNKS] if piece.status is HunkStatus.NOT_TRIED]
        if len(pieces) == 1 and not proof.doubts and not after.exit_status_only:
            # Undoing the only one has been tried already.
            proven = proof.verdict is Verdict.PROVEN
            pieces[0].status = HunkStatus.NEEDED if proven else HunkStatus.NOT_NEEDED
            pieces[0].tests = proof.fixed
            return
        if not pieces:
            return
        self._trials.progress("Undoing each hunk in turn")
        passing = [test for test in after.ids(Outcome.PASSED) if test not in proof.flaky]
        nearest = proof.fixed or [test for test in passing if after.cases[test].file in changed_tests]
        if nearest and (files := files_of(after, nearest)) is not None:
            self._try_each(pieces, passing, files, nearest if alone else None)
            pieces = [piece for piece in pieces if piece.status is HunkStatus.NOT_NEEDED]
            if not pieces or (not alone and {after.cases[test].file for test in passing} <= files):
                return
            if not self._has_time_for(after.seconds):
                self._shortcut = _ONLY_THE_NEAREST
                return
            hurried = not self._has_time_for(after.seconds * len(pieces))
            if hurried and self._broken(self._undone(pieces), passing, None, None) == []:
                self._shortcut = _ALL_AT_ONCE
                return
            for piece in pieces:
                piece.status = HunkStatus.NOT_TRIED
        self._try_each(pieces, passing, None, None)

    def _try_each(
        self,
        pieces: Sequence[_Piece],
        passing: Sequence[str],
        files: set[str] | None,
        tests: Sequence[str] | None,
    ) -> None:
        expected = self._after.seconds if files is None else 0
        for start in range(0, len(pieces), 2):
            if not self._has_time_for(expected):
                return
            began, pair = time.monotonic(), pieces[start : start + 2]
            trees = [self._undone([piece]) for piece in pair]
            self._trials.plan([PlannedRun.of(tree, files, tests) for tree in trees[1:]])
            for piece, tree in zip(pair, trees, strict=True):
                if (broken := self._broken(tree, passing, files, tests)) is not None:
                    piece.status, piece.tests = HunkStatus.NEEDED if broken else HunkStatus.NOT_NEEDED, broken
            expected = time.monotonic() - began

    def _broken(
        self, tree: str, passing: Sequence[str], files: set[str] | None, tests: Sequence[str] | None
    ) -> list[str] | None:
        """None if the run cannot say."""
        run = self._trials.run(tree, files, tests)
        now = counterparts(self._after, run)
        broken = [test for test in passing if failed(now, test)]
        unexplained = [test for test in run.ids(Outcome.FAILED) if not failed(self._after.cases, test)]
        return broken or (None if run.problem or unexplained or not run.ids(Outcome.PASSED) else [])

    def _has_time_for(self, seconds: float) -> bool:
        return time.monotonic() + seconds < self._deadline

    def _undone(self, pieces: Sequence[_Piece]) -> str:
        tree, base = self._patched, self._trials.workspace.environment.base
        if whole := [piece.file for piece in pieces if piece.change is None]:
            tree = self._mirror.mix(
                tree, base, [path for file in whole for path in (file.path, file.old_path)]
            )
        texts = {
            file: file.undone(*(piece.change for piece in pieces if piece.file is file and piece.change))
            for file in {piece.file for piece in pieces if piece.change}
        }
        return rewritten(self._mirror, tree, texts)


def _pieces(file: ChangedFile) -> list[_Piece]:
    pieces = [_Piece(file, change) for change in file.changes] or [_Piece(file, None)]
    for piece in pieces:
        if file.is_documentation or piece.change in file.without_code:
            piece.status = HunkStatus.NO_CODE
    return pieces
