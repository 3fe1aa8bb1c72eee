"""The names and constants that an edit may put in: those already in the code, or in the failure."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

from pipeline.stacks.python.search.source import Function, SourceFile

ALTERNATIVES = 24


@dataclass
class Vocabulary:
    numbers: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    """As written in code; without their quotes from prose."""
    bound: set[str] = field(default_factory=set)
    free: set[str] = field(default_factory=set)
    """Functions, classes, imports and whatever else is used without being assigned."""
    members: set[str] = field(default_factory=set)
    attributes: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By the text before the dot."""

    @classmethod
    def of_code(cls, source: SourceFile, scope: ast.AST) -> Self:
        words = cls()
        for node in ast.walk(scope):
            in_class = isinstance(source.parents.get(source.parents.get(node, node)), ast.ClassDef)
            match node:
                case ast.Constant(value=bool()):
                    pass
                case ast.Constant(value=int() | float()):
                    words.numbers.add(source.of(node))
                case ast.Constant(value=str()) if len(source.of(node)) < 60:
                    words.strings.add(source.of(node))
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
                    words.free.add(node.asname or node.name)
                case _ if isinstance(node, Function | ast.ClassDef):
                    is_member = isinstance(source.parents[node], ast.ClassDef)
                    (words.members if is_member else words.free).add(node.name)
        words.free -= words.bound
        if isinstance(scope, ast.Module):
            assignments = (node for node in scope.body if isinstance(node, ast.Assign | ast.AnnAssign))
            words.bound = {n.id for node in assignments for n in ast.walk(node) if isinstance(n, ast.Name)}
            words.free |= words.bound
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
