"""A diff's lines as HTML: coloured by syntax, with the changed words of an edited line picked out."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

from markupsafe import Markup
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from dashboard.diffs import Line
from dashboard.visible import marked
from dashboard.word_edits import Stretches, edited_stretches

LONGEST_COLOURED_LINE = 400

# Only widely used lexers meet a stranger's text: their patterns have had the most scrutiny.
_LANGUAGES = {
    "python": "py pyi",
    "javascript": "js mjs cjs jsx",
    "typescript": "ts mts cts tsx",
    "rust": "rs",
    "go": "go",
    "java": "java",
    "kotlin": "kt kts",
    "csharp": "cs",
    "ruby": "rb",
    "bash": "sh bash",
    "c": "c h",
    "cpp": "cc cpp hpp",
    "css": "css",
    "sql": "sql",
    "json": "json",
    "yaml": "yml yaml",
    "toml": "toml",
    "ini": "ini cfg",
    "xml": "xml html svg",
    "docker": "dockerfile",
}
_CLASSES = {
    Token.Comment: "c",
    Token.Keyword: "k",
    Token.Operator.Word: "k",
    Token.Literal.String: "s",
    Token.Literal.Number: "n",
    Token.Name.Builtin: "n",
    Token.Name.Tag: "n",
    Token.Name.Function: "f",
    Token.Name.Class: "f",
    Token.Name.Decorator: "f",
}

Tokens = list[tuple[str, str]]


def highlighted(path: str, lines: list[Line]) -> Iterator[tuple[Line, Markup]]:
    lexer = _lexer(path.rpartition("/")[2].rpartition(".")[2].lower())
    for is_heading, group in groupby(lines, key=lambda line: line.kind == "hunk"):
        hunk = list(group)
        tokens: dict[int, Tokens] = {}
        # Each side is lexed as one text, so that strings and comments can span lines.
        for kind in ("removed", "added") if lexer and not is_heading else ():
            if lexer and any(line.kind == kind or (kind == "added" and not tokens) for line in hunk):
                side = {at: line.text for at, line in enumerate(hunk) if line.kind in (kind, "same")}
                tokens |= _lex(lexer, side)
        edits = edited_stretches(hunk)
        for at, line in enumerate(hunk):
            yield line, _html(tokens.get(at) or [("", line.text)], edits.get(at, []))


def _lexer(extension: str) -> Lexer | None:
    return next((_named(name) for name, known in _LANGUAGES.items() if extension in known.split()), None)


@cache
def _named(language: str) -> Lexer:
    return get_lexer_by_name(language)


@cache
def _class_of(token: tuple[str, ...]) -> str:
    return next((name for family, name in _CLASSES.items() if token[: len(family)] == family), "")


def _lex(lexer: Lexer, texts: dict[int, str]) -> dict[int, Tokens]:
    source = "".join(f"{text if len(text) <= LONGEST_COLOURED_LINE else ''}\n" for text in texts.values())
    rows: list[Tokens] = [[]]
    for _, token, value in lexer.get_tokens_unprocessed(source):
        name = _class_of(token)
        for index, text in enumerate(value.split("\n")):
            if index:
                rows.append([])
            row = rows[-1]
            if row and row[-1][0] == name:
                row[-1] = (name, row[-1][1] + text)
            elif text:
                row.append((name, text))
    # Colour must never change what is shown: a line that the lexer altered stays plain.
    return {at: row for at, row in zip(texts, rows, strict=False) if "".join(t for _, t in row) == texts[at]}


def _html(tokens: Tokens, edited: Stretches) -> Markup:
    def stretch(low: int, high: int) -> str:
        html, offset = "", 0
        for name, whole in tokens:
            if text := whole[max(low - offset, 0) : max(high - offset, 0)]:
                html += f'<span class="{name}">{marked(text)}</span>' if name else str(marked(text))
            offset += len(whole)
        return html

    html, done = "", 0
    for start, end in edited:
        if start < end:
            html += f"{stretch(done, start)}<mark>{stretch(start, end)}</mark>"
            done = end
    return Markup(html + stretch(done, sum(len(text) for _, text in tokens)))
