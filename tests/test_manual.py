"""The manual, held against the product and against itself."""

import re
import tomllib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pipeline.config.settings import RepositorySettings, Settings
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


def test_the_index_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert not set(ROOT.glob("docs/*.md")) - listed


def test_every_setting_is_described():
    assert not re.findall(r"(?m)^\| `(\S+)` \| .* \| +(?:Values: .*)?\|$", PAGES["settings.md"]())


def test_what_a_user_must_read_stays_short():
    pages = [ROOT / "README.md", ROOT / "docs/action.md", *ROOT.glob("docs/quickstart-*.md")]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in pages) < 5000


def test_every_example_of_settings_is_accepted():
    examples = [token.content for tokens in MANUAL.values() for token in tokens if token.info == "toml"]
    assert examples
    for example in examples:
        settings = Settings.model_validate({**tomllib.loads(example), "home": "/"})
        for table in settings.repositories.values():
            RepositorySettings.model_validate(table)


def test_troubleshooting_quotes_the_products_own_words():
    packages = ("cli", "dashboard", "pipeline", "webhooks", "workers")
    files = [file for package in packages for file in (ROOT / package).rglob("*.py")]
    files += [file for suffix in ("md", "html") for file in (ROOT / "templates").rglob(f"*.{suffix}")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    said = re.sub(r'"\n +f?"', "", source)  # a long message is several literals
    page = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")
    quoted = re.findall(r'"(.+?)"', "".join(re.findall(r"(?m)^\| (.+?) \|", page)))
    assert quoted
    assert not [part for message in quoted for part in message.split("…") if part.strip() not in said]
