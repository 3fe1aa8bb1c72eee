"""Finds a source file's comments and definitions, by its stack's patterns and by indentation.

No parser is used, since the host's would not know every version of a language. A misreading costs a
trial that does not build, and never a result.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

LONGEST_SOURCE = 500_000
BLOCK_COMMENT = r"/\*[\s\S]*?(?:\*/|\Z)"
# A string with no end still matches, or each of its quotes would start another search.
DOUBLE_QUOTED = r'"(?:\\[\s\S]|[^"\\\n])*+"?'
SINGLE_QUOTED = DOUBLE_QUOTED.replace('"', "'")
ONE_CHARACTER = r"'(?:\\[^'\n]{0,9}|\\'|[^'\\\n])'"
_LONGEST_HEADER = 300
# A docstring has to stay first.
_FIRST_STATEMENT = re.compile(r'[ \t\r]*\n(?:[ \t\r"]*\n)*([ \t]+)(?=\S)')
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Grammar:
    line_comment: str
    comments: str
    strings: str
    function: str
    """Matches from the start of a line's code to the function's name, which is its last group."""
    value: str
    """The same for any other named thing: a constant, a class or a type."""
    imports: str
    asserts: str
    """Its first group, if it has one, is a test framework's own assertion."""
    reads_source: str
    """The ways in which a test can see code as text."""
    crash: str
    """A statement that stops a function, and after which the rest still compiles."""
    stubs: Mapping[str, Sequence[str]]
    """Statements that return a made-up result, by a pattern of the function's header."""
    braces: bool = True

    def stub(self, header: str, attempt: int) -> str:
        known = (stubs for pattern, stubs in self.stubs.items() if re.search(pattern, header))
        stubs = next(known, [self.crash])
        return stubs[min(attempt, len(stubs) - 1)]


@dataclass(frozen=True)
class Definition:
    name: str
    lines: range
    """Counted from 0, with its decorators."""
    header: int
    """The line that names it."""
    is_function: bool


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text))


def lines_in(text: str) -> list[str]:
    """As git counts them, each with its end."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


class Outline:
    def __init__(self, text: str, grammar: Grammar) -> None:
        self.grammar = grammar
        self.lines = lines_in(text)
        self.continued: set[int] = set()
        """The lines that start inside a string or a comment."""
        code: list[str] = []
        bare: list[str] = []
        position = line = 0
        for token in re.finditer(f"(?P<comment>{grammar.comments})|{grammar.strings}", text):
            between, blank = text[position : token.start()], re.sub(r"[^\n]", " ", token[0])
            code += [between, blank if token["comment"] else token[0]]
            bare += [between, blank if token["comment"] else re.sub(r"\S", '"', token[0])]
            line += between.count("\n")
            self.continued.update(range(line + 1, line + 1 + blank.count("\n")))
            position, line = token.end(), line + blank.count("\n")
        self.code = lines_in("".join([*code, text[position:]]))
        """Each line with its comments blanked."""
        self.bare = lines_in("".join([*bare, text[position:]]))
        """The same, with strings blotted out."""

    def code_of(self, lines: Iterable[int] | None = None) -> list[str]:
        chosen = self.code if lines is None else (self.code[line] for line in lines)
        return [code.rstrip() for code in chosen if code.strip()]

    def text_of(self, lines: range) -> str:
        return "".join(self.lines[lines.start : lines.stop])

    @cached_property
    def definitions(self) -> list[Definition]:
        """Outer ones first. What a function defines is part of that function."""
        function, value = re.compile(self.grammar.function), re.compile(self.grammar.value)
        found: list[Definition] = []
        number = 0
        while number < len(self.bare):
            line = "" if number in self.continued else self.bare[number].strip()[:_LONGEST_HEADER]
            as_function = function.match(line)
            if match := as_function or value.match(line):
                name = match[match.lastindex or 0]
                found.append(
                    Definition(
                        name,
                        self._span(number, found[-1].header + 1 if found else 0),
                        number,
                        bool(as_function),
                    )
                )
            number = found[-1].lines.stop if as_function else number + 1
        return found

    def is_computed(self, value: Definition) -> bool:
        """By a call, or as a pattern."""
        text = "".join(self.code[value.lines.start : value.lines.stop])
        return bool(re.search(r"\w\(|^\s*/", text.partition("=")[2]))

    def function_at(self, line: int) -> Definition | None:
        return next((one for one in self.definitions if one.is_function and line in one.lines), None)

    def header_and_body(self, function: Definition) -> tuple[str, str] | None:
        """Its code up to and after the mark that opens its body. None if it has no body."""
        bare = "".join(self.bare[function.header : function.lines.stop])
        depth = 0
        for mark in re.finditer(r"(?:[:<|&,]\s*|\b(?:interface|struct))\{|=>\s*\{?|[()\[\]{};:]", bare):
            opens = mark[0].startswith("=>") or mark[0] == "{" if self.grammar.braces else mark[0][0] == ":"
            if depth == 0 and opens:
                end = mark.end() if self.grammar.braces else mark.start() + 1
                return bare[:end], bare[end:]
            if depth == 0 and mark[0] == ";":
                return None
            depth += (mark[0][-1] in "([{") - (mark[0] in ")]}")
        return None

    def cut_short(self, functions: Iterable[Definition], attempt: int | None) -> list[str]:
        """The lines, with each of these functions returning a stub at once, or with None, crashing."""
        lines = list(self.lines)
        for function in functions:
            if parts := self.header_and_body(function):
                header, body = parts
                statement = self.grammar.crash if attempt is None else self.grammar.stub(header, attempt)
                if not self.grammar.braces and (first := _FIRST_STATEMENT.match(body)):
                    header, statement = header + first[0], f"{statement}\n{first[1]}"
                elif not self.grammar.braces:
                    indent = re.match(r"[ \t\r]*\n(?:[ \t\r]*\n)*([ \t]+)", body)
                    statement = f"\n{indent[1]}{statement}" if indent else f" {statement};"
                elif not header.endswith("{"):
                    statement = f" true ? (() => {{ {statement} }})() : "
                elif chained := re.match(r"\s*(?:this|super)\([^;]*;", body):  # has to come first
                    header += chained[0]
                line, column = function.header + header.count("\n"), len(header.rpartition("\n")[2])
                lines[line] = lines[line][:column] + statement + lines[line][column:]
        return lines

    def _span(self, header: int, earliest: int) -> range:
        depth, first, last = _indent(self.bare[header]), header, header
        while first > earliest and self.bare[first - 1].lstrip().startswith(("@", "#[")):
            first -= 1
        for number in range(header + 1, len(self.bare)):
            line = self.bare[number]
            if not line.strip():
                continue
            goes_on = _indent(line) == depth and line.lstrip().startswith((")", "]", "}", "{", "where"))
            if not (goes_on or _indent(line) > depth or number in self.continued):
                break
            last = number
        return range(first, last + 1)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
