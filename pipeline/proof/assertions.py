"""Finds a file's tests and helpers, the assertions in each, and which of those cannot fail."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from pipeline.proof import claims
from pipeline.proof.claims import Grip
from pipeline.proof.syntax import (
    STRING,
    Dialect,
    Token,
    Tokens,
    TooIntricate,
    is_value,
    outline,
    parse,
    spelled,
    split,
    statements,
    words,
)

TOP, EXAMPLES = "the top of the file", "the examples"
_CLAUSES = {"if", "elif", "else", "for", "while", "try", "except", "catch", "finally", "with"}
_DECLARES = {"const", "let", "var"}
_LEAVES = {"return", "continue", "break"}
_ASSIGNMENT = re.compile(r"(?:[\w<>\[\]]+ |\w+\[\]|\w+<[\w,<>]*>)*([\w$]+)(?::[\w&\[\]<>,]+)?:?=(?![=>])")
_LOOPED = re.compile(
    r"(?:\b(?:in|of|range) &?|\w : )(\w+)(?:\.(?:items|values|entries|entrySet|keys|iter|into_iter)\(\))?"
    r"(?:[:)]| \{)|\b(\w+)\.forEach\b"
)
_EMPTY = re.compile(r"(?:\b(?:in|of|range)|:) ?&?(?:\[\]|\(\)|range\(0\)|0\.\.0|.*\[:0\])$|^\[\]\.forEach")
_CHECKING = re.compile(r"(?i)_*(?:assert|check|verify|expect|ensure|must|should|compare)")


@dataclass(frozen=True)
class Assertion:
    line: int
    text: str
    words: tuple[str, ...]
    grip: Grip = Grip.EXACT
    demands: int = 0
    idle: str | None = None
    """Why it cannot fail, as the end of a sentence."""
    guarded: bool = False
    """Whether it runs only under some condition."""
    calls: frozenset[str] = frozenset()
    """The functions through which it may assert."""
    certain: bool = True
    """False for a call that asserts only if the function that it calls does."""
    incidental: bool = False
    """Whether it belongs to a step of the test, and may go when that step does."""


@dataclass
class Routine:
    """A test, a helper or a table of cases."""

    path: str
    name: str
    scope: str = ""
    line: int = 1
    words: tuple[str, ...] = ()
    titled: bool = False
    last_line: int = 1
    assertions: list[Assertion] = field(default_factory=list)


@dataclass(frozen=True)
class _Position:
    routine: Routine
    scope: str = ""
    idle: str | None = None
    guards: tuple[Tokens, ...] = ()
    """The conditions around it, innermost last. One that is not spelled out is empty."""
    in_body: bool = False
    """Whether it is one of the routine's own statements, and not in a callback or a class."""


def routines(path: str, text: str, dialect: Dialect, deadline: float) -> list[Routine]:
    found = []
    for name, code in ((TOP, text), (EXAMPLES, dialect.examples(text))):
        reader = _RoutineReader(code, dialect, deadline)
        top = Routine(path, name, last_line=text.rstrip().count("\n") + 1)
        reader.block(parse(code, dialect), _Position(top), {})
        top.words = tuple(word for one in top.assertions for word in one.words)
        found += [top, *reader.found]
    return found


