"""Reads source as statements and brackets, which is all that the languages have in common.

The text is a stranger's, so nothing here fails on bad syntax or takes more than linear time.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

C_COMMENTS = r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
QUOTED = r""""(?:\\[\s\S]|[^"\\\n])*+"?|(?<!\\)'(?:\\.|[^'\\\n])*+'"""
TESTING = r"(?:(?:IS|IN|UNDER|RUNNING)_)?(?:UNIT_?)?TEST(?:ING|S|_MODE|_RUN)?\b"
"""The variables with which a suite commonly announces itself."""
STRING = '"'
"""What the word for any string starts with, however it was quoted."""

_DEEPEST = 80
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPENS_BLOCK = {"if", "elif", "else", "for", "while", "try", "except", "finally", "with", "def", "class"}
_GOES_ON = {"else", "elif", "except", "catch", "finally", "{", ".", "?.", "&&", "||", "?", ":", "+", "throws"}
_UNFINISHED = {".", "=", ":=", "=>", "->", "&&", "||", "==", "!=", "===", "!==", "+", "?", "else"}
_REST = r"[\w$]+(?:(?<=\d)\.\d\w*)?|[=!]==?|[<>:]=|=>|->|&&|\|\||::|\?\.|\S"


class TooIntricate(Exception):
    """Reading on would take more than a file's share of time or memory."""


@dataclass(frozen=True)
class Dialect:
    """How a language writes tests. Patterns of statements are searched for in their `outline`."""

    comments: str
    strings: str
    definition: str
    """A statement that defines a function, whose name is the last group that matches."""
    assertion: str
    failure: str
    """A statement that fails the test outright, so that the condition around it is the assertion."""
    under_test: str
    """Code that asks whether a test is running it. Searched for in the text, without its comments."""
    idle: str = "(?!)"
    """An assertion with one argument that lacks the part that would check anything."""
    incidental: str = "(?!)"
    """An assertion, or the claim before a failure, that only says that a step did not go wrong."""
    titled: str = "(?!)"
    """A call that defines a test, and takes its title first."""
    catches: str = "(?!)"
    """The head of a handler that catches a failed assertion, with the words in its brackets."""
    swallows: str = "(?!)"
    """A statement in which a failed assertion fails no test, with the words in its brackets."""
    indented: bool = False
    inline: str = "(?!)"
    """What starts the tests inside a source file. Searched for in the text."""
    examples: Callable[[str], str] = lambda text: ""
    """The examples in a file's documentation as code, each on its own line."""


@dataclass(slots=True)
class Token:
    """A word, or an opening bracket with all that it holds."""

    text: str
    line: int
    starts_line: bool
    start: int
    end: int
    inner: list["Token"] = field(default_factory=list)
    indent: int | None = None
    """Of the line that opens a block, where the block is made by indenting."""


Tokens = Sequence[Token]


def _pattern(dialect: Dialect) -> re.Pattern[str]:
    return re.compile(rf"(?P<comment>{dialect.comments})|(?P<string>{dialect.strings})|{_REST}")


def without_comments(text: str, dialect: Dialect) -> str:
    """Every line keeps its number. A string of several lines is prose or a template, and goes too."""

    def kept(match: re.Match[str]) -> str:
        return "\n" * match[0].count("\n") if match["comment"] or "\n" in match[0] else match[0]

    return _pattern(dialect).sub(kept, text)


def parse(text: str, dialect: Dialect) -> list[Token]:
    top = Token("{", 1, True, 0, len(text), indent=-1)
    stack, line, seen, end, indent, opens = [top], 1, 0, 0, 0, False
    for match in _pattern(dialect).finditer(text):
        word, start = match[0], match.start()
        if match.lastgroup == "comment":
            continue
        gap = text[end:start]
        starts_line = not end or ("\n" in gap and not gap.lstrip(" ").startswith("\\\n"))
        line += text.count("\n", seen, start)
        if dialect.indented and stack[-1].indent is not None:
            if starts_line:
                indent = len(gap.rpartition("\n")[2])
                while (outer := stack[-1].indent) is not None and indent <= outer:
                    stack.pop().end = end
            if starts_line or stack[-1].inner[-1:] == [] or stack[-1].inner[-1].text == "async":
                opens = word in _OPENS_BLOCK
        seen, end = start, match.end()
        if match.lastgroup == "string":
            word = STRING + word.lstrip("rbufRBUF#").strip("\"'`#").replace("\\", "")
        if word in (")", "]", "}"):
            if stack[-1].indent is None:
                stack.pop().end = end
            continue
        token = Token(word, line, starts_line, start, end)
        if word == ":" and opens and stack[-1].indent is not None:
            token.text, token.indent, opens = "{", indent, False
        stack[-1].inner.append(token)
        if token.text in _CLOSERS:
            stack.append(token)
            if len(stack) > _DEEPEST:
                raise TooIntricate
    for unclosed in stack:
        unclosed.end = end
    return top.inner


def statements(tokens: Tokens) -> Iterator[Tokens]:
    """Decorators and attributes stay with what they mark, and each `else` or `catch` with its start."""
    start = 0
    marks = False
    for index, token in enumerate(tokens):
        if index > start and token.starts_line:
            last, length = tokens[index - 1].text, index - start
            braceless = length == 2 and tokens[start].text in ("if", "for", "while") and last == "("
            if not (marks or braceless or token.text in _GOES_ON or last in _UNFINISHED):
                yield tokens[start:index]
                start = index
        if token.starts_line or index == start:
            marks = token.text in ("@", "#")
        marks = marks and token.text != "{"
        in_header = tokens[start].text in ("if", "for") and tokens[start + 1 : start + 2] != []
        if token.text == ";" and not (in_header and tokens[start + 1].text != "("):
            if index > start:
                yield tokens[start:index]
            start, marks = index + 1, False
    if start < len(tokens):
        yield tokens[start:]


def split(tokens: Tokens, separators: Collection[str] = (",",)) -> list[Tokens]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text in separators:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def words(tokens: Tokens) -> tuple[str, ...]:
    """The same for code that differs only in layout, quotes, commas or comments."""
    found: list[str] = []

    def add(some: Tokens) -> None:
        for token in some:
            if token.text not in (",", ";"):
                found.append(token.text)
            if token.text in _CLOSERS:
                add(token.inner)
                found.append(_CLOSERS[token.text])

    add(tokens)
    return tuple(found)


def outline(tokens: Tokens) -> str:
    """A statement with its brackets and strings emptied, as in `expect().toBe()` or `assert name=="`."""
    return spelled([token.text + _CLOSERS.get(token.text, "") for token in tokens[:60]])


def spelled(some: Sequence[str]) -> str:
    """Only names have a space between them. Cut short, so that no pattern can be slow on it."""
    text = " ".join(word[:1] if word.startswith(STRING) else word[:80] for word in some[:120])
    return re.sub(r" (?![\w$])|(?<![\w$]) ", "", text)


def is_value(word: str) -> bool:
    return word.startswith(STRING) or word[0].isdigit()
