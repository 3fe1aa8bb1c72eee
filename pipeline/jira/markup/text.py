"""Jira's text coming in as clean Markdown, and a model's Markdown going out as inert wiki markup."""

import json
import re
from typing import TYPE_CHECKING, Any

from pipeline.errors import UsageError
from pipeline.jira.events import Markup
from pipeline.jira.markup.adf import adf_to_markdown
from pipeline.jira.markup.escaping import inert_jira, jira_block
from pipeline.jira.markup.wiki import wiki_to_markdown
from pipeline.untrusted.commands import TypedCommand, parse_command
from pipeline.untrusted.dropped import Cleaned, Dropped
from pipeline.untrusted.markdown import MOST_CHARACTERS, parser
from pipeline.untrusted.markdown_limits import TooMuchMarkup

if TYPE_CHECKING:  # slow to import
    from markdown_it.token import Token

_OWN_NAME = "fixbox"
# With more words on its line, a monospace verdict is only being talked about.
_MONOSPACE_COMMAND = re.compile(
    r"^ *+`(?=/fixbox (?:fix|plan|ask)\b|/fixbox\b[^`\n]*+`[ .!]*+$)([^`\n]++)`", re.IGNORECASE | re.MULTILINE
)
_MARKED_COMMAND = re.compile(
    r"^ *+(?=[*_+]|`/fixbox` (?:fix|plan|ask)\b)([*_+`])(/fixbox\b[^\n]*?)\1", re.IGNORECASE | re.MULTILINE
)


def as_source(markup: Markup) -> str:
    return markup if isinstance(markup, str) else json.dumps(markup, ensure_ascii=False, sort_keys=True)


def clean_markup(markup: Markup) -> Cleaned:
    # A document spends most of its characters on structure.
    limit = MOST_CHARACTERS * (1 if isinstance(markup, str) else 8)
    if (size := len(as_source(markup))) > limit:
        raise UsageError(f"The text has {size:,} characters and Fixbox reads at most {limit:,}; shorten it.")
    dropped = Dropped()
    text = wiki_to_markdown(markup, dropped) if isinstance(markup, str) else adf_to_markdown(markup, dropped)
    if len(text) > MOST_CHARACTERS:
        dropped.add("the end of a long text", text[MOST_CHARACTERS:], "shorten it, or attach it as a file")
        text = text[:MOST_CHARACTERS]
    return dropped.beside(text.strip("\n") if text.strip() else "")


def command_in(cleaned: str) -> TypedCommand | None:
    """Our comments show commands in monospace, and Jira's editor keeps that when one is pasted."""
    unmarked = _MARKED_COMMAND.sub(r"\2", _MONOSPACE_COMMAND.sub(r"\1", cleaned))
    return parse_command(cleaned, _OWN_NAME, cleaned=True) or parse_command(unmarked, cleaned=True)


def may_address_us(markup: Markup) -> bool:
    return re.search(r'/fixbox|\[~|"mention"', as_source(markup), re.IGNORECASE) is not None


def with_own_name(markup: Markup, account: str) -> Markup:
    """Every other mention reads as `@someone`."""
    if isinstance(markup, str):
        return re.sub(
            rf"\[~(?:accountid:)?{re.escape(account)}\]", f"@{_OWN_NAME}", markup, flags=re.IGNORECASE
        )

    def named(node: dict[str, Any]) -> dict[str, Any]:
        ours = (
            node.get("type") == "mention"
            and isinstance(node.get("attrs"), dict)
            and node["attrs"].get("id") == account
        )
        return {"type": "text", "text": f"@{_OWN_NAME}"} if ours else node

    return dict(json.loads(json.dumps(markup), object_hook=named))


def inert_wiki(markdown: str) -> str:
    """Keeps paragraphs, lists and code."""
    try:
        tokens = parser(html=False).parse(markdown[:MOST_CHARACTERS])
    except TooMuchMarkup:
        return jira_block(markdown[:MOST_CHARACTERS])
    written: list[str] = []
    lists = bullet = ""
    for token in tokens:
        if token.tag in ("ul", "ol"):
            lists = lists + {"ul": "*", "ol": "#"}[token.tag] if token.nesting == 1 else lists[:-1]
        elif token.type == "list_item_open":
            bullet = lists + " "
        elif token.type == "inline":
            written.append(bullet + _inline(token))
            bullet = ""
        elif token.type in ("fence", "code_block"):
            written.append(jira_block(token.content))
        if token.level == 0 and token.nesting != 1:
            written.append("")
    return "\n".join(written).strip()


def monospace(text: str) -> str:
    return "{{" + inert_jira(" ".join(text.split())) + "}}" if text.strip() else ""


def _inline(inline: "Token") -> str:
    written, prose, address = [], "", ""
    for token in inline.children or ():
        if token.type == "code_inline":
            written += [inert_jira(prose), monospace(token.content)]
            prose = ""
        elif token.type == "link_open":
            address = (
                "" if token.markup == "autolink" or not token.attrs["href"] else f" ({token.attrs['href']})"
            )
        else:
            prose += {"softbreak": "\n", "hardbreak": "\n", "link_close": address}.get(
                token.type, token.content
            )
    return "".join([*written, inert_jira(prose)])