class _RoutineReader:
    def __init__(self, text: str, dialect: Dialect, deadline: float) -> None:
        self.text, self.dialect, self.deadline = text, dialect, deadline
        self.looped = {name for pair in _LOOPED.findall(text) for name in pair}
        self.found: list[Routine] = []

    def block(self, tokens: Tokens, at: _Position, names: dict[str, tuple[str, ...]]) -> bool | None:
        """Reads statements. True if they always leave early, None if they may."""
        leaves: bool | None = False
        for statement in statements(tokens):
            if time.monotonic() > self.deadline:
                raise TooIntricate
            left = self._statement(statement, at, names)
            if left:
                leaves, at = True, replace(at, idle=at.idle or "is never reached")
            elif left is None and leaves is False:
                leaves, at = None, replace(at, guards=(*at.guards, ()))
        return leaves

    def _statement(self, tokens: Tokens, at: _Position, names: dict[str, tuple[str, ...]]) -> bool | None:
        if tokens[0].text == "async" and len(tokens) > 1:
            tokens = tokens[1:]
        shape, dialect = outline(tokens), self.dialect
        if tokens[0].text in _CLAUSES and not re.match(r"\w+[:=.]", shape):
            return self._clauses(tokens, at, names)
        if re.search(dialect.titled, shape):
            self._define(_title(tokens), tokens, at, titled=True)
        elif defined := re.search(dialect.definition, shape):
            self._define(defined[defined.lastindex or 0], tokens, at)
        elif re.search(dialect.failure, shape):
            self._failure(tokens, at, names)
        elif re.search(dialect.assertion, shape):
            self._assertion(tokens, at, names)
        else:
            self._other(tokens, shape, at, names)
        return tokens[0].text in _LEAVES

    def _routine(self, name: str, tokens: Tokens, at: _Position, *, titled: bool = False) -> Routine:
        line, end = tokens[0].line, tokens[-1].end
        # An indented block may go on with a comment, which is where an assertion was.
        trailing = self.dialect.indented and self.text.count("\n", end, end + 200) > 1
        last_line = line + self.text.count("\n", tokens[0].start, end) + trailing
        self.found.append(Routine(at.routine.path, name, at.scope, line, words(tokens), titled, last_line))
        return self.found[-1]

    def _define(self, name: str, tokens: Tokens, at: _Position, *, titled: bool = False) -> None:
        routine = self._routine(name, tokens, at, titled=titled)
        unused = tokens[0].text in _DECLARES and at.routine.words.count(name) == 1
        if at.routine.name != TOP and not unused and (titled or not at.in_body or tokens[0].text == "@"):
            # Something other than the routine's own statements calls it.
            self._add(tokens[:1], at, words=(name,), calls=frozenset([name]), certain=False, incidental=True)
        head = spelled(words([token for token in tokens if token.text != "{"][:12]))
        idle = self._swallowed(head) if tokens[0].text in ("@", "#") else None
        inside = _Position(routine, f"{at.scope} {name}", idle, in_body=True)
        arrow = next(
            (index for index, token in enumerate(tokens) if token.text in ("=>", "->", "lambda")), None
        )
        if tokens[-1].text == "{":
            self.block(tokens[-1].inner, inside, {})
        elif arrow is not None and tokens[arrow + 1 :]:
            self.block(tokens[arrow + 1 :], inside, {})
        else:
            self._brackets(tokens, inside)

    def _failure(self, tokens: Tokens, at: _Position, names: claims.Names) -> None:
        if not (at.guards and at.guards[-1]):
            self._add(tokens, at, words=("fail",), grip=Grip.TRUTHY, incidental=True)
            return
        condition = at.guards[-1]
        claim = claims.bare(claims.opposite(condition))
        self._add(
            condition,
            replace(at, guards=at.guards[:-1], idle=at.idle or claims.cannot_fail(claim, claim, names)),
            words=words(claim),
            grip=claims.grip(claim, claim),
            demands=claims.demands(claim),
            incidental=bool(re.search(self.dialect.incidental, outline(claim))),
        )

    def _assertion(self, tokens: Tokens, at: _Position, names: claims.Names) -> None:
        known = len(at.routine.assertions)
        self._brackets(tokens, at, callbacks_only=True)
        own = tokens
        if any(one.certain for one in at.routine.assertions[known:]):
            own = [replace(token, inner=_without_callbacks(token.inner)) for token in tokens]
        condition = claims.condition_of(own)
        idle = claims.cannot_fail(own, condition, names)
        in_tuple = self.dialect.indented and outline(own) == "assert()" and len(split(own[1].inner)) > 1
        alone = len(split(next((token.inner for token in own if token.text == "("), []))) == 1
        if in_tuple or (alone and re.search(self.dialect.idle, outline(own))):
            idle = "checks nothing"
        if re.match(r"false&&|true\|\|", outline(own)):
            idle = "is never reached"
        self._add(
            tokens,
            replace(at, idle=at.idle or idle),
            words=words(condition or own),
            grip=claims.grip(own, condition),
            demands=claims.demands(condition or own),
            calls=frozenset(token.text for token in own[:3] if _CHECKING.match(token.text)),
            incidental=bool(re.search(self.dialect.incidental, outline(own))),
        )

    def _other(self, tokens: Tokens, shape: str, at: _Position, names: dict[str, tuple[str, ...]]) -> None:
        sign = next((index for index, token in enumerate(tokens) if token.text in ("=", ":=")), None)
        if sign is not None and (assigned := _ASSIGNMENT.match(shape)):
            value = tokens[sign + 1 :]
            found = claims.resolved(value, names)
            for name in [name for name, meaning in names.items() if assigned[1] in meaning[:50]]:
                del names[name]
            if len(names) < 50:
                names[assigned[1]] = found
            if assigned[1] in self.looped and value:
                self._table(assigned[1], value, at)
        elif "(" in shape:
            names.clear()  # The call may change what any of them holds.
        if calls := frozenset(_called(tokens)):
            sounds_so = "=" not in shape and shape.endswith("()") and bool(_CHECKING.match(tokens[-2].text))
            own = [replace(token, inner=_without_callbacks(token.inner)) for token in tokens]
            incidental = "=" in shape or not shape.endswith("()")
            self._add(tokens, at, words=words(own), calls=calls, certain=sounds_so, incidental=incidental)
        if named := re.search(r"\b(?:class|mod|impl|object) (\w+)", shape):
            at = replace(at, scope=f"{at.scope} {named[1]}")
        elif at.routine.name == TOP and shape.endswith("()"):
            at = replace(at, scope=f"{at.scope} {_title(tokens)}")
        if _EMPTY.match(shape):
            at = replace(at, idle=at.idle or "is never reached")
        if re.match(r"(?:setTimeout|switch|match|when|select)\b", shape):
            at = replace(at, guards=(*at.guards, ()))
        self._brackets(tokens, replace(at, in_body=False))

    def _table(self, name: str, value: Tokens, at: _Position) -> None:
        """Each row of a table that a loop goes through stands for an assertion."""
        rows = _rows(value)
        if at.routine.name == TOP:
            at = replace(at, routine=self._routine(name, value, at))
        for row in rows:
            if row[-1].inner:
                self._add(row, replace(at, guards=()), words=words(row))

    def _brackets(self, tokens: Tokens, at: _Position, *, callbacks_only: bool = False) -> None:
        if not any(token.inner for token in tokens):
            return
        if not at.idle and (swallowed := self._swallowed(_with_ends(tokens))):
            at = replace(at, idle=swallowed)
        for token in tokens:
            if token.text == "{":
                self.block(token.inner, at, {})
            elif callbacks_only:
                self._brackets(token.inner, at, callbacks_only=True)
            else:
                for part in split(token.inner):
                    if part[-1].text in ("{", "(") and part[0].text in ("function", "async", "func"):
                        self._brackets(part, at)
                    elif len(part) > 1 or not is_value(part[0].text):
                        self._statement(part, at, {})

    def _swallowed(self, head: str) -> str | None:
        return "has its failure swallowed" if re.search(self.dialect.swallows, head) else None

    def _clauses(self, tokens: Tokens, at: _Position, names: dict[str, tuple[str, ...]]) -> bool | None:
        clauses = list(_clauses_of(tokens))
        outcomes: list[bool | None] = []
        taken: bool | None = False
        for keyword, head, body in clauses:
            here, runs = at, True if keyword in ("try", "with", "finally") else None
            if keyword in ("if", "elif", "while") and head:
                condition = claims.bare([head, *split(head, (";",))][-1])
                value = claims.truth(condition, names)
                runs = False if taken else value if taken is False or not value else None
                taken = taken or value or (None if None in (taken, value) else False)
                here = at if runs else replace(at, guards=(*at.guards, condition))
            elif keyword in ("else", "except", "catch"):
                runs = None if taken is None or clauses[0][0] != "if" else not taken
                here = at if runs else replace(at, guards=(*at.guards, ()))
            elif keyword == "for" and head:
                source = claims.bare(head)
                whole = (*words(source[:-1]), *claims.resolved(source[-1:], names))
                runs = False if _EMPTY.search(spelled(whole)) else None
                if source[-1].text == "[" and at.routine.name != TOP:
                    self._table("", source[-1:], at)
            if head and keyword in ("with", "if"):
                self._statement(head, at, {})
            if runs is False:
                here = replace(here, idle=at.idle or "is never reached")
            elif keyword == "with" and not at.idle:
                here = replace(here, idle=self._swallowed(spelled(words(head))))
            elif keyword == "try" and any(self._swallows(*clause) for clause in clauses):
                here = replace(here, idle=at.idle or "has its failure swallowed")
            known = len(at.routine.assertions)
            left = self.block(body, here, dict(names) if keyword in ("if", "try") else {})
            if keyword == "with" and re.search(r"(?i)raises", outline(head)):
                # The error comes before such an assertion has anything to check.
                inside = at.routine.assertions[known:]
                at.routine.assertions[known:] = [replace(one, incidental=True) for one in inside]
            # Leaving after an assertion, as after a failure, is no way around the others.
            checked = runs is None and any(one.certain for one in at.routine.assertions[known:])
            if runs is not False and keyword not in ("for", "while") and not checked:
                outcomes.append(left if runs or left is False else None)
        names.clear()
        return True if True in outcomes else None if None in outcomes else False

    def _swallows(self, keyword: str, head: Tokens, body: Tokens) -> bool:
        if keyword == "finally":
            return bool(body) and body[0].text == "return"
        if keyword not in ("except", "catch") or not re.search(self.dialect.catches, spelled(words(head))):
            return False
        passed_on = r"(?i)\b(?:raise|throw|reject|\w*fail\w*|assert\w*|expect|done\(\w+|append|push|add)\b"
        return not re.search(passed_on, spelled(words(body)))

    def _add(self, tokens: Tokens, at: _Position, **facts: object) -> None:
        text = self.text[tokens[0].start : min(tokens[-1].end, tokens[0].start + 1000)]
        blank = Assertion(tokens[0].line, text, (), idle=at.idle, guarded=bool(at.guards))
        at.routine.assertions.append(replace(blank, **facts))  # type: ignore[arg-type]


