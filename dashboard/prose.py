"""A model's Markdown as HTML in which nothing hides: links, images and HTML stay as they were written."""

from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

from dashboard.visible import spelt

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def markdown(text: str) -> Markup:
    parser = _parser()
    tokens = parser.parse(spelt(text))
    for token in tokens:
        token.attrs.pop("style", None)  # a column's alignment, which the pages' policy would refuse
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h3" if token.tag in ("h1", "h2") else "h4"  # under the page's own headings
        if token.type == "fence" and len(token.info.split()) > 1:
            token.content = f"{token.info}\n{token.content}"
        token.info = ""
        for word in token.children or ():
            if word.markup in ("_", "__"):  # as in __init__.py
                word.type, word.content = "text", word.markup
    return Markup(parser.renderer.render(tokens, parser.options, {}))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    rules = [
        "list",
        "heading",
        "fence",
        "code",
        "blockquote",
        "hr",
        "table",
        "backticks",
        "emphasis",
        "newline",
    ]
    return MarkdownIt("zero", {"breaks": True, "maxNesting": 100}).enable(rules)
