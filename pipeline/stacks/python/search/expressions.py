"""Edits of a call or a subexpression: a part too many, too few, in the wrong order, or wrong altogether."""

import ast
import itertools
import math
from collections.abc import Iterator

from pipeline.stacks.python.search.material import Material
from pipeline.stacks.python.search.source import Function, Positioned, SourceEdit
from pipeline.stacks.python.search.tokens import operands

COPIES = 40
ATOMS = (
    ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.Constant | ast.List | ast.ListComp | ast.Dict
)
NUMBERS = ("int", "float", "Decimal", "Fraction")
CONVERSIONS = (
    "len str int list tuple bool float sorted reversed set dict iter next abs round sum min max type repr"
)
METHODS = {
    "str": "strip lower upper lstrip rstrip split splitlines encode title",
    "bytes": "decode strip",
    "dict": "items values keys copy",
    "list": "copy pop",
    "Match": "group groups start end",
}


def expression_edits(material: Material, node: ast.expr, *, larger: bool) -> Iterator[SourceEdit]:
    if not larger:
        yield from _swaps(material, node)
    elif isinstance(node, ast.Call):
        yield from _arguments(material, node)
    is_value = isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and not material.is_called(node)
    is_piece = isinstance(node, ast.Slice | ast.Starred) or isinstance(
        material.source.parents[node], ast.JoinedStr
    )
    if is_value and not is_piece:
        for kind in (_terms, _conditions, _simpler, _wrapped, _copied) if larger else (_negation,):
            yield from kind(material, node)


def _swaps(material: Material, node: ast.expr) -> Iterator[SourceEdit]:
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
            parts = operands(node)
    spans = sorted(map(material.source.span, parts[:6]))
    text = material.source.text
    # Swapped sides of a comparison are another way to write another operator.
    cost = 4.5 if isinstance(node, ast.Compare) else 3 if len(parts) == 2 else 4
    for (a, b), (c, d) in itertools.combinations(spans, 2):
        yield SourceEdit(a, d, text[c:d] + text[b:c] + text[a:b], cost)


def _arguments(material: Material, call: ast.Call) -> Iterator[SourceEdit]:
    source = material.source
    given = sorted([*map(source.span, call.args), *map(source.span, call.keywords)])
    close = source.span(call)[1] - 1
    if given and given[-1][1] > close:  # a generator, which has the call's brackets for its own
        return
    for place, (start, end) in enumerate(given):
        if place:
            yield SourceEdit(given[place - 1][1], end, "", 5.5)
        else:
            yield SourceEdit(start, given[1][0] if given[1:] else close, "", 5.5)

    def added(text: str, place: int, cost: float) -> SourceEdit:
        if place < len(given):
            return SourceEdit(given[place][0], given[place][0], f"{text}, ", cost)
        end = given[-1][1] if given else close
        return SourceEdit(end, end, f", {text}" if given else text, cost)

    name, variables = _callee(call), material.variables(call)[:12]
    taken = {keyword.arg for keyword in call.keywords}
    values = [(each, 5 + math.log2(2 + place) / 2) for place, each in enumerate(variables)]
    values += [(each, 6.5) for each in ("None", "0", "1", "True", "False", '""', '" "')]
    values += [(each, 7.5) for each in sorted(material.usage(call).unused - set(variables))[:8]]
    for other, is_own in material.copies(source.scope(call)):
        if isinstance(other, ast.Call) and _callee(other) == name and other is not call:
            values += [(source.of(argument), 5.5) for argument in other.args]
            for keyword in other.keywords:
                if keyword.arg not in taken:
                    yield added(source.of(keyword), len(given), 5)
        elif is_own and isinstance(other, ast.Attribute) and not material.is_called(other):
            values.append((source.of(other), 7))
    for (text, cost), place in itertools.product(values[:COPIES], range(min(len(call.args), 5) + 1)):
        yield added(text, place, cost + 0.5 * (place < len(call.args)))
    definitions = (each for each in source.parents if isinstance(each, Function) and each.name == name)
    parameters = {each.arg for found in definitions for each in [*found.args.args, *found.args.kwonlyargs]}
    for parameter in sorted(parameters - taken - {"self", "cls"}):
        for value in (parameter, f"self.{parameter}", "True", "False"):
            yield added(f"{parameter}={value}", len(given), 5 if value in variables else 6.5)
    for variable in variables:
        stars = {"args": "*args", "kwargs": "**kwargs"}
        if variable not in taken:
            yield added(stars.get(variable, f"{variable}={variable}"), len(given), 6.5)


