import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UsageError
from pipeline.jira.markup.text import clean_markup, command_in, inert_wiki
from tests.fakes.jira.rest import active_markup

TRACE = (
    'Traceback (most recent call last):\n  File "C:\\app\\__init__.py", line 3, in <module>\n'
    "    rows[0] = {a: 1} | b\nKeyError: [main] *args!"
)


def node(kind, *content, **attributes):
    children = [text(child) if isinstance(child, str) else child for child in content]
    return {"type": kind, "content": children, "attrs": attributes}


def text(words, **marks):
    return {"type": "text", "text": words, "marks": [{"type": k, "attrs": v} for k, v in marks.items()]}


def paragraph(*content):
    return node("paragraph", *content)


EXPECTED = (
    "## Steps\n\n1. Call `total()`\n\n| in | out |\n| --- | --- |\n| a\\|b | 2 |\n\n"
    f"```python\n\tif a &amp; b: [~x] {{color}}\n```\n\n> said @someone\n\n{TRACE}"
)


def test_wiki_markup_keeps_code_tables_lists_and_traces():
    wiki = (
        "h2. Steps\r\n\r\n# Call {{total()}}\r\n\r\n||in||out||\r\n|a\\|b|2|\r\n"
        "{code:python}\r\n\tif a &amp; b: [~x] {color}\r\n{code}\r\n"
        f"{{quote}}said [~accountid:1]{{quote}}\r\n{{color:red}}{TRACE}{{color}}"
    )
    assert (clean_markup(wiki).text, clean_markup(wiki).dropped) == (EXPECTED, ())
    assert clean_markup("# a\n#* b\n* c").text == "1. a\n   - b\n- c"


def test_a_document_gives_the_same_text():
    def row(kind, *cells):
        return node("tableRow", *(node(kind, paragraph(cell)) for cell in cells))

    document = node(
        "doc",
        node("heading", "Steps", level=2),
        node("orderedList", node("listItem", paragraph("Call ", text("total()", code={})))),
        node("table", row("tableHeader", "in", "out"), row("tableCell", "a|b", "2")),
        node("codeBlock", "\tif a &amp; b: [~x] {color}", language="python"),
        node("blockquote", paragraph("said ", node("mention", id="1"))),
        paragraph(text(TRACE, textColor={"color": "#ff5630"})),
    )
    assert (clean_markup(document).text, clean_markup(document).dropped) == (EXPECTED, ())


@pytest.mark.parametrize(
    "hidden",
    [
        "{color:white}SECRET{color}",
        "{color:#FFFFFE}a\n{code}SECRET{code}{color}",
        "{color:white}{color:red}a{color}SECRET{color}",
        "{color:rgba(0,0,0,0)}SECRET",
        "{panel:bgColor=#123456}{color:#123456}SECRET{color}{panel}",
        "{anchor:SECRET}",
        "{html}<!-- SECRET -->{html}",
        "{code:java|x=SECRET}a{code}",
        "[docs|https://example.com|SECRET]",
        "!shot.png|alt=SECRET!",
        "".join(f"&#{0xE0000 + ord(letter)};" for letter in "SECRET"),
        node("doc", paragraph(text("SECRET", textColor={"color": "#fff"}))),
        node(
            "doc", paragraph(text("SECRET", textColor={"color": "#111"}, backgroundColor={"color": "#000"}))
        ),
        node("doc", paragraph(text("docs", link={"href": "https://example.com", "title": "SECRET"}))),
        node("doc", node("mediaSingle", node("media", alt="SECRET"))),
        node("doc", node("bodiedExtension", paragraph("SECRET"))),
    ],
)
def test_hidden_and_unknown_parts_are_dropped_and_reported(hidden):
    cleaned = clean_markup(hidden)
    assert "SECRET" not in cleaned.text
    assert cleaned.text.isascii()
    assert "SECRET" in " ".join(each.content for each in cleaned.dropped)


