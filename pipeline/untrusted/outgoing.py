"""Escapes text that goes out, so that it reads as written and cannot mention anyone or trigger a bot."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pipeline.untrusted.invisible import (
    reveal_invisible,
    strip_invisible,
    unix_lines,
    without_escape_sequences,
)
from pipeline.untrusted.markdown import MOST_CHARACTERS, Rewriter, fenced, language_of, parser, spanned
from pipeline.untrusted.markdown_limits import TooMuchMarkup
from pipeline.untrusted.triggers import SLASH_COMMAND, defuse_code, defuse_plain, defuse_prose

if TYPE_CHECKING:  # slow to import, and plain text needs none of it
    from markdown_it.token import Token

_ACTIVE_LANGUAGES = {"mermaid", "geojson", "topojson", "stl", "math", "suggestion"}
_ADDRESS = re.compile(r"((?:(?:https?|ftp)://|www\.)\S*[^\s.,;:!?)'\"])", re.IGNORECASE)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<&|~$]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(?:[0-9]{1,9}(?=[.)](?:\s|$))|(?=[-+=:#>]))", re.MULTILINE)
_ELLIPSIS = "…"


def inert_markdown(text: str) -> str:
    """Keeps paragraphs, lists, quotes, tables, emphasis and code. Addresses become code, never links."""
    source = unix_lines(without_escape_sequences(text[:MOST_CHARACTERS]))
    try:
        return _Writer().rewrite(parser(html=False).parse(source))
    except TooMuchMarkup:
        return code_block(source)


def inert_line(text: str) -> str:
    """For titles and commit subjects."""
    line = " ".join(plain_prose(text).split())
    return defuse_plain(SLASH_COMMAND.sub(r"\1'\2'", line))


def code_span(text: str, *, cell: bool = False) -> str:
    """Pass `cell` inside a table, where a bare `|` would end the span."""
    code = defuse_code(inert_terminal(text).replace("\n", " ")) or " "
    return spanned(code.replace("|", "\\|") if cell else code)


def code_block(text: str, language: str = "", *, exact: bool = False) -> str:
    """Place it at the start of a line. `exact` leaves triggers whole, for text that no bot will read."""
    code = inert_terminal(text)
    language = language_of(language)
    return fenced(
        code if exact else defuse_code(code), "" if language.lower() in _ACTIVE_LANGUAGES else language
    )


def inert_terminal(text: str) -> str:
    """Escape sequences go; any other control or invisible character is spelled out, as `<U+202E>`."""
    return reveal_invisible(unix_lines(without_escape_sequences(text)))


def clip(text: str, max_bytes: int) -> str:
    """At most `max_bytes` of UTF-8. Code is never left open, so inert Markdown stays inert."""
    data = text.encode(errors="replace")
    if len(data) <= max_bytes:
        return data.decode()
    room = max_bytes - len(_ELLIPSIS.encode())
    for _ in range(3):
        if room < 0:
            break
        head, _, last = data[:room].decode(errors="ignore").rpartition("\n")
        fence = _open_fence(head)
        last = last.rstrip("`") if fence else _before_open_span(last)
        clipped = (head + "\n" if head else "") + last + _ELLIPSIS + (f"\n{fence}" if fence else "")
        excess = len(clipped.encode()) - max_bytes
        if excess <= 0:
            return clipped
        room -= len(fence) + 1
    return _ELLIPSIS if max_bytes >= len(_ELLIPSIS.encode()) else ""


def _open_fence(text: str) -> str:
    fence = ""
    for ticks, rest in re.findall(r"^(`{3,}+)([^`\n]*+)$", text, re.MULTILINE):
        if not fence:
            fence = ticks
        elif len(ticks) >= len(fence) and not rest.strip():
            fence = ""
    return fence


def _before_open_span(line: str) -> str:
    opener: tuple[int, int] | None = None
    for run in re.finditer(r"(\\*+)(`*+)", line):
        escaped = len(run[1]) % 2 if opener is None else 0
        length = len(run[2]) - escaped
        if opener is None and length > 0:
            opener = (run.start(2) + escaped, length)
        elif opener is not None and length == opener[1]:
            opener = None
    return line[: opener[0]] if opener else line


def plain_prose(text: str) -> str:
    return strip_invisible(unix_lines(without_escape_sequences(text)))


class _Writer(Rewriter):
    def code(self, token: Token) -> str:
        return code_block(token.content, token.info)

    def heading(self, level: int, text: str) -> str:
        """Real headings are Fixbox's own, so that a summary cannot pass for the proof."""
        return f"**{text}**" if text else ""

    def inline(self, token: Token, *, cell: bool) -> str:
        written = [""]
        for kind, text in _runs(token):
            if kind == "text":
                pieces = _escaped(text, cell=cell)
            else:
                pieces = [code_span(text, cell=cell) if kind == "code" else text]
            for piece in filter(None, pieces):
                # Two spans that touch would read as one longer run of backticks.
                written.append(" " + piece if written[-1][-1:] == "`" == piece[0] else piece)
        lines = (line.strip() for line in "".join(written).split("\n"))
        text = (" " if cell else "\n").join(line for line in lines if line)
        return text if cell else _BLOCK_START.sub(r"\g<0>\\", text)


def _runs(inline: Token) -> list[tuple[str, str]]:
    """Text, code and emphasis marks. Neighbouring text is joined, so no trigger hides across a seam."""
    runs: list[tuple[str, list[str]]] = []
    address = ""
    for token in inline.children or ():
        kind, text = "text", token.content
        if token.type in ("softbreak", "hardbreak"):
            text = "\n"
        elif token.type == "code_inline":
            kind = "code"
        elif token.type == "image":
            text = f"(image: {token.content})" if token.content else "(image)"
        elif token.type == "link_open":
            address = "" if token.markup == "autolink" else str(token.attrs["href"])
        elif token.type == "link_close":
            text = f" ({address})" if address else ""
        elif token.nesting:
            kind, text = "mark", token.markup
        if kind == "text" and runs and runs[-1][0] == "text":
            runs[-1][1].append(text)
        else:
            runs.append((kind, [text]))
    return [(kind, "".join(parts)) for kind, parts in runs]


def _escaped(text: str, *, cell: bool) -> list[str]:
    # Fixbox reads through invisible characters, so a slash command needs a visible guard.
    prose = defuse_code(SLASH_COMMAND.sub(r"\1'\2'", plain_prose(text)))
    return [
        spanned(part.replace("|", "\\|") if cell else part)
        if index % 2
        else _MARKDOWN_SYNTAX.sub(r"\\\g<0>", defuse_prose(part))
        for index, part in enumerate(_ADDRESS.split(prose))
        if part
    ]
