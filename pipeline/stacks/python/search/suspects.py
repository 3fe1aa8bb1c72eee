"""Which lines may hold the fault: those that failing tests run and passing tests do not."""

import ast
import bisect
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from pipeline.stacks.python.search.source import Function, Positioned, SourceFile
from pipeline.stacks.python.search.spectrum import Spectrum

SUSPECT_LINES = 600
TIE = 0.97
"""Scores within this ratio share a rank."""


@dataclass(eq=False)
class Suspect:
    source: SourceFile
    line: int
    tests: int
    """The tests that an edit here can affect."""
    on_import: bool
    """Whether the code is a constant or a default value, which is evaluated on import."""
    reload: bool
    """Whether its edits are tried by importing the project anew, which is slow."""
    score: float = 0
    bits: float = 0
    """How unlikely the fault is to be here."""
    nodes: list[Positioned] = field(default_factory=list)

    @cached_property
    def scope(self) -> ast.AST:
        return self.source.scope(self.nodes[0])


def find_suspects(spectrum: Spectrum, sources: Sequence[SourceFile], hints: str) -> list[Suspect]:
    """`hints` is the request and the failures' text; a function or line that they name comes sooner."""
    # What is set on import is as suspect as the lines that use it.
    users: dict[str, int] = {}
    for source in sources:
        ran = spectrum.lines[source.path]
        for node in source.parents:
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                name = node.id if isinstance(node, ast.Name) else node.attr
                users[name] = users.get(name, 0) | ran.get(node.lineno, 0) & ~1
    suspects = [suspect for source in sources for suspect in _suspects_in(spectrum, source, users)]
    scores = sorted(-suspect.score for suspect in suspects)
    words, crashes = set(re.findall(r"\w+", hints)), _crashes(spectrum, sources)
    for suspect in suspects:
        source, scope = suspect.source, suspect.scope
        ahead, level = (
            bisect.bisect_left(scores, -suspect.score / TIE),
            bisect.bisect_right(scores, -suspect.score * TIE),
        )
        share = (suspect.tests & spectrum.isolated).bit_count() / spectrum.isolated.bit_count()
        code = source.lines[suspect.line - 1].strip()
        suspect.bits = (
            1.2 * math.log2(2 + ahead + (level - ahead) / 3)
            # One fault is likelier than two, and one fault is in a line that every failing test runs.
            + (share < 1) * (3 - share)
            - 0.5 * (isinstance(scope, Function) and scope.name in words)
            - 0.5 * (len(code) > 12 and code in hints)
            - crashes[source, suspect.line]
            - crashes[source, scope]
        )
    return sorted(suspects, key=lambda suspect: suspect.bits + 2 * suspect.reload)[:SUSPECT_LINES]


def _crashes(spectrum: Spectrum, sources: Sequence[SourceFile]) -> dict[tuple[SourceFile, object], float]:
    """Bits in favour of each line and function on the failing tests' stacks, the innermost most."""
    by_path = {source.path: source for source in sources}
    found: dict[tuple[SourceFile, object], float] = defaultdict(float)
    for stack in spectrum.stacks:
        bits: dict[tuple[SourceFile, object], float] = {}
        for depth, (path, line) in enumerate(stack[::-1][:4]):
            if source := by_path.get(path):
                weight = 1.5 / (1 + depth)
                bits.setdefault((source, line), weight)
                statements = [
                    n
                    for n in source.parents
                    if isinstance(n, ast.stmt) and n.lineno <= line <= (n.end_lineno or 0)
                ]
                if statements and isinstance(scope := source.scope(statements[-1]), Function):
                    bits.setdefault((source, scope), weight)
        for place, weight in bits.items():
            found[place] += weight / len(spectrum.stacks)
    return found


