"""The manual, held against the product and against itself."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from scripts.write_reference import PAGES

ROOT = Path(__file__).parent.parent
MANUAL = {
    file: MarkdownIt("commonmark").enable("table").parse(file.read_text(encoding="utf-8"))
    for pattern in ("*.md", "docs/*.md", "deploy/*.md")
    for file in sorted(ROOT.glob(pattern))
}


def inline(file):
    return [child for token in MANUAL[file] for child in token.children or ()]


def anchors(file):
    tokens = MANUAL[file]
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(file):
    addresses = (token.attrs.get("href") or token.attrs.get("src") for token in inline(file))
    for address in addresses:
        if address and "://" not in address:
            path, _, anchor = address.partition("#")
            yield (file.parent / path).resolve() if path else file, anchor


@pytest.mark.parametrize("name", PAGES)
def test_the_generated_reference_is_fresh(name):
    fresh = (ROOT / "docs" / name).read_text(encoding="utf-8") == PAGES[name]()
    assert fresh, f"docs/{name} is stale; run `make docs` and commit it"


def test_every_relative_link_and_anchor_resolves():
    broken = [
        f"{file.name}: {target.name}#{anchor}"
        for file in MANUAL
        for target, anchor in links(file)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken
