"""Edits of whole statements: one that is missing, in the wrong place, or one too many."""

import ast
import itertools
import math
import re
from collections.abc import Iterator

from pipeline.stacks.python.search.expressions import subjects
from pipeline.stacks.python.search.material import Material
from pipeline.stacks.python.search.source import Function, SourceEdit, SourceFile

FARTHEST_MOVE = 8
COPIES = 30
EMPTY = ("None", "0", "False", '""', "[]")
Definition = Function | ast.ClassDef
Jump = ast.Return | ast.Raise | ast.Break | ast.Continue


def statement_edits(material: Material, node: ast.stmt) -> Iterator[SourceEdit]:
    source = material.source
    block = _block_of(source, node)
    if not all(_has_its_own_lines(source, each) for each in block):
        return
    yield from _moves(source, block, block.index(node))
    if not isinstance(source.scope(source.parents[node]), Function):
        return
    start, end = _extent(source, node)
    if len(block) > 1 and not isinstance(node, Definition):
        yield SourceEdit(start, end, "", 6.5 if node.lineno == node.end_lineno else 8)
    if isinstance(node, ast.Expr):
        at = source.span(node)[0]
        yield SourceEdit(at, at, "return ", 4.5)
        yield from (SourceEdit(at, at, f"{name} = ", 5) for name in subjects(material, node))
    indent = _indent(source, node)

    def lines(text: str) -> str:
        step = "\t" if "\t" in indent else "    "
        return "".join(indent + line.replace("\t", step) + source.newline for line in text.split("\n"))

    for text, cost in _missing(material, node, last=False):
        yield SourceEdit(start, end if isinstance(node, ast.Pass) else start, lines(text), cost)
    if node is block[-1] and not isinstance(node, Jump | ast.Pass):
        ending = "" if source.text[end - 1] in "\r\n" else source.newline
        for text, cost in _missing(material, node, last=True):
            yield SourceEdit(
                end - len(source.newline) * (not ending), end, source.newline + lines(text), cost
            )


def _moves(source: SourceFile, block: list[ast.stmt], place: int) -> Iterator[SourceEdit]:
    node, text = block[place], source.text
    start, end = _extent(source, node)
    # Code after a jump never runs, so it is surely out of place.
    sure = 3 * (isinstance(node, Jump) and node is not block[-1])
    for distance, other in enumerate(block[place + 1 : place + 1 + FARTHEST_MOVE]):
        first, last = _extent(source, other)
        cost = 4 - sure + distance * 0.5 - 2 * _is_needed_by(source, other, node)
        if text[last - 1] in "\r\n":
            gap = text[end : _extent(source, block[place + 1])[0]]
            yield SourceEdit(start, last, text[end + len(gap) : last] + gap + text[start:end], cost)
            yield SourceEdit(start, last, text[first:last] + text[start:first], cost + 0.1)
    if place and isinstance(previous := block[place - 1], ast.If | ast.For | ast.While | ast.With | ast.Try):
        inner = getattr(previous, "orelse", None) or previous.body
        if _has_its_own_lines(source, inner[-1]):
            yield SourceEdit(start, end, _shifted(source, node, _indent(source, inner[-1])), 5)
    holder = source.parents[node]
    if len(block) > 1 and isinstance(holder, ast.stmt) and not isinstance(holder, Definition):
        outer = _shifted(source, node, _indent(source, holder))
        top, bottom = _extent(source, holder)
        if node is block[-1] and text[bottom - 1] in "\r\n":
            yield SourceEdit(start, bottom, text[end:bottom] + outer, 4.5)
        if node is block[0] and _has_its_own_lines(source, holder):
            yield SourceEdit(top, end, outer + text[top:start], 5)
    following = block[place + 1] if node is not block[-1] else None
    if isinstance(following, ast.If | ast.For | ast.While | ast.With | ast.Try) and _has_its_own_lines(
        source, following.body[0]
    ):
        first = _extent(source, following.body[0])[0]
        yield SourceEdit(
            start, first, text[end:first] + _shifted(source, node, _indent(source, following.body[0])), 5.5
        )


def _is_needed_by(source: SourceFile, setter: ast.stmt, reader: ast.stmt) -> bool:
    def names(statement: ast.stmt, context: type[ast.expr_context]) -> set[str]:
        nodes = (n for n in ast.walk(statement) if isinstance(n, ast.Name | ast.Attribute))
        return {source.of(n) for n in nodes if isinstance(n.ctx, context)}

    return bool(names(setter, ast.Store) & names(reader, ast.Load))


