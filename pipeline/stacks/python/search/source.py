"""A Python file as text and as a tree, and an edit to it that touches no other byte."""

import ast
import io
import itertools
import re
import tokenize
import warnings
from dataclasses import dataclass

Positioned = ast.expr | ast.stmt
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class SourceEdit:
    start: int
    end: int
    text: str
    cost: int
    """From 1, for the slips that people make most, to about 6."""


class SourceFile:
    """Raises SyntaxError or ValueError for a file that this Python cannot read."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        self.text = data.decode(self.encoding)
        self.lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|\Z)", self.text)
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(self.text)
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def span(self, node: Positioned) -> tuple[int, int]:
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int | None, column: int | None) -> int:
        row = min(line or 1, len(self.lines)) - 1
        return self._starts[row] + len(self.lines[row].encode()[:column].decode(errors="ignore"))

    def of(self, node: Positioned) -> str:
        return self.text[slice(*self.span(node))]

    def around(self, node: ast.AST) -> list[ast.AST]:
        """The node and all that holds it, from the inside out."""
        return [node, *self.around(self.parents[node])] if node in self.parents else [node]

    def edited(self, edit: SourceEdit) -> bytes:
        return (self.text[: edit.start] + edit.text + self.text[edit.end :]).encode(self.encoding)