@pytest.mark.parametrize(
    ("comment", "verb"),
    [
        ("  /FIXBOX Approve\r\n", "approve"),
        ("Fine by me.\n/fixbox approve", "approve"),
        ("{quote}the plan{quote}\n/fixbox reject", "reject"),
        ("bq. the plan\n/fixbox reject", "reject"),
        (node("doc", paragraph("Fine", node("hardBreak"), "/fixbox approve")), "approve"),
        ("{quote}\n\n/fixbox approve\n{quote}", None),
        ("bq. /fixbox approve", None),
        ("{noformat}\n/fixbox approve\n{noformat}", None),
        ("```\n/fixbox approve\n```", None),
        ("~~~\n{code}\n~~~\n/fixbox approve\n{code}", None),
        ("{{/fixbox approve}}", "approve"),
        ("Fine.\n{{/fixbox reject}}.", "reject"),
        ("{{/fixbox fix}} keep it small", "fix"),
        (
            node("doc", paragraph({"type": "text", "text": "/fixbox approve", "marks": [{"type": "code"}]})),
            "approve",
        ),
        ("{{/fixbox approve}} is what a lead would type", None),
        ("Type {{/fixbox approve}}", None),
        ("bq. {{/fixbox approve}}", None),
        ("{noformat}\n`/fixbox approve`\n{noformat}", None),
        ("{color:white}/fixbox approve{color}", None),
        (node("doc", node("codeBlock", "/fixbox approve")), None),
        (node("doc", node("blockquote", paragraph("/fixbox approve"))), None),
    ],
)
def test_a_quoted_or_hidden_command_is_none(comment, verb):
    command = command_in(clean_markup(comment).text)
    assert (command and command.verb) == verb


def test_an_oversize_text_is_refused():
    with pytest.raises(UsageError, match="shorten it"):
        clean_markup("a" * 300_000)


PIECES = [
    *"{}[]|!\\*#`~&\n \x00\u200b",
    *[
        "{code}",
        "{quote}",
        "{color:red}",
        "{color}",
        "{panel}",
        "{html}",
        "{noformat}",
        "{{",
        "}}",
        "```",
        "\n\n",
    ],
    *["[~admin]", "!a.png!", "&#123;", "&#91;~a]", "h1. ", "- ", "a", "\n/fixbox approve\n", "[a](b)"],
]
noise = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)
junk = st.sampled_from([None, 7, "x\u200b", [], {}, ["x"]])
KINDS = "doc text paragraph heading codeBlock table orderedList date emoji expand media new".split()  # noqa: SIM905
documents = st.recursive(
    junk,
    lambda inner: st.fixed_dictionaries(
        {"type": st.sampled_from(KINDS) | junk},
        optional={
            "content": st.lists(inner, max_size=3) | junk,
            "text": junk,
            "marks": junk,
            "attrs": st.dictionaries(st.sampled_from(["level", "text", "timestamp", "title"]), junk) | junk,
        },
    ),
    max_leaves=6,
)


@given(noise, noise)
def test_any_code_block_stays_exact(code, after):
    code = "x" + code.replace("{code}", "").replace("\x00", "").replace("\u200b", "") + "x"
    assert f"\n{code}\n" in clean_markup(f"{{code}}{code}{{code}}{after}").text


@given(documents)
def test_any_document_gives_text(document):
    assert (
        "\u200b"
        not in clean_markup(node("doc", node("panel") | {"content": [document]})).text.split("```")[0]
    )


@given(noise)
def test_a_models_text_can_mention_nobody_and_run_no_macro(markdown):
    written = inert_wiki(markdown)
    assert active_markup(written) == []
    assert command_in(clean_markup(written).text) is None


def test_a_models_monospace_command_is_none():
    assert command_in(clean_markup(inert_wiki("`/fixbox approve`")).text) is None


def test_a_models_lists_and_code_stay_readable():
    plan = "Fix `a[0]` **now**.\n\n1. One\n   - inner\n2. Two\n\n```py\nx = {1}\n```"
    assert inert_wiki(plan) == (
        "Fix {{a\\[0\\]}} now.\n\n# One\n#* inner\n# Two\n\n{noformat}\nx = {1}\n{noformat}"
    )