def _suspects_in(spectrum: Spectrum, source: SourceFile, users: dict[str, int]) -> list[Suspect]:
    ran, everything = spectrum.lines[source.path], (1 << len(spectrum.tests)) - 1
    wanted, loads = spectrum.isolated, not spectrum.failing & 1
    crashed = {stack[-1][1] for stack in spectrum.stacks if stack and stack[-1][0] == source.path}
    found: dict[tuple[int, bool, bool], Suspect] = {}

    def ochiai(tests: int) -> float:
        share = (tests & wanted).bit_count() / wanted.bit_count()
        hits = share * spectrum.failing.bit_count()
        return share and share * math.sqrt(hits / (hits + (tests & ~spectrum.failing).bit_count()))

    @cache
    def steered(statement: ast.stmt, line: int, tests: int) -> float:
        """A condition is as suspect as the branch that it picks, and a value as its uses."""
        reaches = []
        if isinstance(statement, ast.If | ast.While):
            reaches = [ran.get(block[0].lineno, 0) for block in (statement.body, statement.orelse) if block]
        elif isinstance(statement, ast.Assign | ast.AugAssign):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if isinstance(target, ast.Attribute):
                reaches = [users.get(target.attr, 0)]
            elif isinstance(target, ast.Name):
                reaches = [0]
                for each in ast.walk(source.scope(statement)):
                    if isinstance(each, ast.Name) and each.id == target.id and each.lineno > line:
                        reaches[0] |= ran.get(each.lineno, 0) * isinstance(each.ctx, ast.Load)
        return max((ochiai(reach & tests) for reach in reaches), default=0)

    def add(node: Positioned, tests: int, score: float, *, on_import: bool, reload: bool) -> None:
        key = (node.lineno, on_import, reload)
        suspect = found.setdefault(key, Suspect(source, node.lineno, tests, on_import, reload))
        suspect.tests, suspect.score = suspect.tests | tests, max(suspect.score, score)
        suspect.nodes.append(node)

    for node, statement in _code(source.tree, crashed):
        tests = ran.get(node.lineno) or ran.get(statement.lineno, 0)
        if not tests & (wanted | 1):
            continue
        holders = source.around(node)[1:]
        in_header = isinstance(statement, Function) and source.scope(statement) is statement
        inside = not in_header and any(isinstance(holder, Function | ast.Lambda) for holder in holders)
        if inside and tests & wanted & ~1:
            score = max(ochiai(tests), steered(statement, node.lineno, tests))
            add(node, tests, score, on_import=False, reload=False)
            # A closure that was made on import cannot be given another variable of the function around it.
            outer = source.scope(node)
            is_nested = sum(isinstance(holder, Function) for holder in holders) > 1
            if is_nested and isinstance(outer, Function) and ran.get(outer.body[-1].lineno, 0) & 1:
                add(node, tests, score, on_import=False, reload=True)
        if inside and not tests & 1:
            continue
        reach = 0
        if in_header:
            for line in range(statement.lineno + 1, (statement.end_lineno or 0) + 1):
                reach |= ran.get(line, 0) & ~1
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and not inside:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            reach = users.get(source.of(target), 0)
        score = 0.98 * max(ochiai(everything), ochiai(reach))
        is_value = node is not statement and not isinstance(getattr(node, "ctx", None), ast.Store)
        if (
            loads
            and is_value
            and (reach & wanted or isinstance(statement, ast.Assign | ast.AnnAssign))
            and not inside
        ):
            add(node, everything, score, on_import=True, reload=False)
        # Moving a definition mends nothing, unless the import fails.
        if not loads or is_value:
            add(node, everything, score, on_import=False, reload=True)
    return list(found.values())


def _code(
    node: ast.AST, crashed: set[int], statement: ast.stmt | None = None
) -> Iterator[tuple[Positioned, ast.stmt]]:
    """Every statement and expression with its statement, but for docstrings and harmless annotations."""
    for child in ast.iter_child_nodes(node):
        annotation = child in (getattr(node, "annotation", None), getattr(node, "returns", None))
        harmless = annotation and getattr(child, "lineno", 0) not in crashed
        if harmless or (isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)):
            continue
        holder = child if isinstance(child, ast.stmt) else statement
        if holder and isinstance(child, Positioned):
            yield child, holder
        yield from _code(child, crashed, holder)
