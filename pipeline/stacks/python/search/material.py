"""What the edits of one file are made from: its own code, and what the failing tests showed."""

import ast
import builtins
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial

from pipeline.stacks.python.search.likelihood import Likelihood, NameUsage
from pipeline.stacks.python.search.source import Function, Positioned, SourceEdit, SourceFile
from pipeline.stacks.python.search.spectrum import Observed, Spectrum
from pipeline.stacks.python.search.vocabulary import Vocabulary

LONGEST_COPY, MOST_COPIES = 200, 40
_BUILTINS = set(dir(builtins))


class Material:
    def __init__(self, source: SourceFile, hinted: Vocabulary, spectrum: Spectrum, likelihood: Likelihood):
        self.source, self.hinted, self.spectrum, self.likelihood = source, hinted, spectrum, likelihood
        self.words = cache(partial(Vocabulary.of_code, source))
        self.copies, self.call_forms = cache(self._copies), cache(self._call_forms)
        self.expressions_near, self._variables = cache(self._expressions_near), cache(self._variables_at)

    def put(self, node: Positioned, texts: Iterable[str], cost: float) -> Iterator[SourceEdit]:
        start, end = self.source.span(node)
        return (SourceEdit(start, end, text, cost) for text in dict.fromkeys(texts))

    def seen(self, node: Positioned) -> Observed:
        statement = next(each for each in self.source.around(node) if isinstance(each, ast.stmt))
        observed, path = self.spectrum.observed, self.source.path
        return observed.get((path, node.lineno)) or observed.get((path, statement.lineno)) or Observed()

    def type_of(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Constant):
            return type(node.value).__name__
        return self.seen(node).types.get(self.source.of(node))

    def usage(self, node: ast.AST) -> NameUsage:
        return self.likelihood.usage(self.source, self.source.scope(node))

    def variables(self, node: Positioned) -> list[str]:
        """Those of its function that have a value by then, the nearest first."""
        return self._variables(node)

    def _variables_at(self, node: Positioned) -> list[str]:
        scope = self.source.scope(node)
        distances: dict[str, float] = {}
        for line, name in self.words(scope).places:
            distance = abs(line - node.lineno) if line <= node.lineno else 2 * (line - node.lineno)
            distances[name] = min(distances.get(name, distance), distance)
        on_the_line = {name for line, name in self.words(scope).places if line == node.lineno}
        known = self.seen(node).types if isinstance(scope, Function) else {}
        nested = sum(isinstance(each, Function | ast.Lambda) for each in self.source.around(node)) > 1
        names = (name for name in self.words(scope).bound if name in distances)
        return sorted(
            (name for name in names if name in known or name in on_the_line or nested or not known),
            key=lambda name: (distances[name], name),
        )

    def is_called(self, node: ast.AST) -> bool:
        return getattr(self.source.parents[node], "func", None) is node

    def _copies(self, scope: ast.AST) -> list[tuple[Positioned, bool]]:
        """The file's statements and expressions whose names all exist in a scope, and if they are its own."""
        usage = self.likelihood.usage(self.source, scope)
        available = usage.bound | usage.undefined | self.words(self.source.tree).defined | _BUILTINS
        return [(node, home is scope) for node, home, names in self._pieces if names <= available]

    def _expressions_near(self, scope: ast.AST, line: int, are_statements: bool) -> list[ast.expr]:
        """Each once: the scope's own first, and then the nearest."""
        found: dict[str, ast.expr] = {}
        for other, _ in sorted(
            self.copies(scope), key=lambda copy: (not copy[1], abs(copy[0].lineno - line))
        ):
            if len(found) == MOST_COPIES:
                break
            if (
                isinstance(other, ast.expr)
                and not isinstance(other, ast.Slice | ast.Starred | ast.FormattedValue)
                and other.lineno == other.end_lineno
                and not self.is_called(other)
                and isinstance(self.source.parents[other], ast.Expr) == are_statements
            ):
                found.setdefault(self.source.of(other), other)
        return list(found.values())

    def _call_forms(self, scope: ast.AST) -> list[tuple[str, str]]:
        """The text before and after the subject of each call, the commonest first."""
        source, forms = self.source, Counter[tuple[str, str]]()
        usage = self.likelihood.usage(source, scope)
        available = usage.bound | self.words(source.tree).defined | _BUILTINS
        for call, home, names in self._pieces:
            if isinstance(call, ast.Call) and call.lineno == call.end_lineno:
                for subject in [*call.args[:1], getattr(call.func, "value", None)]:
                    inner = {n.id for n in ast.walk(subject) if isinstance(n, ast.Name)} if subject else set()
                    if (
                        subject
                        and names - inner <= available
                        and source.of(subject) not in ("self", "super()")
                    ):
                        (start, end), (first, last) = source.span(call), source.span(subject)
                        forms[source.text[start:first], source.text[last:end]] += 1 + (home is scope)
        for name in sorted(usage.unused):
            if name in self.words(source.tree).members:
                forms[f"self.{name}(", ")"] += 2
            elif name in available:
                forms[f"{name}(", ")"] += 2
        return [form for form, _ in forms.most_common() if form[1]]

    @cached_property
    def unset_attributes(self) -> list[str]:
        """Attributes of `self` that the file reads, and that a failing test's object lacked."""
        missing = set()
        for node in self.source.parents:
            if isinstance(node, ast.Attribute) and self.source.of(node.value) == "self":
                members = self.spectrum.members.get(self.type_of(node.value) or "")
                if members and node.attr not in members and isinstance(node.ctx, ast.Load):
                    missing.add(node.attr)
        return sorted(missing)[:5]

    @cached_property
    def _pieces(self) -> list[tuple[Positioned, ast.AST, set[str]]]:
        pieces = []
        for node in self.source.parents:
            if isinstance(node, Positioned) and not isinstance(node, ast.Name | ast.Constant):
                start, end = self.source.span(node)
                if end - start <= LONGEST_COPY:
                    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
                    pieces.append((node, self.source.scope(node), names))
        return pieces
