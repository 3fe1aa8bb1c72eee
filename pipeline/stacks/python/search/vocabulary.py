"""The names and constants that an edit may put in: those already in the code, or in the failure."""

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from pipeline.stacks.python.search.source import Function, SourceFile
from pipeline.stacks.python.search.spectrum import Value

ALTERNATIVES = 24


@dataclass
class Vocabulary:
    numbers: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    """As written in code; without their quotes from prose."""
    bound: set[str] = field(default_factory=set)
    free: set[str] = field(default_factory=set)
    """Functions, classes, imports and whatever else is used without being assigned."""
    defined: set[str] = field(default_factory=set)
    """Of a module: what it imports, assigns or defines."""
    places: list[tuple[int, str]] = field(default_factory=list)
    """The line of each use of a variable."""
    members: set[str] = field(default_factory=set)
    attributes: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By the text before the dot."""

    @classmethod
    def of_code(cls, source: SourceFile, scope: ast.AST) -> Self:
        words = cls()
        for node in ast.walk(scope):
            in_class = isinstance(source.parents.get(source.parents.get(node, node)), ast.ClassDef)
            if isinstance(node, ast.Name | ast.arg):
                words.places.append((node.lineno, node.id if isinstance(node, ast.Name) else node.arg))
            match node:
                case ast.Constant(value=bool()):
                    pass
                case ast.Constant(value=int() | float()):
                    words.numbers.add(source.of(node))
                case ast.Constant(value=str() | bytes()) if _is_short_literal(source.of(node)):
                    words.strings.add(source.of(node))
                case ast.ExceptHandler(name=str(name)):
                    words.bound.add(name)
                    words.places.append((node.lineno, name))
                case ast.arg():
                    words.bound.add(node.arg)
                case ast.Name(ctx=ast.Store()):
                    (words.members if in_class else words.bound).add(node.id)
                case ast.Name():
                    words.free.add(node.id)
                case ast.Attribute():
                    words.attributes[source.of(node.value)].add(node.attr)
                    words.members.add(node.attr)
                case ast.alias():
                    words.free.add((node.asname or node.name).partition(".")[0])
                case _ if isinstance(node, Function | ast.ClassDef):
                    is_member = isinstance(source.parents[node], ast.ClassDef)
                    (words.members if is_member else words.free).add(node.name)
        words.free -= words.bound
        if isinstance(scope, ast.Module):
            assignments = (node for node in scope.body if isinstance(node, ast.Assign | ast.AnnAssign))
            words.bound = {n.id for node in assignments for n in ast.walk(node) if isinstance(n, ast.Name)}
            words.free |= words.bound
            words.defined = set(words.free)
        return words

    @classmethod
    def of_prose(cls, text: str) -> Self:
        """Anyone may have written it, so only plain words are taken: nothing that could end a string."""
        numbers = re.findall(r"(?<![\w.])(?:0|[1-9][0-9]{0,11})(?:\.[0-9]{1,9})?(?!\w)", text)
        strings = [found for _, found in re.findall(r"""(['"])([\w .,:%/+-]{1,40})\1""", text)]
        return cls(set(list(dict.fromkeys(numbers))[:100]), set(list(dict.fromkeys(strings))[:ALTERNATIVES]))


def similar(word: str, others: set[str]) -> list[str]:
    """The few that are most like it, by the letters that they share."""
    letters = set(word)
    ranked = sorted(others - {word}, key=lambda o: (-len(letters & set(o)) / len(letters | set(o)), o))
    return ranked[:ALTERNATIVES]


def _is_short_literal(text: str) -> bool:
    return len(text) < 60 and bool(re.fullmatch(r"""[rbuRBU]{0,2}('[^\n]*'|"[^\n]*")""", text))


def corrections(value: Value, compared: Iterable[list[Value]]) -> list[Value]:
    """What a constant would have to be, to turn one value that a failing test held into another."""
    found: list[Value] = []
    for values in compared:
        if isinstance(value, str):
            texts = [each for each in values if isinstance(each, str)]
            for got, wanted in itertools.permutations(texts[:16], 2):
                found += _replacements(value, got, wanted)
        else:
            numbers = [each for each in values[:2] if not isinstance(each, str)]
            for a, b in itertools.permutations(numbers, 2):
                found += [round(number, 10) for number in (value + a - b, value * a / (b or 1))]
    if isinstance(value, int):
        found = [int(each) for each in found if each == int(each)]
    return list(dict.fromkeys(found))[:ALTERNATIVES]


def _replacements(part: str, got: str, wanted: str) -> Iterator[str]:
    # A format's fields are filled in by then, so only its longest plain piece can be looked for.
    piece = max(re.split(r"\{[^{}]*\}|%[-.\d]*[a-z]", part), key=len)
    if not piece or piece not in got:
        return
    start, growth = got.index(piece), len(wanted) - len(got)
    for times in {1, got.count(piece)}:
        new = wanted[start : start + len(piece) + growth // times]
        if len(new) < 200 and got.replace(piece, new, times) == wanted:
            yield part.replace(piece, new, 1)
