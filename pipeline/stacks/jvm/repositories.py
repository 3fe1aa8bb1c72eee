"""The repositories that a build adds to the usual one."""

import re
from collections.abc import Iterable

from pipeline.environment.gateway.locks import Entries, LockReader, NamedRegistry
from pipeline.proof.inline import blocks
from pipeline.stacks.jvm import pom

_LISTS = re.compile(r"\brepositories\s*\{")
_PUBLISHING = re.compile(r"\b(?:\w*[pP]ublishing|uploadArchives)\s*\{")
_ADDRESS = re.compile(r"""(?:\burl|\bsetUrl|\bmaven)[\s=(]*(?:uri\()?["'](https?://[^"'$\s]+)["']""")
# The usual repository and the plugin portal, which builds spell out under several names.
_USUAL = re.compile(r"https?://(repo1?\.[\w.]+/maven2|plugins\.[\w.]+/m2)/?")


def _added(urls: Iterable[str]) -> Entries:
    return (NamedRegistry("maven", url, beside_default=True) for url in urls if not _USUAL.fullmatch(url))


def _in_gradle(path: str, text: str) -> Entries:
    text = re.sub(r"(?m)^[^\S\n]*+//.*", "", text)
    kept, position = [], 0
    for block in blocks(text, _PUBLISHING, "{", "}"):
        start = text.index(block, position)
        kept.append(text[position:start])
        position = start + len(block)
    text = "".join(kept) + text[position:]
    return _added(url for block in blocks(text, _LISTS, "{", "}") for url in _ADDRESS.findall(block))


READERS: dict[str, LockReader] = {
    "pom.xml": lambda path, text: _added(pom.repositories(text)),
    "*.gradle": _in_gradle,
    "*.gradle.kts": _in_gradle,
}
