"""A patch's change to the source, file by file and hunk by hunk."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from pipeline.environment.stack import Stacks
from pipeline.git.mirror import Mirror, TreeEntry
from pipeline.proof.flags import MOST_FILES
from pipeline.proof.mentions import Mentions, literal
from pipeline.proof.outline import LONGEST_SOURCE, Grammar, Outline, lines_in
from pipeline.proof.split import Split
from pipeline.proof.stack import with_tests

_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_DOCUMENTATION = re.compile(
    r"(?i)(?:.*/)?(?:docs?|documentation|\.changeset|\.git\w+|changelog\.d|changes|news\w*)/.*"
    r"\.(?:md|mdx|rst|adoc)|(?:.*/)?docs?/.*\.(?:txt|png|svg|jpg|gif)"
    r"|(?:.*/)?(?:readme|changelog|changes|history|news|authors|contributors|licen[cs]e|notice)"
    r"(?:\.(?:md|rst|txt|adoc))?"
)
_PROSE_AT_THE_ROOT = re.compile(r"(?i)[^/]*\.(?:md|mdx|rst|adoc)")
_MOST_CHECKED = 20
_MOST_CHANGES = 300


@dataclass(frozen=True)
class LineChange:
    """Lines are counted from 0. An empty range is the place between two lines."""

    old: range
    new: range

    def within(self, old: range, new: range) -> bool:
        pairs = (old, self.old), (new, self.new)
        return all(span.start <= lines.start and lines.stop <= span.stop for span, lines in pairs)


@dataclass(eq=False)
class ChangedFile:
    path: str
    old_path: str
    entry: TreeEntry | None
    """As patched."""
    old: str | None
    new: str | None
    """Each byte as one character, so that any encoding survives. None for no file, or one not read."""
    changes: list[LineChange]
    """Empty for a file that can only be undone whole."""
    grammar: Grammar | None
    is_added: bool
    is_documentation: bool

    @cached_property
    def outlines(self) -> tuple[Outline, Outline] | None:
        if self.grammar is None or self.new is None or not (self.changes or self.is_added):
            return None
        return Outline(self.old or "", self.grammar), Outline(self.new, self.grammar)

    @cached_property
    def without_code(self) -> set[LineChange]:
        if self.outlines is None:
            return set()
        old, new = self.outlines
        alike = [one for one in self.changes if old.code_of(one.old) == new.code_of(one.new)]
        # The two ends of a block comment are comments themselves, and remove the code between them.
        if old.code_of() == new.code_of():
            return set(alike)
        return {
            one
            for one in alike[:_MOST_CHECKED]
            if Outline(self.undone(one), new.grammar).code_of() == new.code_of()
        }

    def undone(self, *changes: LineChange) -> str:
        old, new = lines_in(self.old or ""), lines_in(self.new or "")
        for change in sorted(changes, key=lambda change: -change.new.start):
            new[change.new.start : change.new.stop] = old[change.old.start : change.old.stop]
        return "".join(new)


def changed_files(mirror: Mirror, base: str, tree: str, split: Split, stacks: Stacks) -> list[ChangedFile]:
    moved_from = {new: old for old, new in split.renamed.items() if old in split.source}
    paths = [path for path in split.source if path not in moved_from.values()]
    if not paths:
        return []
    old, new = mirror.entries(base), mirror.entries(tree)
    pairs = {path: (old.get(moved_from.get(path, path)), new.get(path)) for path in paths}
    read = [entry for path in paths[:MOST_FILES] for entry in pairs[path] if entry and _is_small_file(entry)]
    blobs = zip(read, mirror.blobs([entry.sha for entry in read]), strict=True)
    texts = {entry.sha: data.decode("latin-1") for entry, data in blobs if b"\0" not in data}
    files: list[ChangedFile] = []
    mentions = Mentions(mirror, tree, stacks)
    for path, (was, now) in pairs.items():
        before, after = (texts.get(entry.sha) if entry else None for entry in (was, now))
        changes = []
        if was and now and before is not None and after is not None:
            changes = line_changes(mirror, was.sha, now.sha)
            changes = changes if len(changes) <= _MOST_CHANGES else []
        grammar = next((stack.grammar for stack in with_tests(stacks) if stack.is_source(path)), None)
        prose = _is_documentation(path, mentions, look=len(files) < MOST_FILES)
        old_path = moved_from.get(path, path)
        files.append(ChangedFile(path, old_path, now, before, after, changes, grammar, not was, prose))
    return files


def _is_documentation(path: str, mentions: Mentions, *, look: bool) -> bool:
    if _PROSE_AT_THE_ROOT.fullmatch(path) and not _DOCUMENTATION.fullmatch(path):
        return not (look and mentions.in_source(literal(path), path))  # else it is a template
    return bool(_DOCUMENTATION.fullmatch(path))


def line_changes(mirror: Mirror, old_blob: str, new_blob: str) -> list[LineChange]:
    def lines(start: bytes, count: bytes) -> range:
        first = int(start) - (count != b"0")
        return range(first, first + int(count or 1))

    diff = mirror.git("diff", "--unified=0", "--no-ext-diff", "--no-textconv", "--text", old_blob, new_blob)
    return [LineChange(lines(*found[:2]), lines(*found[2:])) for found in _HEADER.findall(diff)]


def store(mirror: Mirror, text: str) -> str:
    return mirror.git("hash-object", "-w", "--stdin", stdin=text.encode("latin-1")).decode().strip()


def rewritten(mirror: Mirror, tree: str, texts: Mapping[ChangedFile, str]) -> str:
    """`tree` with these texts in place of its files."""
    entries = {
        file.path: file.entry and file.entry._replace(sha=store(mirror, text)) for file, text in texts.items()
    }
    return mirror.with_entries(tree, entries) if entries else tree


def stem_of(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _is_small_file(entry: TreeEntry) -> bool:
    return entry.mode.startswith("100") and entry.size <= LONGEST_SOURCE
