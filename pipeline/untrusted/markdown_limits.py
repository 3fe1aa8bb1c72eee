"""Holds a Markdown parser to time and memory in proportion to its text. Limits are counts, never a clock."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # slow to import, and plain text needs none of it
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_core import StateCore
    from markdown_it.rules_inline import StateInline

DEEPEST = 64
"""Quotes and lists inside one another; a list and its item count as two."""
MOST_TOKENS = 150_000

_STEPS, _STEPS_A_CHARACTER = 1_000_000, 24
_RULES = 10
"""The steps that trying every rule at one place comes to. Passing a place that is known takes one."""
_RULER = re.compile(r"([*_~])\1{63,}+")
_BAR = re.compile(r"(?<!\\)\|")


class TooMuchMarkup(Exception):
    """The text was not parsed."""


@dataclass
class _Allowance:
    steps: int
    tokens: int = MOST_TOKENS
    last_address: dict[str, int] = field(default_factory=dict)
    """Where each paragraph's last `](` is."""
    lost_its_way: bool = False

    def spend(self, steps: int, tokens_so_far: int) -> None:
        self.steps -= steps
        if self.steps < 0 or tokens_so_far > self.tokens:
            raise TooMuchMarkup


def limited(markdown: MarkdownIt) -> MarkdownIt:
    """Its `parse` may then raise TooMuchMarkup. A token that could not be read has `meta["too_deep"]`.

    A table's cell is a lone `inline` token, tagged `th` or `td`. A row has only the cells that were written.
    """
    from markdown_it.rules_inline import link

    skip_token = markdown.inline.skipToken

    def look_ahead(state: StateInline) -> None:
        allowance = state.env["allowance"]
        allowance.spend(1, 0)
        allowance.lost_its_way |= state.level > DEEPEST
        skip_token(state)

    markdown.options.update(maxNesting=DEEPEST + 3, store_labels=True)
    markdown.core.ruler.before("block", "allow", _allow)
    markdown.core.ruler.at("inline", _paragraphs)
    markdown.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
    markdown.block.ruler.before("table", "count", _count_line, {"alt": ["paragraph", "blockquote", "list"]})
    markdown.block.ruler.before("table", "too_deep", _too_deep)
    markdown.inline.ruler.before("text", "count", _count_place)
    markdown.inline.ruler.at("link", lambda state, silent: _may_be_a_link(state) and link(state, silent))
    markdown.inline.skipToken = look_ahead  # type: ignore[method-assign]
    return markdown


def _allow(state: StateCore) -> None:
    state.env["allowance"] = _Allowance(_STEPS + _STEPS_A_CHARACTER * len(state.src))


def _count_line(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Each quote looks through all the lines that may continue it, however many quotes have done so."""
    state.env["allowance"].spend(_RULES, len(state.tokens))
    return False


def _count_place(state: StateInline, silent: bool) -> bool:
    state.env["allowance"].spend(_RULES, len(state.tokens))
    # The library would make a token of each character.
    if not (ruler := _RULER.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += ruler[0]
    state.pos = ruler.end()
    return True


def _may_be_a_link(state: StateInline) -> bool:
    """A pasted log is full of brackets that never close, and each would be followed a long way."""
    if state.src[state.pos] != "[":
        return False
    last = state.env["allowance"].last_address
    if state.src not in last:
        last[state.src] = state.src.rfind("](")
    return "references" in state.env or last[state.src] > state.pos


def _paragraphs(state: StateCore) -> None:
    """Only the first use of a reference carries its address and title, which may be long."""
    allowance, used = state.env["allowance"], set()
    allowance.tokens -= len(state.tokens)
    for token in state.tokens:
        if token.type != "inline" or not token.content:
            continue
        allowance.lost_its_way, token.children = False, []
        state.md.inline.parse(token.content, state.md, state.env, token.children)
        allowance.tokens -= len(token.children)
        # Past its limit on brackets inside brackets, the library takes links and images for text.
        if allowance.lost_its_way and re.search(r"\][(\[]|!\[", token.content):
            token.meta["too_deep"] = True
        for child in token.children:
            if label := child.meta.get("label"):
                if (child.type, label) in used:
                    child.attrs = {"src" if child.type == "image" else "href": ""}
                used.add((child.type, label))


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """At its own limit, the library passes over the rest of the document in silence."""
    if state.level < DEEPEST:
        return False
    line = start + 1
    while line < end and (state.isEmpty(line) or state.sCount[line] >= state.blkIndent):
        line += 1
    token = state.push("code_block", "code", 0)
    token.content, token.meta = state.getLines(start, line, state.blkIndent, True), {"too_deep": True}
    state.line = line
    return True


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The library's rule fills every row up to the header's width, and drops what lies beyond it."""
    from markdown_it.rules_block import table

    found = table(state, start, end, True)
    if silent or not found:
        return found
    outer, state.parentType = state.parentType, "table"
    enders = state.md.block.ruler.getRules("blockquote")
    header = _cells(state, start)
    state.push("table_open", "table", 1)
    _row(state, "th", header, len(header))
    line = start + 2
    while line < end and state.sCount[line] >= state.blkIndent and not state.is_code_block(line):
        if state.isEmpty(line) or any(ends(state, line, end, True) for ends in enders):
            break
        _row(state, "td", _cells(state, line), len(header))
        line += 1
    state.push("table_close", "table", -1)
    state.parentType, state.line = outer, line
    return True


def _cells(state: StateBlock, line: int) -> list[str]:
    cells = _BAR.split(state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip(" \t"))
    return cells[not cells[0] : len(cells) - (not cells[-1])] or [""]


def _row(state: StateBlock, tag: str, cells: list[str], width: int) -> None:
    """A forge shows no cell beyond the header's. With HTML off nothing may hide, so they join the last."""
    shown, beyond = cells[:width], "|".join(cells[width:]).strip("| \t")
    state.env["allowance"].spend(len(shown), len(state.tokens) + len(shown))
    row = state.push("tr_open", "tr", 1)
    if beyond and state.md.options["html"]:
        row.meta["beyond"] = beyond
    elif beyond:
        shown[-1] += f"| {beyond}"
    for cell in shown:
        state.push("inline", tag, 0).content = cell.replace("\\|", "|").strip(" \t")
    state.push("tr_close", "tr", -1)
