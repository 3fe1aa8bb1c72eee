"""The classic one-line faults, undone: every small edit that could apply to a node."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial

from pipeline.stacks.python.search.source import Function, Positioned, SourceEdit, SourceFile
from pipeline.stacks.python.search.vocabulary import Vocabulary, similar

# Within a family, neighbours are the likeliest to be mistaken for each other.
OPERATORS = ("<,<=,==,!=,>=,>", "<,>", "<=,>=", "==,is,is not,!=", "in,not in", "and,or")
ARITHMETIC = ("+,-,*,/,//,%,**", "|,&,^,<<,>>", "+=,-=,*=,/=,//=,%=,=", "|=,&=,^=")
NAMES = (
    "min max sum len",
    "any all",
    "int float round abs str repr bool",
    "floor ceil round",
    "sorted reversed list tuple set",
    "isinstance issubclass",
    "ValueError TypeError KeyError IndexError AttributeError",
    "startswith endswith",
    "lower upper title capitalize casefold",
    "lstrip strip rstrip",
    "ljust rjust center",
    "split rsplit partition rpartition",
    "find rfind index rindex",
    "append extend insert appendleft",
    "popleft pop get setdefault",
    "add update remove discard",
    "keys values items",
    "match fullmatch search",
    "union intersection difference",
    "encode decode",
)


class EditMaker:
    def __init__(self, source: SourceFile, hinted: Vocabulary) -> None:
        self._source, self._hinted = source, hinted
        self._words = cache(partial(Vocabulary.of_code, source))

    def edits(self, node: Positioned) -> list[SourceEdit]:
        kinds = (self._operators, self._constants, self._names, self._swaps, self._terms, self._guards)
        text = self._source.text
        return [edit for kind in kinds for edit in kind(node) if edit.text != text[edit.start : edit.end]]

    def _put(self, node: Positioned, texts: Iterable[str], cost: int) -> Iterator[SourceEdit]:
        return (SourceEdit(*self._source.span(node), text, cost) for text in dict.fromkeys(texts))

    def _scope(self, node: ast.AST) -> ast.AST:
        """The outermost function around a node, else its module."""
        holders = self._source.around(node)
        return next((holder for holder in reversed(holders) if isinstance(holder, Function)), holders[-1])

    def _operators(self, node: Positioned) -> Iterator[SourceEdit]:
        if isinstance(node, ast.Break | ast.Continue):
            yield from self._put(node, ["break", "continue"], 1)
        if isinstance(node, ast.UnaryOp):
            start, _ = self._source.span(node)
            if sign := re.match(r"(not|[-+~])[ \t]*", self._source.of(node)):
                yield SourceEdit(start, start + sign.end(), "", 1)
        for left, right in itertools.pairwise(_operands(node)):
            start, end = self._source.span(left)[1], self._source.span(right)[0]
            gap = re.sub(r"#.*", lambda comment: " " * len(comment[0]), self._source.text[start:end])
            if found := re.search(r"is\s+not|not\s+in|[^\s()\\]+", gap):
                families = [family.split(",") for family in OPERATORS + ARITHMETIC]
                for other, cost in _relatives(" ".join(found[0].split()), families):
                    cost += 3 * isinstance(node, ast.Assign)
                    yield SourceEdit(start + found.start(), start + found.end(), other, cost)

    def _constants(self, node: Positioned) -> Iterator[SourceEdit]:
        if not isinstance(node, ast.Constant):
            return
        value, written = node.value, self._source.of(node)
        if value is None or isinstance(value, bool):
            yield from self._put(node, ["True", "False"], 3 if value is None else 1)
            yield from self._put(node, ["None"], 3)
        elif isinstance(value, int | float):
            yield from self._put(node, (repr(round(value + step, 10)) for step in (1, -1)), 2)
            tenth, half = (value // 10, value // 2) if isinstance(value, int) else (value / 10, value / 2)
            near = (0, 1, -1, -value, value + 2, value - 2, value * 2, value * 10, tenth, half)
            yield from self._put(node, (repr(round(number, 10)) for number in near), 3)
            yield from self._put(node, similar(written, self._words(self._source.tree).numbers), 4)
            yield from self._put(node, similar(written, self._hinted.numbers), 4)
        elif isinstance(value, str) and not isinstance(self._source.parents[node], ast.JoinedStr):
            yield from self._put(node, similar(written, self._words(self._scope(node)).strings), 3)
            yield from self._put(node, similar(written, self._words(self._source.tree).strings), 4)
            quote = written[-1]
            hinted = (f"{quote}{text}{quote}" for text in sorted(self._hinted.strings))
            yield from self._put(node, [quote * 2, f"{quote} {quote}", *hinted], 4)

    def _names(self, node: Positioned) -> Iterator[SourceEdit]:
        families = [family.split() for family in NAMES]
        module = self._words(self._source.tree)
        if isinstance(node, ast.Name):
            for other, cost in _relatives(node.id, families):
                yield from self._put(node, [other], cost)
            local = self._words(self._scope(node)).bound
            is_local = node.id in local
            yield from self._put(node, similar(node.id, local), 3 if is_local else 4)
            yield from self._put(node, similar(node.id, module.free - local), 5 if is_local else 4)
        elif isinstance(node, ast.Attribute):
            end, owner = self._source.span(node)[1], self._source.of(node.value)
            others = list(_relatives(node.attr, families))
            others += [(name, 3) for name in similar(node.attr, module.attributes[owner])]
            for holder in self._source.around(node):
                if isinstance(holder, ast.ClassDef) and owner in ("self", "cls"):
                    own = self._words(holder)
                    others += [(name, 3) for name in similar(node.attr, own.attributes[owner] | own.members)]
            others += [(name, 4) for name in similar(node.attr, module.members)]
            for other, cost in others:
                yield SourceEdit(end - len(node.attr), end, other, cost)

    def _is_called(self, node: ast.AST) -> bool:
        return getattr(self._source.parents[node], "func", None) is node

    def _swaps(self, node: Positioned) -> Iterator[SourceEdit]:
        parts: list[ast.expr] = []
        match node:
            case ast.Call():
                parts = [*node.args, *(keyword.value for keyword in node.keywords)]
            case ast.Tuple() | ast.List():
                parts = node.elts
            case ast.IfExp():
                parts = [node.body, node.orelse]
            case ast.Slice():
                parts = [bound for bound in (node.lower, node.upper) if bound]
            case ast.BinOp() | ast.BoolOp() | ast.Compare():
                parts = _operands(node)
        spans = sorted(map(self._source.span, parts[:6]))
        text = self._source.text
        for (a, b), (c, d) in itertools.combinations(spans, 2):
            yield SourceEdit(a, d, text[c:d] + text[b:c] + text[a:b], 2 if len(parts) == 2 else 3)

    def _terms(self, node: Positioned) -> Iterator[SourceEdit]:
        """Off by one, and a term too many."""
        if not isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.BinOp | ast.Subscript):
            return
        parent, text = self._source.parents[node], self._source.of(node)
        if isinstance(node, ast.BinOp):
            by_one = isinstance(node.right, ast.Constant) and node.right.value == 1
            yield from self._put(node, [self._source.of(node.left)], 2 if by_one else 5)
        if self._is_called(node) or isinstance(getattr(node, "ctx", None), ast.Store):
            return
        counts = (
            isinstance(parent, ast.Slice) or getattr(parent, "slice", None) is node or text.startswith("len(")
        )
        if not isinstance(parent, ast.Attribute | ast.Subscript) or counts:
            form = "({} {} 1)" if isinstance(parent, ast.BinOp) and not _is_sum(parent) else "{} {} 1"
            yield from self._put(node, (form.format(text, sign) for sign in "+-"), 3 if counts else 4)
            yield from self._put(node, [f"-{text}", f"abs({text})"], 6)

    def _guards(self, node: Positioned) -> Iterator[SourceEdit]:
        """A missing negation, a missing condition, or a missing early exit."""
        parent, text = self._source.parents[node], self._source.of(node)
        tested = getattr(parent, "test", None) is node or node in getattr(parent, "ifs", ())
        if isinstance(node, ast.expr) and (tested or isinstance(parent, ast.BoolOp | ast.Return)):
            whole = f"({text})" if isinstance(node, ast.BoolOp | ast.IfExp | ast.NamedExpr) else text
            yield from self._put(
                node, [f"not {whole}"], 2 if tested and not isinstance(node, ast.Compare) else 3
            )
            for name in self._subjects(node):
                yield from self._put(node, [f"{name} is not None and {whole}", f"{name} and {whole}"], 5)
        if not isinstance(node, ast.stmt) or not isinstance(self._scope(parent), Function):
            return
        start = self._source.span(node)[0]
        line = self._source.lines[node.lineno - 1]
        indent = line[: node.col_offset]
        if indent.isspace() and not text.startswith("elif"):
            newline = "\r\n" if "\r\n" in self._source.text else "\n"
            step = "\t" if "\t" in indent else "    "
            looping = any(isinstance(holder, ast.For | ast.While) for holder in self._source.around(parent))
            exits = ["continue"] * looping + [
                f"return {value}" for value in ("None", "0", "False", '""', "[]")
            ]
            for name, leave in itertools.product(self._subjects(node), exits):
                for condition in (f"{name} is None", f"not {name}"):
                    guard = f"if {condition}:{newline}{indent}{step}{leave}{newline}{indent}"
                    yield SourceEdit(start, start, guard, 6)

    def _subjects(self, node: Positioned) -> list[str]:
        """The variables that a node's first line reads."""
        names = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        read = (n.id for n in names if n.lineno == node.lineno and not self._is_called(n) and n.id != "self")
        return list(dict.fromkeys(read))[:3]


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp():
            return [node.left, node.right]
        case ast.BoolOp():
            return node.values
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.AugAssign():
            return [node.target, node.value]
        case ast.Assign():
            return [node.targets[-1], node.value]
    return []


def _is_sum(node: ast.BinOp) -> bool:
    return isinstance(node.op, ast.Add | ast.Sub)


def _relatives(word: str, families: Iterable[list[str]]) -> Iterator[tuple[str, int]]:
    for family in families:
        if word in family:
            for place, other in enumerate(family):
                yield other, min(2, abs(place - family.index(word)))
