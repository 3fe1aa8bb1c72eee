"""How much an edit makes the code read like the rest of its project, in bits off or on its cost."""

import ast
import builtins
import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache

from pipeline.stacks.python.search.source import Function, SourceEdit, SourceFile

ORDER = 4
TOKEN_BITS = 4.5
"""What a usual token takes, so that an edit gains nothing by being shorter."""
_STRING = "|".join(rf"{q * 3}[\s\S]*?{q * 3}|{q}(?:\\.|[^{q}\\\n])*{q}" for q in "'\"")
_TOKEN = re.compile(rf"#.*|{_STRING}|\w+|[-+*/<>=!|&%]+|\S|\n")
_WORD = re.compile(r"[^\W\d]\w*")
_POINTLESS = re.compile(
    r"(?<![\w.])([^\W\d][\w.]*) (?:[-=/%<>]|[=!<>]=|is|is not|in|and|or) \1"
    r"(?=$|[:,)\]\r]| (?:and|or|if|else)\b)",
    re.M,
)
Gram = tuple[str, ...]


class Likelihood:
    def __init__(self, sources: Iterable[SourceFile], others: Iterable[str] = ()) -> None:
        """`others` is the text of the project's remaining files, its tests among them."""
        self._counts: Counter[Gram] = Counter()
        self._mentions: Counter[str] = Counter()
        for source in sources:
            tokens = _tokens(source.text)
            self._counts.update(_grams(tokens))
            self._mentions.update(word for token in tokens for word in _WORD.findall(token))
        self._elsewhere = {word for text in others for word in _WORD.findall(text)}
        self._total = sum(count for gram, count in self._counts.items() if len(gram) == 1)
        self._line = lru_cache(64)(self._without)
        self.usage, self._conditions = cache(self._usage), cache(_conditions)

    def mentions(self, word: str) -> int:
        return self._mentions[word]

    def strangeness(self, source: SourceFile, scope: ast.AST, edit: SourceEdit) -> float:
        old, new = source.lines_with(edit)
        before = self._line(old)
        surprise = before.bits(_tokens(new)) - before.own_bits
        oddness = 3.0 * (len(_POINTLESS.findall(new)) - before.pointless)
        if old.count("\n") > 1 and sorted(old.split()) == sorted(new.split()):
            return 0  # A statement has moved, and each line reads as it did.
        # A second `if` on the same condition is more often a slip than meant.
        conditions = self._conditions(source, scope)
        oddness += 1.5 * (
            (conditions[_condition(new)] > (_condition(new) == _condition(old)))
            - (conditions[_condition(old)] > 1)
        )
        # Whatever was copied from the project is bound to read like it.
        is_copy = len(_WORD.findall(edit.text)) > 1 and not edit.text.startswith(("not ", "is "))
        return max(-1 if is_copy else -3.5, min(2.5, surprise / 4)) + oddness

    def loose_ends(self, source: SourceFile, scope: ast.AST, edit: SourceEdit) -> float:
        """A slip tends to leave a name that nothing uses, or nothing defines. A repair leaves none."""
        old, new = _WORD.findall(source.text[edit.start : edit.end]), _WORD.findall(edit.text)
        usage = self.usage(source, scope)
        gained, lost = set(new) - set(old), set(old) - set(new)
        bits = -3.0 * bool(gained & usage.unused) - 3 * bool(lost & usage.undefined)
        return bits + 2.5 * any(0 < usage.reads[word] <= old.count(word) for word in lost)

    def _usage(self, source: SourceFile, scope: ast.AST) -> "NameUsage":
        is_module = scope is source.tree
        nodes = list(source.parents) if is_module else list(ast.walk(scope))
        bound = {name for node in nodes for name in _bound_by(node)}
        reads = Counter(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        if is_module:
            bound |= {n.attr for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)}
            imported = {name for node in nodes if isinstance(node, ast.alias) for name in _bound_by(node)}
            exports = source.path.endswith("__init__.py")
            unused = {name for name in bound if self._mentions[name] == 1 and name not in self._elsewhere}
            unused |= {name for name in imported if not reads[name] and not exports}
            once = Counter(
                {
                    name: 1
                    for name in bound
                    if self._mentions[name] == 2 or (name in imported and reads[name] == 1)
                }
            )
            return NameUsage({name for name in unused if not name.startswith("__")}, set(), once, bound)
        module = self.usage(source, source.tree)
        outer = {name for node in source.tree.body for name in _defined_at_top(node)}
        undefined = (
            set() if "*" in outer else reads.keys() - bound - outer - set(dir(builtins)) - {"__file__"}
        )
        unused = {name for name in bound - reads.keys() if name[0] != "_"} - {
            "self",
            "cls",
            getattr(scope, "name", ""),
        }
        own = Counter({name: reads[name] for name in bound - {"self", "cls"}})
        return NameUsage(unused | module.unused, undefined, own | module.reads, bound)

    def _without(self, text: str) -> "_LeftOut":
        return _LeftOut(self._counts, self._total, text)


