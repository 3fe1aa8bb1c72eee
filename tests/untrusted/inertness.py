"""What text that goes out must never hold, judged by a parser that is set up as a forge's is."""

import re

from markdown_it import MarkdownIt

from pipeline.untrusted.commands import parse_command

FORGE = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])


def assert_inert(markdown):
    markdown.encode()
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", markdown)
    assert not re.search(r"(?ima)\b(fixes|closes):?\s+(#\d|gh-\d|https://)|^/(lgtm|fixbox)(\s|$)", markdown)
    assert parse_command(markdown) is None
    for block in FORGE.parse(markdown):
        assert block.type != "html_block"
        for token in block.children or ():
            assert token.type not in ("html_inline", "image", "link_open")
            if token.type == "text":
                assert not re.search(r"(?<![A-Za-z0-9])(@\w|GH-\d)|#\d|/issues/\d", token.content)
