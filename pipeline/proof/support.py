"""Finds the parts of a source change that belong to the tests: expected values, and helpers that assert."""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.environment.stack import Stacks
from pipeline.git.command import run_git
from pipeline.git.mirror import Mirror
from pipeline.proof.layout import is_test_path
from pipeline.proof.outline import Definition, Outline
from pipeline.proof.source_change import ChangedFile, LineChange, stem_of

_DATA = re.compile(
    r".*\.(?:jsonl?|json5|ya?ml|toml|ini|cfg|txt|[ct]sv|xml|html?|md|out|expected|properties|dat)"
)
_TESTS_NAME = re.compile(r"(?<![a-z])(?:[Tt]est|[Aa]ssert|[Ee]xpect|[Ff]ixture|[Gg]olden)")
_DOES_NOTHING = re.compile(
    r"(?:pass\b|\.\.\.|return(?: (?:None|nil|null|undefined|[Tt]rue))?|true)?[ \t]*(?:[;}\r\n]|$)"
)
_RETURNS_A_VALUE = re.compile(r"\breturn[ \t]+[^\s;}]")
_EXPORTS = re.compile(r"\bexports?\b|__all__")


@dataclass(frozen=True)
class Mentions:
    """Searches one tree."""

    mirror: Mirror
    tree: str
    stacks: Stacks

    def of(self, pattern: str, besides: str) -> tuple[bool, bool]:
        """Whether other source has the pattern, and whether a test has."""
        options = ["grep", "-I", "-l", "-z", "-E", "-e", pattern, self.tree]
        found = os.fsdecode(run_git(self.mirror.path, options, ok=(0, 1)).stdout).split("\0")
        paths = {path.partition(":")[2] for path in found} - {besides, ""}
        tests = {path for path in paths if is_test_path(path, self.stacks)}
        source = any(stack.is_source(path) for path in paths - tests for stack in self.stacks)
        return source, bool(tests)


def is_only_for_tests(file: ChangedFile, mentions: Mentions) -> bool:
    name, stem, folder = posixpath.basename(file.path), stem_of(file.path), posixpath.dirname(file.path)
    if file.grammar:
        return bool(_TESTS_NAME.search(stem)) and mentions.of(_word(stem), file.path) == (False, True)
    manifests = (pattern for stack in mentions.stacks for pattern in stack.dependency_files)
    if not (_DATA.fullmatch(name) or _TESTS_NAME.search(name)) or any(
        re.fullmatch(one, name) for one in manifests
    ):
        return False
    # Code may build the name from its parts.
    parts = "|".join(_literal(part) for part in (stem, posixpath.basename(folder)) if part)
    for pattern in (_literal(name), f"""["'`/]({parts or _literal(name)})["'`/]"""):
        source, tests = mentions.of(pattern, file.path)
        if source or tests:
            return not source
    return False


def helper_changes(file: ChangedFile, mentions: Mentions, failures: str) -> dict[LineChange, str]:
    """The changes to definitions that only tests use and that decide whether they pass, with their names."""
    if file.outlines is None:
        return {}
    old, new = file.outlines
    found: dict[LineChange, str] = {}
    earlier = {one.name: one for one in old.definitions}
    for now in new.definitions:
        if not (was := earlier.get(now.name)):
            continue
        inside = [one for one in file.changes if _covers(was.lines, one.old) and _covers(now.lines, one.new)]
        if not inside or set(inside) <= file.without_code or was.is_function != now.is_function:
            continue
        if now.is_function:
            failed_here = posixpath.basename(file.path) in failures
            decides = _is_emptied(old, was, new, now) or _only_asserts(old, was, failed_here)
        else:
            decides = _is_unused_literal(new, now)
        if decides and not mentions.of(_word(now.name), file.path)[0]:
            found |= dict.fromkeys(inside, now.name)
    return found


def _is_emptied(old: Outline, was: Definition, new: Outline, now: Definition) -> bool:
    before, after = old.header_and_body(was), new.header_and_body(now)
    if before is None or after is None or not _DOES_NOTHING.match(after[1].lstrip()):
        return False
    return not re.fullmatch(r"\s*(?:return\s+)?\w*[\s;}]*", before[1])


def _only_asserts(outline: Outline, function: Definition, failed_here: bool) -> bool:
    text = "".join(outline.bare[function.lines.start : function.lines.stop])
    asserts = re.search(outline.grammar.asserts, text)
    # A test framework's own assertion is blamed on the test that called the helper.
    return bool(asserts and (failed_here or asserts.lastindex) and not _RETURNS_A_VALUE.search(text))


def _is_unused_literal(outline: Outline, value: Definition) -> bool:
    text = "".join(outline.code[value.lines.start : value.lines.stop])
    if "=" not in text or re.search(r"\w\(|=\s*/", text):  # a call or a pattern is behaviour
        return False
    others: Sequence[str] = outline.bare[: value.lines.start] + outline.bare[value.lines.stop :]
    word = re.compile(rf"\b{re.escape(value.name)}\b")
    return not any(word.search(line) and not _is_export(line) for line in others)


def _is_export(line: str) -> bool:
    return bool(_EXPORTS.search(line)) and "(" not in line


def _covers(span: range, lines: range) -> bool:
    return span.start <= lines.start and lines.stop <= span.stop


def _literal(text: str) -> str:
    return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", text).replace("\n", ".")


def _word(name: str) -> str:
    return f"(^|[^[:alnum:]_]){_literal(name)}([^[:alnum:]_]|$)"