def _missing(material: Material, node: ast.stmt, *, last: bool) -> Iterator[tuple[str, float]]:
    """Statements that may belong before this one, or with `last`, after it. A tab is one indent."""
    source, usage = material.source, material.usage(node)
    scope, types = source.scope(node), material.seen(node).types
    assigned = [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    variables = list(dict.fromkeys(assigned * last + material.variables(node)))[:10]
    variables += sorted(usage.unused & usage.bound - set(variables))
    around = source.around(source.parents[node])
    looping = any(isinstance(holder, ast.For | ast.While) for holder in around)
    if last:
        yield from ((word, 5) for word in ("break", "continue") if looping)
        yield from ((f"return {name}", 5 + math.log2(2 + place) / 2) for place, name in enumerate(variables))
        yield from ((f"return {value}".strip(), 6.5) for value in ("", "True", *EMPTY[1:]))
    else:
        exits = ["continue"] * looping + [f"return {value}" for value in EMPTY]
        for name in subjects(material, node):
            for leave, condition in itertools.product([*exits, f"return {name}"], ("{} is None", "not {}")):
                yield f"if {condition.format(name)}:\n\t{leave}", 7
            for value in ("[]", "{}", '""', "0"):
                yield f"if {name} is None:\n\t{name} = {value}", 7.5
    for name in sorted(usage.undefined | (usage.bound - types.keys() if types else set())):
        if not last and re.search(rf"\b{re.escape(name)}\b", source.of(node)):
            yield from _definitions(material, node, name, variables)
    for name in variables:
        kind = types.get(name)
        if kind == "int" or (kind is None and looping):
            yield from ((f"{name} {sign}= 1", 5.5 if looping else 7) for sign in "+-")
        if kind == "bool":
            yield from ((f"{name} = {value}", 6) for value in (True, False))
        if kind == "str":
            yield from ((f"{name} = {name}.{method}()", 7.5) for method in ("strip", "lower", "upper"))
        if kind == "list":
            yield from ((f"{name}.{method}()", 7.5) for method in ("sort", "reverse", "pop", "clear"))
        for other in variables[:6]:
            if other != name and (method := {"list": "append", "set": "add"}.get(kind or "")):
                yield f"{name}.{method}({other})", 6.5
            elif other != name and kind == types.get(other):
                yield f"{name} = {other}", 8
                yield f"{name} += {other}", 8
        if "self" in usage.bound and name in usage.unused:
            for attribute in (name, f"_{name}", f"__{name}"):
                if attribute in material.words(source.tree).members or attribute == name:
                    yield f"self.{attribute} = {name}", 6
    for attribute in [name for name in types if name.startswith("self.")][:COPIES]:
        # A collection that the file only makes and reads is likely one that nothing fills.
        filled = re.search(
            rf"{re.escape(attribute)}(\.(append|add|update|extend)|\[.*\] =| \+=)", source.text
        )
        if method := {"list": "append", "set": "add"}.get(types[attribute]):
            yield from ((f"{attribute}.{method}({other})", 8 if filled else 5) for other in variables[:6])
        elif types[attribute] == "dict" and not filled:
            yield from ((f"{attribute}[{a}] = {b}", 6) for a, b in itertools.permutations(variables[:5], 2))
    if isinstance(scope, Function) and scope.name == "__init__" and node in scope.body:
        for name in material.unset_attributes:
            yield from ((f"self.{name} = {value}", 6) for value in (*EMPTY, "{}", "True", *variables))
        passed = [each.arg for each in scope.args.args if each.arg in usage.unused]
        yield f"super().__init__({', '.join(passed)})", 6
    yield from _copied(material, node, last)


def _definitions(
    material: Material, node: ast.stmt, name: str, variables: list[str]
) -> Iterator[tuple[str, float]]:
    """For a variable that is read before anything sets it."""
    cost = 2 if name in material.usage(node).undefined else 6.5
    source = material.source
    for other, _ in material.copies(source.scope(node)):
        if isinstance(other, ast.Assign) and name in map(source.of, other.targets):
            yield _dedented(source, other), cost - 1
    values = [*EMPTY, "{}", "set()", "True", "1", f"self.{name}", f"self._{name}", *variables]
    yield from ((f"{name} = {value}", cost + 1) for value in values)
    if cost < 3:
        for (before, after), variable in itertools.product(
            material.call_forms(source.scope(node))[:COPIES], variables[:5]
        ):
            yield f"{name} = {before}{variable}{after}", cost + 4


def _copied(material: Material, node: ast.stmt, last: bool) -> Iterator[tuple[str, float]]:
    """Statements from elsewhere in the file. One that has this same neighbour there comes first."""
    source, own = material.source, material.source.of(node)
    ranked = []
    for other, is_own in material.copies(source.scope(node)):
        is_plain = isinstance(other, ast.stmt) and not isinstance(other, Definition | ast.Pass)
        if not is_plain or other is node or (isinstance(other, Jump) and not last):
            continue
        assert isinstance(other, ast.stmt)
        is_docstring = isinstance(other, ast.Expr) and isinstance(other.value, ast.Constant)
        if (
            isinstance(source.scope(other), Function)
            and _has_its_own_lines(source, other)
            and not is_docstring
        ):
            block = _block_of(source, other)
            beside = block.index(other) + (-1 if last else 1)
            paired = (
                0 <= beside < len(block) and block[beside] is not node and source.of(block[beside]) == own
            )
            ranked.append((not paired, not is_own, abs(other.lineno - node.lineno), _dedented(source, other)))
    ranked.sort()
    pairs = {text for unpaired, *_, text in ranked if not unpaired}
    for place, text in enumerate(list(dict.fromkeys(text for *_, text in ranked))[:COPIES]):
        yield text, 4.5 if text in pairs else 6 + math.log2(2 + place) / 2


def _block_of(source: SourceFile, node: ast.stmt) -> list[ast.stmt]:
    blocks = (value for _, value in ast.iter_fields(source.parents[node]) if isinstance(value, list))
    return next(block for block in blocks if node in block)


def _indent(source: SourceFile, node: ast.stmt) -> str:
    return source.lines[node.lineno - 1][: node.col_offset]


def _has_its_own_lines(source: SourceFile, node: ast.stmt) -> bool:
    line = source.lines[node.lineno - 1]
    return not line[: node.col_offset].strip() and not re.match(r"elif\b", line[node.col_offset :])


def _extent(source: SourceFile, node: ast.stmt) -> tuple[int, int]:
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    return source.start_of(first), source.start_of((node.end_lineno or first) + 1)


def _shifted(source: SourceFile, node: ast.stmt, indent: str) -> str:
    old = re.escape(_indent(source, node))
    return re.sub(rf"(?m)^{old}(?=[^\r\n])", indent, source.text[slice(*_extent(source, node))])


def _dedented(source: SourceFile, node: ast.stmt) -> str:
    return source.of(node).replace(source.newline + _indent(source, node), "\n")
