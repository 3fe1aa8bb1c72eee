"""A Python file as text and as a tree, and an edit to it that touches no other byte."""

import ast
import bisect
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
    cost: float
    """How unlikely it is, in bits: from 1, for the slips that people make most, to about 9."""


class SourceFile:
    """Raises SyntaxError or ValueError for a file that this Python cannot read."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        self.text = data.decode(self.encoding)
        self.lines: list[str] = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|\Z)", self.text)
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(self.text)
        self.newline = "\r\n" if "\r\n" in self.text else "\n"
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def span(self, node: Positioned | ast.keyword) -> tuple[int, int]:
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int | None, column: int | None) -> int:
        row = min(line or 1, len(self.lines)) - 1
        if self.lines[row].isascii():
            return self._starts[row] + (column or 0)
        return self._starts[row] + len(self.lines[row].encode()[:column].decode(errors="ignore"))

    def of(self, node: Positioned | ast.keyword) -> str:
        return self.text[slice(*self.span(node))]

    def around(self, node: ast.AST) -> list[ast.AST]:
        """The node and all that holds it, from the inside out."""
        return [node, *self.around(self.parents[node])] if node in self.parents else [node]

    def scope(self, node: ast.AST) -> ast.AST:
        """The outermost function around a node, else its module."""
        holders = self.around(node)
        return next((holder for holder in reversed(holders) if isinstance(holder, Function)), holders[-1])

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset, hi=len(self.lines))

    def start_of(self, line: int) -> int:
        return self._starts[line - 1]

    def lines_with(self, edit: SourceEdit) -> tuple[str, str]:
        """The whole lines that an edit touches, before it and after."""
        start, end = self._starts[self.line_at(edit.start) - 1], self._starts[self.line_at(edit.end)]
        return self.text[start:end], self.text[start : edit.start] + edit.text + self.text[edit.end : end]

    def edited(self, edit: SourceEdit) -> bytes:
        return (self.text[: edit.start] + edit.text + self.text[edit.end :]).encode(
            self.encoding, errors="backslashreplace"
        )