def _callee(call: ast.Call) -> str | None:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", None)


def _terms(material: Material, node: ast.expr) -> Iterator[SourceEdit]:
    """Off by one, and a term too few."""
    if not isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.BinOp | ast.Subscript):
        return
    parent, text, kind = material.source.parents[node], material.source.of(node), material.type_of(node)
    if isinstance(parent, ast.Expr) or _binds_tightly(material, node):
        return
    is_sum = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Add | ast.Sub)
    form = "({} {} {})" if isinstance(parent, ast.BinOp | ast.UnaryOp) and not is_sum else "{} {} {}"
    if kind in (None, *NUMBERS):
        counts = isinstance(parent, ast.Slice | ast.Subscript) or text.startswith("len(")
        cost = 3.5 if counts else 4 if kind else 5.5
        yield from material.put(node, (form.format(text, sign, 1) for sign in "+-"), cost)
        yield from material.put(node, [f"-{_atom(material, node)}", f"abs({text})"], 6.5)
    types = material.seen(node).types
    for other in material.variables(node)[:8]:
        if other in types and kind in (None, types[other]) and types[other] in (*NUMBERS, "str", "list"):
            signs = "+-*" if types[other] in NUMBERS else "+"
            cost = 7 if kind else 8
            yield from material.put(node, (form.format(text, sign, other) for sign in signs), cost)
            yield from material.put(node, [form.format(other, signs[:2][-1], text)], cost + 0.5)


def _negation(material: Material, node: ast.expr) -> Iterator[SourceEdit]:
    tested = _is_tested(material, node)
    if tested or isinstance(material.source.parents[node], ast.Return | ast.Assign):
        # `not a == b` is `a != b` written badly.
        start, end = material.source.span(node)
        # Brackets that nothing needs were likely left by a lost `not`.
        bracketed = (
            material.source.text[start - 2 : start] == " (" and material.source.text[end : end + 1] == ")"
        )
        is_plain = bracketed or not isinstance(node, ast.Compare | ast.UnaryOp | ast.Constant)
        yield from material.put(
            node, [f"not {_whole(material, node)}"], 1.5 + 3 * (not is_plain) + 2 * (not tested)
        )


def _whole(material: Material, node: ast.expr) -> str:
    text = material.source.of(node)
    return f"({text})" if isinstance(node, ast.BoolOp | ast.IfExp | ast.NamedExpr) else text


def _conditions(material: Material, node: ast.expr) -> Iterator[SourceEdit]:
    """A missing part of a condition."""
    source = material.source
    parent, text = source.parents[node], source.of(node)
    whole = _whole(material, node)
    if isinstance(parent, ast.Return):
        yield from material.put(node, (f"{n} is not None and {whole}" for n in subjects(material, node)), 6.5)
    if not _is_tested(material, node):
        return
    if isinstance(node, ast.Name | ast.Attribute):
        yield from material.put(node, [f"{text} is not None", f"{text} is None"], 4.5)
    if isinstance(node, ATOMS | ast.BinOp):
        values = [
            "0",
            "1",
            "2",
            *(repr(each) for each in material.seen(node).values[:4] if len(repr(each)) < 30),
        ]
        values += [str(len(each)) for each in material.seen(node).values[:4] if isinstance(each, str)]
        values += [*map(str, range(3, 7)), *material.variables(node)[:5]]
        for place, value in enumerate(dict.fromkeys(values)):
            compared = (f"{text} {sign} {value}" for sign in ("==", ">", "!=", "<", ">="))
            yield from material.put(node, compared, 6.5 + math.log2(2 + place) / 2)
    for name in subjects(material, node):
        yield from material.put(node, [f"{name} is not None and {whole}", f"{name} and {whole}"], 5.5)
        yield from material.put(node, [f"{name} is None or {whole}", f"not {name} or {whole}"], 6.5)
    if isinstance(parent, ast.BoolOp):
        return
    others = [form.format(name) for name in material.variables(node)[:8] for form in ("{}", "not {}")]
    copies = sorted(material.copies(source.scope(node)), key=lambda copy: abs(copy[0].lineno - node.lineno))
    others += [
        source.of(each)
        for each, _ in copies
        if _is_tested(material, each) and not isinstance(each, ast.BoolOp)
    ][:12]
    for other in others:
        yield from material.put(node, [f"{whole} and {other}", f"{text} or {other}"], 7.5)
        yield from material.put(node, [f"{other} and {whole}", f"{other} or {text}"], 8)


