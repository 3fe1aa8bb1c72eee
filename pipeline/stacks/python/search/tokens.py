"""Edits of one token: an operator, a constant or a name."""

import ast
import itertools
import math
import re
from collections.abc import Iterable, Iterator

from pipeline.stacks.python.search.material import Material
from pipeline.stacks.python.search.source import Positioned, SourceEdit
from pipeline.stacks.python.search.spectrum import Value
from pipeline.stacks.python.search.vocabulary import ALTERNATIVES, corrections, similar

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
RARE = ("**", "is", "is not", "=", "^")
ROUND_NUMBERS = (*range(13), 16, 20, 24, 30, 32, 60, 64, 100, 128, 255, 256, 365, 1000, 1024, 3600)
SEPARATORS = ("", " ", *"\n\t.,-_:/0*+=")


def token_edits(material: Material, node: Positioned) -> Iterator[SourceEdit]:
    yield from _operators(material, node)
    if isinstance(node, ast.Constant):
        yield from _constants(material, node)
    elif isinstance(node, ast.Name):
        yield from _names(material, node)
    elif isinstance(node, ast.Attribute):
        end = material.source.span(node)[1]
        yield from (SourceEdit(end - len(node.attr), end, *other) for other in _attributes(material, node))


def _operators(material: Material, node: Positioned) -> Iterator[SourceEdit]:
    if isinstance(node, ast.Break | ast.Continue):
        yield from material.put(node, ["break", "continue"], 1)
    if isinstance(node, ast.UnaryOp):
        start, _ = material.source.span(node)
        if sign := re.match(r"(not|[-+~])[ \t]*", material.source.of(node)):
            yield SourceEdit(start, start + sign.end(), "", 1)
    for left, right in itertools.pairwise(operands(node)):
        start, end = material.source.span(left)[1], material.source.span(right)[0]
        gap = re.sub(r"#.*", lambda comment: " " * len(comment[0]), material.source.text[start:end])
        if found := re.search(r"is\s+not|not\s+in|[^\s()\\]+", gap):
            families = [family.split(",") for family in OPERATORS + ARITHMETIC]
            for other, cost in _relatives(" ".join(found[0].split()), families):
                extra = 3 * isinstance(node, ast.Assign) + (other in RARE)
                yield SourceEdit(start + found.start(), start + found.end(), other, cost + extra)


def _constants(material: Material, node: ast.Constant) -> Iterator[SourceEdit]:
    value = node.value
    if value is None or isinstance(value, bool):
        yield from material.put(node, ["True", "False"], 3 if value is None else 1)
        yield from material.put(node, ["None"], 3.5)
    elif isinstance(value, int | float) and abs(value) < 1e100:
        yield from _numbers(material, node, value)
    elif isinstance(value, str | bytes) and not isinstance(material.source.parents[node], ast.JoinedStr):
        yield from _strings(material, node, value)


