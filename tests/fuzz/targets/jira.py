"""Jira's wiki markup and documents coming in, wiki markup going out, and its webhooks' bodies."""

import re

from pydantic import ValidationError

from pipeline.errors import UsageError
from pipeline.jira.client.records import JiraIssue
from pipeline.jira.markup.escaping import inert_jira, jira_block
from pipeline.jira.markup.text import clean_markup, command_in, inert_wiki, monospace, with_own_name
from pipeline.jira.payloads import BadPayload, happenings, parse
from tests.fakes.jira.rest import active_markup
from tests.fuzz.parser import CANARY, Parser, json_of, text_of
from tests.fuzz.targets import cleaners

WORDS = [
    *"{}[]|!*_-#+^~?\\`&;:=. \n\r\t\0",
    *["{code}", "{code:java}", "{noformat}", "{quote}", "{panel}", "{panel:bgColor=#000|title=", "{html}"],
    *[
        "{color}",
        "{color:white}",
        "{color:#172b4d}",
        "{anchor:",
        "{{",
        "}}",
        "{{{}",
        "{}}}",
        "{*}",
        "||",
        "\\\\",
    ],
    *[
        "```",
        "~~~",
        "\n\n",
        "\n* ",
        "\n# ",
        "\nh1. ",
        "\nbq. ",
        "\n> ",
        "- ",
        "|a",
        "[a|",
        "https://a.example",
    ],
    *["[~admin]", "[~accountid:bot]", "!a.png!", ".png", "C:\\", "&#10;", "&#0;", "&#x200b;", "&#xe0041;"],
    *["/fixbox approve", "/fixbox ", "\u200b", "\u202e", "\U000e0041", "\ud800", "\x1b[2J", CANARY, "a"],
    *["text", "paragraph", "heading", "codeBlock", "blockquote", "bulletList", "orderedList", "listItem"],
    *["table", "tableRow", "tableCell", "expand", "panel", "mention", "emoji", "date", "media", "#ffffff"],
    *["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "jira:issue_created", "jira:issue_deleted"],
]
WIKI = [
    "h2. Totals\n* one\n*# two {{sum()}} {{{}a{}}}\nbq. said\n[docs|https://a.example/SECRET] !a.png|alt=b!",
    "||a||b||\n|1|[c|#d]|\n|2|\n\nC:\\a\\b \\[x\\] a \\\\ b &amp; {*}c{*}",
    "{code:language=py|title=SECRET}\nx = 1\n{code}\n{noformat}a{noformat}\n```js\nb\n```\n{html}c{html}",
    "a {color:#fff}SECRET{color} {anchor:b}\n{panel:title=c|bgColor=#172b4d}d{panel}{quote}e\nf{quote}",
    "[~accountid:bot] approve\n\n{{/fixbox fix}} it [~admin]\n*/fixbox plan*",
]


def node(kind, *content, **attributes):
    return {"type": kind, "attrs": attributes, "content": list(content)}


def text(words, *marks):
    return {"type": "text", "text": words, "marks": list(marks)}


LINE = node("paragraph", text("a"))
HIDDEN = text(CANARY, node("textColor", color="#ffffff"))
DOCUMENTS = [
    node("doc", node("heading", text("a"), level=2), node("paragraph", HIDDEN, text("b", node("code")))),
    node(
        "doc", node("table", node("tableRow", node("tableHeader", LINE), node("tableCell", LINE, colspan=2)))
    ),
    node("doc", node("blockquote", node("orderedList", node("listItem", LINE, node("bulletList", LINE))))),
    node(
        "doc", node("codeBlock", text("a\nb"), language="py"), node("expand", LINE, title="c"), node("rule")
    ),
    node("doc", node("panel", LINE, panelColor="#172b4d"), node("media", alt=CANARY), node("other", LINE)),
    node("paragraph", node("mention", id="bot"), text(" fix", node("link", href=CANARY)), node("hardBreak")),
    node("paragraph", node("date", timestamp="1"), node("emoji", text="a"), node("inlineCard", url="b")),
]
WHEN, USER = "2026-01-02T03:04:05.000+0000", {"accountId": "a", "displayName": "A", "accountType": "app"}
COMMENT = {"id": "7", "self": "/issue/1/comment/7", "author": USER, "body": "a", "created": WHEN}
CHANGES = [{"field": "labels", "fromString": "a", "toString": "a b"}, {"field": "assignee", "to": "b"}]
ISSUE = {"id": "1", "key": "A-1", "fields": {"summary": "a", "description": "b", "created": WHEN}}
HOOKS = [
    {"key": "A-1", "actor": "a", "at": WHEN, "command": "Plan"},
    {"webhookEvent": "comment_created", "comment": COMMENT | {"properties": [{"key": "a", "value": {}}]}},
    {"webhookEvent": "jira:issue_updated", "timestamp": 1, "issue": ISSUE, "changelog": {"items": CHANGES}},
    {"webhookEvent": "jira:issue_created", "issue": ISSUE, "user": USER, "comment": COMMENT},
]
POLLED = ISSUE | {"changelog": {"histories": [{"id": "2", "created": WHEN, "items": CHANGES}]}}


def _read(markup):
    cleaned = clean_markup(with_own_name(markup, "bot"))
    return cleaned, command_in(cleaned.text)


def _storable(cleaned):
    cleaned.text.encode()
    assert "\0" not in cleaned.text
    assert not cleaners.SPELLING.search(cleaned.text), "invisible words survive"


def _wiki_hides_nothing(data, result):
    source, cleaned = text_of(data), result[0]
    _storable(cleaned)
    # A mention's name and a panel's settings are no words of the writer's.
    if CANARY in re.sub(r"(?i)\[~[^\]]*\]|\{(panel|color|quote):[^{}]*\}", "", source):
        assert CANARY in cleaned.text or cleaned.dropped, "text is dropped in silence"
    unseen = clean_markup("{color:white}" + re.sub("[{]", "(", source) + f" {CANARY}").text
    assert CANARY not in unseen, "hidden text survives"


def _document_hides_nothing(data, result):
    document, cleaned = json_of(data, dict), result[0]
    _storable(cleaned)
    nodes = [document]
    for parent in nodes:
        children = parent.get("content")
        nodes += [one for one in children if isinstance(one, dict)] if isinstance(children, list) else []
    holding = [one for one in nodes if one.get("type") == "text" and CANARY in str(one.get("text"))]
    if any(isinstance(one["text"], str) for one in holding) and not re.search(rb"mention", data):
        assert CANARY in cleaned.text or cleaned.dropped, "text is dropped in silence"
    coloured = re.search(rb"background|panelColor|codeBlock", data)
    if holding == [HIDDEN] and data.count(CANARY.encode()) == 1 and not coloured:
        assert CANARY not in cleaned.text, "hidden text survives"


def _inert(data, written):
    written.encode()
    assert active_markup(written) == []
    assert command_in(clean_markup(written).text) is None


def _stays_preformatted(data, written):
    assert written.lower().count("{noformat") == 2
    assert "[~" not in written


def _events_can_be_stored(data, events):
    for event in events if isinstance(events, list) else ():
        assert type(event).model_validate_json(event.model_dump_json()).key == event.key


PARSERS = {
    "wiki": Parser(lambda data: _read(text_of(data)), WIKI, _wiki_hides_nothing, (UsageError,)),
    "document": Parser(
        lambda data: _read(json_of(data, dict)), DOCUMENTS, _document_hides_nothing, (UsageError,)
    ),
    "inert_wiki": Parser(lambda data: inert_wiki(text_of(data)), [*cleaners.DOCUMENTS, *WIKI], _inert),
    "inert_jira": Parser(lambda data: inert_jira(text_of(data)), WIKI, _inert),
    "monospace": Parser(lambda data: f"See {monospace(text_of(data))}", WIKI[:2], _inert),
    "jira_block": Parser(lambda data: jira_block(text_of(data)), WIKI[2:], _stays_preformatted),
    "webhook": Parser(lambda data: parse(json_of(data, dict)), HOOKS, _events_can_be_stored, (BadPayload,)),
    "polled": Parser(
        lambda data: list(happenings(JiraIssue.model_validate(json_of(data, dict)))),
        [POLLED, ISSUE | {"fields": {"comment": {"comments": [COMMENT]}}}],
        _events_can_be_stored,
        (ValidationError,),
    ),
}