class NameUsage:
    def __init__(self, unused: set[str], undefined: set[str], reads: Counter[str], bound: set[str]) -> None:
        self.unused, self.undefined, self.reads, self.bound = unused, undefined, reads, bound


class _LeftOut:
    """An n-gram model of the project that has not seen the lines under suspicion."""

    def __init__(self, counts: Counter[Gram], total: int, text: str) -> None:
        tokens = _tokens(text)
        self._counts, self._total, self._own = counts, total, Counter(_grams(tokens))
        self._known: dict[Gram, float] = {}
        self.own_bits, self.pointless = self.bits(tokens), len(_POINTLESS.findall(text))

    def bits(self, tokens: Gram) -> float:
        grams = (tokens[max(0, end - ORDER) : end] for end in range(2, len(tokens) + 1))
        return sum(self._known.get(gram) or self._bits(gram) for gram in grams)

    def _bits(self, gram: Gram) -> float:
        chance = (self._count(gram[-1:]) + 0.5) / (self._total + 500)
        for length in range(2, len(gram) + 1):
            seen = self._count(gram[-length:-1])
            novelty = 1.5 + math.sqrt(seen)
            chance = (self._count(gram[-length:]) + novelty * chance) / (seen + novelty)
        self._known[gram] = -math.log2(chance) - TOKEN_BITS
        return self._known[gram]

    def _count(self, gram: Gram) -> int:
        return max(0, self._counts.get(gram, 0) - self._own.get(gram, 0))


def _condition(line: str) -> str:
    found = re.match(r"\s*(?:el)?if (.*):", line)
    return found[1] if found else ""


def _conditions(source: SourceFile, scope: ast.AST) -> Counter[str]:
    lines = source.lines[scope.lineno : scope.end_lineno] if isinstance(scope, Function) else []
    return Counter(filter(None, map(_condition, lines)))


def _tokens(text: str) -> Gram:
    found = ["\n"]
    for token in _TOKEN.findall(text):
        if not token.startswith(("#", '"""', "'''")) and (token != "\n" or found[-1] != "\n"):
            found.append(token)
    return tuple(found)


def _grams(tokens: Gram) -> Iterable[Gram]:
    return (tokens[at : at + n] for n in range(1, ORDER + 1) for at in range(len(tokens) - n + 1))


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(ctx=ast.Store()):
            return [node.id]
        case ast.arg():
            return [node.arg]
        case ast.alias():
            return [(node.asname or node.name).partition(".")[0]]
    name = getattr(node, "name", None)  # of a function, a class, a caught exception or a pattern
    return [name] if isinstance(name, str) else []


def _defined_at_top(node: ast.AST) -> list[str]:
    inner = [] if isinstance(node, Function | ast.ClassDef) else ast.iter_child_nodes(node)
    return _bound_by(node) + [name for child in inner for name in _defined_at_top(child)]
