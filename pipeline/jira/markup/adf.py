"""Atlassian's document format, as Markdown made of what a reader sees."""

import json
from datetime import UTC, datetime
from typing import Any

from pipeline.jira.markup.colours import legible
from pipeline.jira.markup.wiki import without_fences
from pipeline.untrusted.dropped import Dropped
from pipeline.untrusted.invisible import strip_invisible, strip_smuggled, unix_lines
from pipeline.untrusted.markdown import fenced, language_of, list_item, quoted, spanned, table

Node = dict[str, Any]

DEEPEST = 40
_MOST_INDENTS = 6
"""Quotes and lists inside more than these are not set off further, since every line would pay for each."""
_INDENTING = ("blockquote", "bulletList", "orderedList", "taskList", "decisionList")
_LEAVES = ("text", "hardBreak", "media", "mediaInline", "mention", "emoji", "status", "date", "rule")
_CARDS = ("inlineCard", "blockCard", "embedCard")


def adf_to_markdown(document: Node, dropped: Dropped) -> str:
    return _DocumentReader(dropped).node(document, 0, None)


class _DocumentReader:
    def __init__(self, dropped: Dropped) -> None:
        self._dropped = dropped
        self._indents = 0

    def node(self, node: Node, depth: int, background: str | None) -> str:
        if node.get("type") in _LEAVES + _CARDS:
            self._leave_out(_nodes(node, "content"))
        indents = node.get("type") in _INDENTING
        self._indents += indents
        text = self._written(node, depth, background)
        self._indents -= indents
        return text

    def _leave_out(self, nodes: list[Node], kind: str = "unknown part") -> None:
        for node in nodes:
            self._dropped.add(kind, json.dumps(node, ensure_ascii=False))

    def _written(self, node: Node, depth: int, background: str | None) -> str:
        kind, attributes = node.get("type"), _attributes(node)
        if depth > DEEPEST:
            self._leave_out([node], "nested too deeply")
            return ""
        background = _string(attributes, "background") or _string(attributes, "panelColor") or background

        def inside(parent: Node = node) -> list[str]:
            return [self.node(child, depth + 1, background) for child in _nodes(parent, "content")]

        def blocks() -> str:
            return "\n\n".join(filter(None, inside()))

        match kind:
            case "text":
                return self._text(node, background)
            case "hardBreak":
                return "\n"
            case "paragraph" | "taskItem" | "decisionItem" | "caption":
                return without_fences(strip_invisible("".join(inside()), self._dropped.invisible))
            case "heading":
                level = attributes.get("level")
                marks = "#" * level if isinstance(level, int) and 1 <= level <= 6 else "#"
                return f"{marks} {''.join(inside())}"
            case "codeBlock":
                code = "".join(_string(child, "text") for child in _nodes(node, "content"))
                self._leave_out([child for child in _nodes(node, "content") if "content" in child])
                code = strip_smuggled(unix_lines(code), self._dropped.invisible)
                return fenced(code, language_of(_string(attributes, "language")))
            case _ if kind in _INDENTING and self._indents > _MOST_INDENTS:
                return "\n".join(inside())
            case "blockquote":
                return quoted(blocks())
            case "bulletList" | "taskList" | "decisionList":
                return "\n".join(list_item("-", item) for item in inside())
            case "orderedList":
                return "\n".join(list_item(f"{n}.", item) for n, item in enumerate(inside(), 1))
            case "table":
                rows = (
                    inside(row) if row.get("type") == "tableRow" else inside({"content": [row]})
                    for row in _nodes(node, "content")
                )
                return table([[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows])
            case "expand" | "nestedExpand":
                return "\n\n".join(filter(None, [self._plain(attributes, "title"), blocks()]))
            case (
                "doc" | "listItem" | "tableCell" | "tableHeader" | "panel" | "layoutSection" | "layoutColumn"
            ):
                return blocks()
            case "mediaSingle" | "mediaGroup":
                return blocks()
            case "media" | "mediaInline":
                self._dropped.add("image text", _string(attributes, "alt"))
                return "[image]"
            case "mention":
                return "@someone"
            case "emoji":
                return self._plain(attributes, "text")[:40] or self._plain(attributes, "shortName")[:40]
            case "status":
                return self._plain(attributes, "text")
            case _ if kind in _CARDS:
                return self._plain(attributes, "url")
            case "date":
                return _date(_string(attributes, "timestamp"))
            case "rule":
                return "___"
        self._leave_out([node])
        return ""

    def _text(self, node: Node, background: str | None) -> str:
        text = unix_lines(_string(node, "text"))
        marks = {_string(mark, "type"): _attributes(mark) for mark in _nodes(node, "marks")}
        ink, paper = (_string(marks.get(name, {}), "color") for name in ("textColor", "backgroundColor"))
        if not legible(ink, paper or background):
            self._dropped.add("text coloured like its background", text)
            return ""
        link = marks.get("link", {})
        self._dropped.add("link title", _string(link, "title"))
        if _string(link, "href") != text:
            self._dropped.add("link address", _string(link, "href"))
        text = strip_invisible(text, self._dropped.invisible)
        return spanned(text.replace("\n", " ")) if "code" in marks and text else text

    def _plain(self, attributes: Node, name: str) -> str:
        return " ".join(strip_invisible(_string(attributes, name), self._dropped.invisible).split())


def _nodes(node: Node, name: str) -> list[Node]:
    items = node.get(name)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _attributes(node: Node) -> Node:
    attributes = node.get("attrs")
    return attributes if isinstance(attributes, dict) else {}


def _string(node: Node, name: str) -> str:
    value = node.get(name)
    return value if isinstance(value, str) else ""


def _date(milliseconds: str) -> str:
    try:
        return datetime.fromtimestamp(int(milliseconds) / 1000, UTC).date().isoformat()
    except (ValueError, OverflowError, OSError):
        return ""