def _is_tested(material: Material, node: ast.AST) -> bool:
    parent = material.source.parents[node]
    return (
        getattr(parent, "test", None) is node
        or node in getattr(parent, "ifs", ())
        or isinstance(parent, ast.BoolOp)
    )


def subjects(material: Material, node: Positioned) -> list[str]:
    """The variables that a node's first line reads."""
    names = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    read = (n.id for n in names if n.lineno == node.lineno and not material.is_called(n) and n.id != "self")
    return list(dict.fromkeys(read))[:3]


def _simpler(material: Material, node: ast.expr) -> Iterator[SourceEdit]:
    """One of its own parts, or a variable, in its place."""
    parts: list[ast.expr] = []
    match node:
        case ast.BinOp(right=ast.Constant(value=1)):
            yield from material.put(node, [material.source.of(node.left)], 3)
        case ast.BinOp() | ast.BoolOp():
            parts = operands(node)
        case ast.Call():
            parts = node.args[:2] + ([node.func.value] if isinstance(node.func, ast.Attribute) else [])
        case ast.Subscript() | ast.Attribute():
            parts = [node.value]
        case ast.IfExp():
            parts = [node.body, node.orelse]
    if isinstance(material.source.parents[node], ast.Expr):
        return
    yield from material.put(node, map(material.source.of, parts), 5.5)
    if not isinstance(node, ast.Name):
        yield from material.put(node, material.variables(node)[:10], 6.5)
    if not isinstance(node, ast.Constant):
        yield from material.put(node, ["None", "True", "False", "0", "1", '""', "[]"], 8.5)


def _wrapped(material: Material, node: ast.expr) -> Iterator[SourceEdit]:
    """A call, an attribute or an index that is missing around it."""
    source = material.source
    if isinstance(source.parents[node], ast.Expr):
        return
    text, atom, kind = source.of(node), _atom(material, node), material.type_of(node)
    if kind and kind.startswith(("module ", "type ", "function")):
        return
    extra = 1.5 * (text == "self") + 0.5 * (not isinstance(node, ast.Name))
    # The calls that the file makes elsewhere, with this in the place of their subject.
    forms = material.call_forms(source.scope(node))
    for place, (before, after) in enumerate(forms[:COPIES]):
        yield from material.put(
            node, [before + (text if before else atom) + after], 6 + extra + math.log2(2 + place) / 2
        )
    if isinstance(node, ast.Constant):
        return
    for place, name in enumerate(CONVERSIONS.split()):
        yield from material.put(node, [f"{name}({text})"], 6 + extra + math.log2(2 + place) / 2)
    methods = METHODS.get(kind or "str", "").split()
    yield from material.put(node, (f"{atom}.{name}()" for name in methods), (6 if kind else 7.5) + extra)
    if kind in (None, "str", "list", "tuple", "bytes"):
        yield from material.put(
            node, (f"{atom}[{at}]" for at in ("0", "-1", "1", "1:", ":-1", ":")), 7 + extra
        )
    if kind not in (*METHODS, *NUMBERS):
        members = material.spectrum.members.get(kind or "", {})
        used = [name for name in members if material.likelihood.mentions(name) and not name.startswith("__")]
        yield from material.put(node, (f"{atom}.{name}{'()' * members[name]}" for name in used[:COPIES]), 7.5)


def _copied(material: Material, node: ast.expr) -> Iterator[SourceEdit]:
    """An expression from elsewhere in the file."""
    source = material.source
    is_statement = isinstance(source.parents[node], ast.Expr)
    nearest = material.expressions_near(source.scope(node), node.lineno, is_statement)[:COPIES]
    for place, other in enumerate(nearest):
        text = _atom(material, other) if _binds_tightly(material, node) else source.of(other)
        yield from material.put(node, [text], 5.5 + math.log2(2 + place) / 2)


def _binds_tightly(material: Material, node: ast.expr) -> bool:
    parent = material.source.parents[node]
    return isinstance(parent, ast.Attribute) or (isinstance(parent, ast.Subscript) and parent.value is node)


def _atom(material: Material, node: ast.expr) -> str:
    return material.source.of(node) if isinstance(node, ATOMS) else f"({material.source.of(node)})"
