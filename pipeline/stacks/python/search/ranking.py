"""Which edits to try first: likely ones, on suspect lines. A line's edits are made only when they are due."""

import ast
import heapq
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from pipeline.stacks.python.search.danger import Dangers
from pipeline.stacks.python.search.edits import edits_of
from pipeline.stacks.python.search.likelihood import Likelihood
from pipeline.stacks.python.search.material import Material
from pipeline.stacks.python.search.source import Function, SourceEdit, SourceFile
from pipeline.stacks.python.search.spectrum import Spectrum
from pipeline.stacks.python.search.suspects import Suspect, find_suspects
from pipeline.stacks.python.search.vocabulary import Vocabulary

RELOAD_BITS = 4
"""An edit that needs a fresh import takes about 2 ** 4 times as long to try."""
ROUNDS = ((0, 4), (2, 5.5), (4, 7), (5.5, math.inf))
"""A line's edits are weighed in rounds: when so many bits are due, those that seem to cost under so many."""


@dataclass(frozen=True, eq=False)
class Candidate:
    suspect: Suspect
    edit: SourceEdit
    cost: float
    """The edit's own, corrected by how the result reads."""
    tests: int
    """The tests that the edit can affect."""

    @property
    def source(self) -> SourceFile:
        return self.suspect.source

    @property
    def key(self) -> str:
        return f"{self.source.path}:{self.edit.start}:{self.edit.end}:{self.edit.text}"

    @property
    def doubt(self) -> float:
        """Among edits that pass, where the tests pointed counts for less than what the edit is."""
        return self.cost + self.suspect.bits / 2


class EditQueue:
    def __init__(
        self,
        spectrum: Spectrum,
        sources: Sequence[SourceFile],
        others: Sequence[str],
        hints: str,
        refused: Collection[str] = (),
    ) -> None:
        """`others` is the text of the project's other files, and `refused` the keys of edits to omit."""
        self._spectrum, self._refused = spectrum, refused
        self._likelihood, self._dangers = Likelihood(sources, others), Dangers(sources)
        hinted = Vocabulary.of_prose(hints)
        self._material = cache(lambda source: Material(source, hinted, spectrum, self._likelihood))
        self._suspects = find_suspects(spectrum, [s for s in sources if s.path in spectrum.lines], hints)
        self._round = cache(self._open_round)
        self._unweighed: dict[Suspect, dict[tuple[int, int, str], Candidate | None]] = {}
        self._warm: dict[object, float] = {}
        self._is_safe = cache(lambda c: not self._dangers.adds_to(c.source, c.edit))
        self._done: set[Candidate] = set()

    def next(self, count: int, *, reach: int = 0, below: float | None = None) -> list[Candidate]:
        """The likeliest untried edits, on lines that at least `reach` of the isolated tests run.

        With `below`, only those with less doubt than that, the least first.
        """

        def weight(suspect: Suspect) -> float:
            return self._bits(suspect) if below is None else (suspect.bits + RELOAD_BITS * suspect.reload) / 2

        suspects = [s for s in self._suspects if (s.tests & self._spectrum.isolated).bit_count() >= reach]
        # Each entry is a round that is yet to be opened, or the next edit of one.
        heap = [(weight(suspect) + ROUNDS[0][0], place, 0, -1) for place, suspect in enumerate(suspects)]
        heapq.heapify(heap)
        found: list[Candidate] = []
        while heap and len(found) < count and (below is None or heap[0][0] < below):
            _, place, turn, index = heapq.heappop(heap)
            suspect = suspects[place]
            candidates = self._round(suspect, turn)
            if index < 0 and turn + 1 < len(ROUNDS):
                heapq.heappush(heap, (weight(suspect) + ROUNDS[turn + 1][0], place, turn + 1, -1))
            if index + 1 < len(candidates):
                heapq.heappush(heap, (weight(suspect) + candidates[index + 1].cost, place, turn, index + 1))
            if index >= 0 and candidates[index] not in self._done and self._is_safe(candidates[index]):
                found.append(candidates[index])
        return found

    def tried(self, candidate: Candidate, *, near: bool) -> None:
        """An edit that made a failing test pass, even at another's cost, shows that the fault is close."""
        self._done.add(candidate)
        if near:
            self._warm[candidate.suspect] = 1.5
            if isinstance(scope := candidate.suspect.scope, Function):
                self._warm[scope] = 1

    def start_again(self) -> None:
        self._done.clear()

    def _bits(self, suspect: Suspect) -> float:
        warmth = self._warm.get(suspect, 0) + self._warm.get(suspect.scope, 0)
        return suspect.bits + RELOAD_BITS * suspect.reload - warmth

    def _open_round(self, suspect: Suspect, turn: int) -> list[Candidate]:
        edits = self._unweighed.setdefault(suspect, {})
        for rough in self._candidates(suspect, larger=bool(turn)) if turn < 2 else ():
            key = (rough.edit.start, rough.edit.end, rough.edit.text)
            if (known := edits.setdefault(key, rough)) and rough.cost < known.cost:
                edits[key] = rough
        due = {key: rough for key, rough in edits.items() if rough and rough.cost < ROUNDS[turn][1]}
        edits.update(dict.fromkeys(due))
        strangeness = self._likelihood.strangeness
        weighed = (
            Candidate(suspect, c.edit, c.cost + strangeness(c.source, suspect.scope, c.edit), c.tests)
            for c in due.values()
            if not self._refused or c.key not in self._refused
        )
        return sorted(weighed, key=lambda candidate: candidate.cost)

    def _candidates(self, suspect: Suspect, *, larger: bool) -> Iterator[Candidate]:
        source, scope = suspect.source, suspect.scope
        material, ran = self._material(source), self._spectrum.lines[source.path]
        # A statement that moves may run in tests that never reached it.
        whole = suspect.tests
        for line in range(scope.lineno, scope.end_lineno or 0) if isinstance(scope, Function) else ():
            whole |= ran.get(line + 1, 0) & ~1
        for node in suspect.nodes:
            for edit in edits_of(material, node, larger=larger):
                cost = edit.cost + self._likelihood.loose_ends(source, scope, edit)
                yield Candidate(suspect, edit, cost, whole if isinstance(node, ast.stmt) else suspect.tests)
