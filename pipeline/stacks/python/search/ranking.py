"""Which edits to try first: cheap ones, on lines that failing tests run and passing tests do not."""

import ast
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from pipeline.stacks.python.search.edits import EditMaker
from pipeline.stacks.python.search.source import Function, Positioned, SourceEdit, SourceFile
from pipeline.stacks.python.search.vocabulary import Vocabulary

SUSPECT_LINES = 400


@dataclass(frozen=True)
class Spectrum:
    """Sets of tests are bit masks over `tests`. The first "test" is that the tests load at all."""

    tests: list[str]
    failing: int
    lines: Mapping[str, Mapping[int, int]]
    """By file and line, the tests that ran it."""

    def mask(self, tests: Iterable[str]) -> int:
        chosen = set(tests)
        return sum(1 << place for place, test in enumerate(self.tests) if test in chosen)


@dataclass(frozen=True)
class Candidate:
    source: SourceFile
    line: int
    edit: SourceEdit
    tests: int
    """The tests that the edit can affect."""
    reload: bool
    """Whether it acts only when its module is imported, which makes it slower to try."""

    @property
    def key(self) -> str:
        return f"{self.source.path}:{self.edit.start}:{self.edit.end}:{self.edit.text}"


@dataclass(frozen=True)
class EditSite:
    score: float
    node: Positioned
    tests: int
    reload: bool


def rank(spectrum: Spectrum, sources: Iterable[SourceFile], wanted: int, hints: str) -> list[Candidate]:
    """`hints` is the request and the failures' text; a function or line that they name comes sooner."""
    words = set(re.findall(r"\w+", hints))
    lines: dict[tuple[SourceFile, int, bool], list[EditSite]] = {}
    for source in sources:
        for place in _places(spectrum, source, wanted):
            lines.setdefault((source, place.node.lineno, place.reload), []).append(place)

    def suspicion(key: tuple[SourceFile, int, bool]) -> float:
        source, line, _ = key
        named = any(isinstance(n, Function) and n.name in words for n in source.around(lines[key][0].node))
        code = source.lines[line - 1].strip()
        return max(p.score for p in lines[key]) * (1 + 0.1 * named + 0.1 * (len(code) > 12 and code in hints))

    scores = {key: suspicion(key) for key in lines}
    suspects = sorted(lines, key=lambda key: -scores[key])[:SUSPECT_LINES]
    hinted = Vocabulary.of_prose(hints)
    editors = {source: EditMaker(source, hinted) for source in {key[0] for key in suspects}}
    ranked: list[tuple[float, Candidate]] = []
    for key in suspects:
        source, line, reload = key
        # Lines that score the same share a rank, so that none waits behind another's unlikely edits.
        ahead = sum(scores[other] > scores[key] for other in suspects)
        for place in lines[key]:
            for edit in editors[source].edits(place.node):
                blamed = source.text[edit.start : edit.end] in hinted.strings
                effort = (ahead + 5) * 2 ** (edit.cost - blamed) * (3 if reload else 1)
                ranked.append((effort, Candidate(source, line, edit, place.tests, reload)))
    unique: dict[tuple[str, bool], Candidate] = {}
    for _, candidate in sorted(ranked, key=lambda pair: pair[0]):
        unique.setdefault((candidate.key, candidate.reload), candidate)
    return list(unique.values())


def _places(spectrum: Spectrum, source: SourceFile, wanted: int) -> Iterator[EditSite]:
    ran = spectrum.lines[source.path]
    everything = (1 << len(spectrum.tests)) - 1

    def ochiai(tests: int) -> float:
        hits = (tests & wanted).bit_count()
        return hits and hits / math.sqrt(
            wanted.bit_count() * (hits + (tests & ~spectrum.failing).bit_count())
        )

    # What is set on import is as suspect as the lines that use it.
    users: dict[str, float] = {}
    for other in ast.walk(source.tree):
        if isinstance(other, ast.Name | ast.Attribute):
            name = other.id if isinstance(other, ast.Name) else other.attr
            users[name] = max(users.get(name, 0), ochiai(ran.get(other.lineno, 0)))

    for node, statement in _code(source.tree):
        tests = ran.get(node.lineno) or ran.get(statement.lineno, 0)
        if not tests & (wanted | 1):
            continue
        inside = any(isinstance(holder, Function | ast.Lambda) for holder in source.around(node)[1:])
        in_header = isinstance(statement, Function) and not any(
            isinstance(holder, Function) for holder in source.around(statement)[1:]
        )
        if tests & wanted & ~1 and inside and not in_header:
            yield EditSite(ochiai(tests), node, tests, reload=False)
        if tests & 1 or (tests and (in_header or not inside)):
            score = ochiai(everything)
            if isinstance(statement, Function):
                span = range(statement.body[0].lineno, (statement.end_lineno or 0) + 1)
                score = max(score, *(ochiai(ran.get(line, 0)) for line in span))
            elif isinstance(statement, ast.Assign | ast.AnnAssign) and not inside:
                target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
                score = max(score, users.get(source.of(target), 0))
            yield EditSite(0.95 * score, node, everything, reload=True)


def _code(node: ast.AST, statement: ast.stmt | None = None) -> Iterator[tuple[Positioned, ast.stmt]]:
    """Every statement and expression with its statement, but for annotations and docstrings."""
    for child in ast.iter_child_nodes(node):
        annotation = child in (getattr(node, "annotation", None), getattr(node, "returns", None))
        if annotation or (isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)):
            continue
        holder = child if isinstance(child, ast.stmt) else statement
        if holder and isinstance(child, Positioned):
            yield child, holder
        yield from _code(child, holder)
