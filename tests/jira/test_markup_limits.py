"""Jira's formats at their extremes: nothing grows out of proportion, and nothing goes in silence."""

import pytest

from pipeline.jira.markup.escaping import inert_jira
from pipeline.jira.markup.text import as_source, clean_markup, command_in, inert_wiki
from pipeline.untrusted.markdown import MOST_CHARACTERS
from tests.limits import capped


def node(kind, *content):
    return {"type": kind, "content": list(content)}


def line(words):
    return node("paragraph", {"type": "text", "text": words})


def nested(inner, times, *kinds):
    for kind in kinds * times:
        inner = node(kind, inner)
    return inner


WIDE, NARROW = node("tableRow", *[node("tableCell")] * 200), node("tableRow", node("tableCell", line("Z")))
MARKUP = {
    "short rows": ("||a" * 200 + "||\n" + "|Z|\n" * 300 + "\n") * 8,
    "deep lists": ("#" * 20 + " Z\n") * 1000,
    "a long colour": "{color:" + "a" * 100_000 + "}" + "\\{" * 10_000 + "{color}Z",
    "a document's short rows": node("doc", *[node("table", WIDE, *[NARROW] * 300)] * 8),
    "a document's quotes": nested(line("Z\n" * 10_000), 38, "blockquote"),
    "a document's lists": nested(line("Z\n" * 10_000), 19, "listItem", "orderedList"),
    "a document's tables": nested(line("Z|" * 10_000), 12, "tableCell", "tableRow", "table"),
}


@pytest.mark.parametrize("name", MARKUP)
def test_markup_stays_near_its_size_and_loses_no_word(name):
    source, cleaned = as_source(MARKUP[name]), capped(clean_markup, MARKUP[name])
    assert len(cleaned.text) <= 8 * len(source)
    assert cleaned.text.count("Z") == source.count("Z")


def test_what_passes_the_limit_once_written_out_is_named():
    cleaned = capped(clean_markup, line("a" * MOST_CHARACTERS + "SECRET"))
    assert len(cleaned.text) == MOST_CHARACTERS
    assert [(each.kind, each.content) for each in cleaned.dropped] == [("the end of a long text", "SECRET")]


@pytest.mark.parametrize(
    "document",
    [node("rule", line("SECRET")), node("codeBlock", line("SECRET")), nested(line("SECRET"), 41, "panel")],
    ids=["in a leaf", "in code", "too deep"],
)
def test_a_part_that_is_not_read_is_reported_with_its_words(document):
    cleaned = clean_markup(document)
    assert "SECRET" not in cleaned.text and "SECRET" in cleaned.dropped[0].content


def test_code_keeps_no_nul():
    cleaned = clean_markup("{code}a\0b{code}")
    assert (cleaned.text, cleaned.dropped[0].content) == ("```\nab\n```", "U+0000")


@pytest.mark.parametrize(
    "text",
    ["@fixbox approve", "*/fixbox approve*", "+/fixbox approve+", "/fixbox: approve", "<b>@fixbox approve"],
)
@pytest.mark.parametrize("write", [inert_jira, inert_wiki])
def test_no_spelling_of_a_command_goes_out(write, text):
    assert command_in(clean_markup(write(text)).text) is None


def test_a_command_keeps_what_only_a_forge_would_take_for_html():
    command = command_in(clean_markup("/fixbox fix the List<String> and the <!-- marker").text)
    assert command.argument == "the List<String> and the <!-- marker"
