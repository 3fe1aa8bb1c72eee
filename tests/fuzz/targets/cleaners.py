"""Text coming in and going out: Markdown, plain text, commands, logs and secrets."""

import html
import re

from dashboard.prose import markdown
from pipeline.errors import UsageError
from pipeline.telemetry.redaction import find_credentials, redact
from pipeline.untrusted.commands import parse_command
from pipeline.untrusted.excerpts import useful_part
from pipeline.untrusted.incoming import clean_markdown, clean_plain
from pipeline.untrusted.outgoing import (
    clip,
    code_block,
    code_span,
    inert_line,
    inert_markdown,
    inert_terminal,
)
from tests.fuzz.parser import CANARY, Parser, text_of
from tests.untrusted.inertness import FORGE, assert_inert

TOKEN = "ghp_" + "a1" * 18
WORDS = [
    *"`<>[]()!&#*_-|\\@:~=/{}$^\"'. \n\t\r\0",
    *[
        "```",
        "~~~",
        "\n\n",
        "\n- ",
        "\n1. ",
        "\n> ",
        "> ",
        "- ",
        "    ",
        "\n|-|\n",
        "-|",
        "a|",
        "\n# ",
        "\n===\n",
    ],
    *[
        "<!--",
        "-->",
        "--!>",
        "<?",
        "?>",
        "<![CDATA[",
        "]]>",
        "<!A",
        "<div>",
        "</div>",
        "<a ",
        '<b c="',
        "<br>",
    ],
    *[
        "<svg>",
        "</svg>",
        "<pre>",
        "</pre>",
        "<blockquote>",
        "</blockquote>",
        "<script>",
        "<code>",
        "<img src=x>",
    ],
    *["&#10;", "&#64;", "&commat;", "&lt;", "&amp;", "&#0;", "&#x200b;", "&#xe0041;", "&#96;", "&#124;"],
    *[
        "[a]: b",
        "\n[a]: ",
        "[a]",
        "](x)",
        "![",
        "[^n]",
        "[^n]: ",
        "$\\phantom{",
        "<https://a.example>",
        "www.",
    ],
    *["@octocat", "Fixes #12", "closes ", "GH-12", "#12", "https://a.example/o/r/issues/12", "/lgtm"],
    *[
        "/fixbox approve",
        "/fixbox ",
        "@fixbox ",
        "\x1b[2J",
        "\x1b]0;",
        "\x07",
        "\x9b",
        "\x85",
        "\x0c",
        "\xa0",
    ],
    *["\u200b", "\u200d", "\u202e", "\u2028", "\ufeff", "\U000e0041", "\ud800", "\u05d0", "\U0001f3f4"],
    *[CANARY, TOKEN, "://", "u:p@", "eyJ", "Authorization: ", "-----BEGIN PRIVATE KEY-----", "error: ", "a"],
]
DOCUMENTS = [
    '# Totals\n\nIt is **wrong** in `sum()`, see [docs](https://a.example "SECRET").\n\n```py\nx = 1\n```\n',
    "a <!-- SECRET --> b\n\n<!--\n\nSECRET\n\n-->\nc <?php SECRET ?> <![CDATA[ d ]]>",
    '<details><summary>Log</summary>\n\n<img alt="SECRET" src="a.png">\n\n</details>\n<svg><g>b</g></svg>',
    "| a | b |\n|:-|-:|\n| `1\\|` | 2 |\n| 3 |\n",
    "a|b\n-|-\n1|2|SECRET\n",
    "> - one\n>   1. two\nlazy\n>\n>     code\n\n* * *\nHead\n===\n",
    "[one][a] ![SECRET][a] [a]\n\n[a]: https://a.example/b 'title'\n[b]: SECRET\n",
    "Note[^n] $\\phantom{SECRET}$ &lt;b&gt; &#96;\n\n[^n]: used\n\n[^m]: SECRET\n\n    more",
    "<blockquote>\n\n/fixbox approve\n\n</blockquote>\n<pre>\na\n</pre>\n\n~~~js SECRET\nb\n~~~",
    "Thanks @octocat, fixes #12 and https://a.example/o/r/issues/3.\n/fixbox fix it\n\n@fixbox aprove",
    "\x1b[31merror:\x1b[0m a\u200bb \u202ec \U000e0053\r\n  at f (a.js:1)\n\u05d0\u200f \u2764\ufe0f",
]
SECRETS = [
    f"token={TOKEN} https://u:p@a.example/ Authorization: Bearer abcdefgh1234 eyJabcdefgh.eyJabcdefgh.a",
    "-----BEGIN PRIVATE KEY-----\n" + "A" * 44 + "\n-----END PRIVATE KEY-----",
]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")
SPELLING = re.compile(r"(?<![\U0001f3f4\U000e0020-\U000e007e])[\U000e0020-\U000e007e]")
# A forge shows these tags as typed. Every other tag, and every comment, is not shown.
_FILTERED = re.compile(
    r"(?i)<(?=/?(?:title|textarea|style|xmp|iframe|noembed|noframes|script|plaintext)[\s/>])"
)
_NOT_SHOWN = re.compile(
    r"""(?s)<!--(?:-?>|.*?(?:--!?>|\Z))|<(?:[!?]|/(?![A-Za-z]))[^>]*>?"""
    r"""|</?[A-Za-z][^\s/>]*(?:=\s*"[^"]*"?|=\s*'[^']*'?|[^>])*+>?"""
)