def _clauses_of(tokens: Tokens) -> Iterator[tuple[str, Tokens, Tokens]]:
    """The keyword, head and body of each part of an `if`, a loop or a `try`."""
    parts: list[list[Token]] = []
    for token in tokens:
        if parts and [one.text for one in parts[-1][:2]] == ["else"] and token.text == "if":
            parts[-1] = [token]
        elif not parts or (token.text in _CLAUSES and parts[-1][-1].text == "{"):
            parts.append([token])
        else:
            parts[-1].append(token)
    for keyword, *rest in parts:
        if rest and rest[-1].text == "{":
            yield keyword.text, rest[:-1], rest[-1].inner
        elif len(rest) < 100:
            heads = int(keyword.text != "else")
            yield keyword.text, rest[:heads], rest[heads:]


def _rows(value: Tokens) -> list[Tokens]:
    """Whatever is cast, frozen or called on a table, its rows stay its rows."""
    value = split(value, ("as", "satisfies"))[0] if value[0].text not in ("as", "satisfies") else value
    if value[0].text == "[" and [token.text for token in value[1:2]] == ["."]:
        value = value[:1]
    elif len(value) > 1 and value[-1].text == "(" and [token.text for token in value[-1].inner] == ["["]:
        value = value[-1].inner
    return split(value[-1].inner) if value[-1].text in ("[", "{") or len(value) == 1 else []