def _numbers(material: Material, node: ast.Constant, value: float) -> Iterator[SourceEdit]:
    def put(numbers: Iterable[Value], cost: float) -> Iterator[SourceEdit]:
        return material.put(node, (repr(round(n, 10)) for n in numbers if not isinstance(n, str)), cost)

    written, source = material.source.of(node), material.source
    tenth, half = (value // 10, value // 2) if isinstance(value, int) else (value / 10, value / 2)
    yield from put((value + 1, value - 1), 2)
    yield from put((0, 1), 2.5)
    yield from put((2, -1, -value, value + 2, value - 2, value * 2, value * 10, tenth, half), 3.5)
    yield from put(corrections(value, material.spectrum.values), 4)
    yield from material.put(node, similar(written, material.words(source.scope(node)).numbers), 3.5)
    yield from material.put(node, similar(written, material.words(source.tree).numbers), 4.5)
    yield from material.put(node, similar(written, material.hinted.numbers), 5)
    yield from put(material.seen(node).values[:8], 5)
    yield from put(ROUND_NUMBERS, 5.5)


def _strings(material: Material, node: ast.Constant, value: str | bytes) -> Iterator[SourceEdit]:
    written, source = material.source.of(node), material.source

    def put(texts: Iterable[Value], cost: float) -> Iterator[SourceEdit]:
        plain = [text for text in texts if isinstance(text, str) and len(text) < 200][:ALTERNATIVES]
        literals = (repr(text.encode() if isinstance(value, bytes) else text) for text in plain)
        return material.put(node, (_quoted_like(literal, written) for literal in literals), cost)

    if isinstance(value, str):
        yield from put(corrections(value, material.spectrum.values), 2)
    yield from material.put(node, similar(written, material.words(source.scope(node)).strings), 3.5)
    yield from material.put(node, similar(written, material.words(source.tree).strings), 4.5)
    yield from put(SEPARATORS[:2], 3.5)
    yield from put(SEPARATORS[2:], 5.5)
    yield from put(sorted(material.hinted.strings), 4.5 - (value in material.hinted.strings))
    yield from put(dict.fromkeys(material.seen(node).values), 4.5)
    held = list(dict.fromkeys(each for values in material.spectrum.values for each in values))
    yield from put(held, 5.5)
    # A key or an attribute's name is often spelled like something else on its line.
    yield from put(re.findall(r"[^\W\d]\w+", source.lines[node.lineno - 1]), 5.5)


def _quoted_like(literal: str, written: str) -> str:
    return (
        literal.replace("'", '"')
        if written.endswith('"') and literal.count("'") == 2 and '"' not in literal
        else literal
    )


def _names(material: Material, node: ast.Name) -> Iterator[SourceEdit]:
    source = material.source
    for other, cost in _relatives(node.id, [family.split() for family in NAMES]):
        yield from material.put(node, [other], cost + 1)
    local = material.words(source.scope(node)).bound
    is_local = node.id in local
    extra = 1.5 * isinstance(node.ctx, ast.Store) + (node.id == "self")
    for place, name in enumerate(material.variables(node)[:ALTERNATIVES]):
        yield from material.put(node, [name], (2.2 if is_local else 3) + extra + math.log2(2 + place) / 2)
    if isinstance(node.ctx, ast.Store):
        yield from material.put(node, sorted(material.usage(node).undefined), 1)
        return
    module = material.words(source.tree)
    outer = module.free - local
    nearest = sorted(module.places, key=lambda place: abs(place[0] - node.lineno))
    near = list(dict.fromkeys(name for _, name in nearest if name in outer))[:ALTERNATIVES]
    for place, name in enumerate(near):
        yield from material.put(node, [name], (3.7 if is_local else 3) + extra + math.log2(2 + place) / 2)
    yield from material.put(node, similar(node.id, outer), (6 if is_local else 5) + extra)
    yield from material.put(node, sorted(material.usage(node).unused & outer)[:ALTERNATIVES], 6 + extra)


def _attributes(material: Material, node: ast.Attribute) -> Iterator[tuple[str, float]]:
    source = material.source
    module, owner = material.words(source.tree), source.of(node.value)
    others: list[tuple[str, float]] = list(_relatives(node.attr, [family.split() for family in NAMES]))
    others += [(name, 3) for name in similar(node.attr, module.attributes[owner])]
    for holder in source.around(node):
        if isinstance(holder, ast.ClassDef) and owner in ("self", "cls"):
            own = material.words(holder)
            others += [(name, 3) for name in similar(node.attr, own.attributes[owner] | own.members)]
    others += [(name, 4) for name in similar(node.attr, material.words(source.scope(node)).members)]
    kind = material.type_of(node.value)
    members = material.spectrum.members.get(kind or "") if kind != "NoneType" else None
    if not members or isinstance(node.ctx, ast.Store):
        others += [(name, 5) for name in similar(node.attr, module.members)]
        others += [(name, 6.5) for name in sorted(module.members)[:200]]
        if material.is_called(node):
            others += [
                (name, 6.5) for each in (str, list, dict, re.Match) for name in dir(each) if name[0] != "_"
            ]
        yield from others
        return
    for name in list(members)[:400]:
        used = material.likelihood.mentions(name)
        if used or not name.startswith("_"):
            others.append(
                (name, (4 if name in module.members else 4.5 if used else 5.5) + 1.5 * name.startswith("__"))
            )
    # Where the object lacks the attribute, this is very likely the fault.
    sure = 2 * (node.attr not in members)
    for name, cost in others:
        fits = name in members and members[name] == material.is_called(node)
        yield name, cost - sure if fits else cost + (2 if name in members else 4)


def operands(node: ast.AST) -> list[ast.expr]:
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


def _relatives(word: str, families: Iterable[list[str]]) -> Iterator[tuple[str, int]]:
    for family in families:
        if word in family:
            for place, other in enumerate(family):
                yield other, min(2, abs(place - family.index(word)))