def _seen_in_a_browser(text):
    """By the library's own renderer, which shares none of the cleaner's rewriting."""
    page = _FILTERED.sub("&lt;", FORGE.render(text))
    languages = re.findall(r'<code class="language-([^"]*)', page)  # seen as the colouring
    return " ".join([html.unescape(_NOT_SHOWN.sub("", page)), *languages])


def _only_what_was_seen(data, cleaned):
    text = text_of(data).removeprefix("\ufeff")
    cleaned.text.encode()
    assert "\0" not in cleaned.text
    assert not SPELLING.search(cleaned.text), "invisible words survive"
    if CANARY in cleaned.text and CANARY in text:
        assert CANARY in _seen_in_a_browser(text), "hidden text survives"
    elif CANARY in text:
        assert cleaned.dropped, "text is dropped in silence"


def _plain(data, cleaned):
    assert not _CONTROL.search(cleaned.text)
    assert not SPELLING.search(cleaned.text), "invisible words survive"


def _a_command_was_seen(data, command):
    if command:
        seen = re.sub(r"[^a-z/@]", "", _seen_in_a_browser(text_of(data).strip()).lower())
        assert "/fixbox" in seen or "@fixbox" in seen, "a hidden command acts"


def _whole_and_clipped(data):
    written = inert_markdown(text_of(data))
    return written, clip(written, len(data) // 2)


def _both_inert(data, results):
    assert len(results[1].encode()) <= len(data) // 2
    for written in results:
        assert_inert(written)


def _one_inert_line(data, line):
    assert len(line.splitlines()) <= 1
    assert parse_command(line) is None
    assert_inert(f"Title: {line}")


def _as_code(data):
    text = text_of(data)
    return code_block(text, text[:8]), code_span(text), code_span(text, cell=True)


def _stays_code(data, results):
    block, span, cell = results
    assert [token.type for token in FORGE.parse(block)] == ["fence"]
    assert_inert(f"{block}\n\nSee {span}.\n\n| a | b |\n|-|-|\n| {cell} | c |")


def _no_control(data, text):
    assert not _CONTROL.search(text)


def _no_credential(data, text):
    assert not find_credentials(text)


def _fits(data, text):
    assert len(text) <= 500 + 200


def _only_our_elements(data, page):
    elements = "p|br|hr|ul|ol|li|h3|h4|pre|code|em|strong|blockquote|table|thead|tbody|tr|th|td"
    assert "<" not in re.sub(rf'</?(?:{elements})(?: start="\d+")?>', "", str(page))
    if CANARY in text_of(data):
        assert CANARY in page, "a reviewer is not shown all of it"


def _text(function, *arguments):
    return lambda data: function(text_of(data), *arguments)


PARSERS = {
    "clean_markdown": Parser(_text(clean_markdown), DOCUMENTS, _only_what_was_seen, (UsageError,)),
    "clean_plain": Parser(_text(clean_plain), DOCUMENTS[-1:], _plain),
    "parse_command": Parser(_text(parse_command, "fixbox"), DOCUMENTS[-3:-1], _a_command_was_seen),
    "inert_markdown": Parser(_whole_and_clipped, DOCUMENTS, _both_inert),
    "inert_line": Parser(_text(inert_line), DOCUMENTS[-2:], _one_inert_line),
    "code": Parser(_as_code, DOCUMENTS[-3:], _stays_code, growth=30),
    "inert_terminal": Parser(_text(inert_terminal), DOCUMENTS[-1:], _no_control),
    "useful_part": Parser(_text(useful_part, 500), [DOCUMENTS[-1] * 12], _fits),
    "redact": Parser(_text(redact), SECRETS, _no_credential),
    "page": Parser(_text(markdown), DOCUMENTS[:6], _only_our_elements, growth=40),
}