def _title(tokens: Tokens) -> str:
    """With `%s` for whatever is worked out when the tests load."""
    arguments = next((split(token.inner) for token in reversed(tokens) if token.text == "("), [])
    parts = split(arguments[0], ("+",)) if arguments else []
    return "".join(part[0].text[1:] if part[0].text.startswith(STRING) else "%s" for part in parts)[:300]


def _called(tokens: Tokens) -> Iterator[str]:
    """Names that may be a helper's. A short method of some other object is too likely a namesake."""
    if len(tokens) == 1 and tokens[0].text.isidentifier():
        yield tokens[0].text
    for index, token in enumerate(tokens[:-1]):
        if token.text.isidentifier() and tokens[index + 1].text in ("(", "!"):
            foreign = index > 1 and tokens[index - 1].text == "."
            own = foreign and re.match(r"(?i)self|this|cls|suite|\w*(?:help|util)", tokens[index - 2].text)
            if not foreign or own or _CHECKING.match(token.text):
                yield token.text


def _without_callbacks(tokens: Tokens) -> list[Token]:
    is_function = [token.text in ("=>", "->", "function", "func", "|") for token in tokens]
    return list(tokens[: is_function.index(True)] if any(is_function) else tokens)


def _with_ends(tokens: Tokens) -> str:
    """The outline, with the words in the last brackets if they are few."""
    last = words(tokens[-1:]) if len(tokens[-1].inner) < 8 and tokens[-1].end - tokens[-1].start < 80 else ()
    return outline(tokens[:-1]) + (spelled(last) or outline(tokens[-1:]))
