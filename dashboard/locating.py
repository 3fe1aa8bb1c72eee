"""Where a test is written, from its id alone. Runners name tests in many ways, and few give a line."""

import re
from collections.abc import Iterable
from posixpath import basename
from typing import TypeVar

Where = TypeVar("Where")

_NAMED_BY_PACKAGE = (".go", ".rs")
"""Their tests' ids hold no file's name."""
_FILE = re.compile(r"[\w./-]+\.(?:py|[cm]?[jt]sx?)\b(?=::| |$)")
_DEFINES = re.compile(r"\b(def|func|fn|fun|void|function|it|test|describe)\b")


def names_of(test: str) -> list[str]:
    """What may stand in its source, likeliest first."""
    last = re.split(r"::| > |: ", re.sub(r"\[.*\]$", "", test[:500]))[-1].strip()
    if " " in last and not re.fullmatch(r"[\w.#$]+\(.*", last):
        return [last]
    steps = last.partition("(")[0].split("/")  # a subtest's name follows its function's
    names = (re.split(r"[.#$]", step)[-1] for step in reversed(steps))
    return [name for name in names if len(name) > 2]


def may_define_a_test(line: str) -> bool:
    return _DEFINES.search(line) is not None


def locate(test: str, lines: Iterable[tuple[str, str, Where]]) -> Where | None:
    """`lines` are paths with a line of each."""
    names, words = names_of(test), set(re.findall(r"\w+", test))
    file = _FILE.search(test[:500])
    pattern = re.compile("|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in names) or "(?!)")
    best: tuple[tuple[int, ...], Where] | None = None
    for path, text, where in lines:
        if not any(name in text for name in names) or not (found := pattern.search(text)):
            continue
        named = basename(path).partition(".")[0] in words
        if file and not f"/{path}".endswith("/" + file[0].removeprefix("./")):
            continue
        if (named or " " in found[0] or path.endswith(_NAMED_BY_PACKAGE)) and may_define_a_test(text):
            fit = (named, len(words.intersection(path.split("/"))), -names.index(found[0]))
            best = (fit, where) if best is None or fit > best[0] else best
    return best[1] if best else None
