"""Who names a thing: the source of a tree, and the proving tests."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pipeline.environment.stack import Stacks
from pipeline.git.mirror import Mirror, TreeEntry
from pipeline.proof.layout import is_test_path
from pipeline.proof.outline import LONGEST_SOURCE, Outline, words_in
from pipeline.proof.stack import Stack, with_tests
from pipeline.proof.syntax import Tokens, TooIntricate, parse, split

_MOST_READ = 10
_MOST_TEST_FILES = 50
_COMPARES = re.compile(r"(?i)equal|_eq$|^expect$|That$|^[=!]=|^[<>]|^(?:is|in|\.)$")


def literal(text: str) -> str:
    """A pattern that git and Python read alike."""
    return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", text).replace("\n", ".")


def word(name: str) -> str:
    return f"(^|[^A-Za-z0-9_]){literal(name)}([^A-Za-z0-9_]|$)"


@dataclass
class Mentions:
    """Searches one tree. `besides` is the file whose own mentions do not count."""

    mirror: Mirror
    tree: str
    stacks: Stacks

    def in_tests(self, pattern: str, besides: str) -> bool:
        return any(is_test_path(path, self.stacks) for path in self._holding(pattern, besides))

    def in_source(self, pattern: str, besides: str) -> bool:
        """Outside comments. A file that is not read is taken to have it there."""
        return any(
            outline is None or any(re.search(pattern, line) for line in outline.code)
            for outline in self._sources(pattern, besides)
        )

    def defined_in_source(self, name: str, besides: str) -> bool:
        outlines = filter(None, self._sources(word(name), besides))
        return any(one.name == name for outline in outlines for one in outline.definitions)

    def read(self, path: str) -> tuple[str, Stack | None]:
        """Each byte as one character. Empty for a file that is missing or too large."""
        entry = self._entries.get(path)
        small = entry and entry.mode.startswith("100") and entry.size <= LONGEST_SOURCE
        data = b"".join(self.mirror.blobs([entry.sha])) if entry and small else b""
        return data.decode("latin-1"), next((s for s in with_tests(self.stacks) if s.is_source(path)), None)

    @cached_property
    def _entries(self) -> dict[str, TreeEntry]:
        return self.mirror.entries(self.tree)

    def _holding(self, pattern: str, besides: str) -> list[str]:
        options = ["grep", "-I", "-l", "-z", "-E", "-e", pattern, self.tree]
        found = os.fsdecode(self.mirror.run(options, ok=(0, 1)).stdout).split("\0")
        return sorted({path.partition(":")[2] for path in found} - {besides, ""})

    def _sources(self, pattern: str, besides: str) -> Iterator[Outline | None]:
        paths = [path for path in self._holding(pattern, besides) if not is_test_path(path, self.stacks)]
        paths = [path for path in paths if any(stack.is_source(path) for stack in self.stacks)]
        for number, path in enumerate(paths):
            text, stack = self.read(path) if number < _MOST_READ and pattern.isascii() else ("", None)
            yield Outline(text, stack.grammar) if text and stack and stack.grammar else None


@dataclass(frozen=True)
class CallInTest:
    arguments: Sequence[Tokens]
    is_compared: bool


class ProvingTests:
    """The text of the files that hold the proving tests, and of the other tests that the patch changes."""

    def __init__(self, mentions: Mentions, paths: Sequence[str], failures: str, *, unedited: bool) -> None:
        self._files = [mentions.read(path) for path in paths[:_MOST_TEST_FILES]]
        self.text = "\n".join(text for text, _ in self._files)
        self.words = words_in(self.text)
        self.failures = failures
        """What they said without the fix."""
        self.unedited = unedited
        """Whether the patch turns red tests green, and edits none."""

    def exercise(self, name: str) -> bool:
        """Whether they call it, or a method of it."""
        return bool(re.search(rf"\b{re.escape(name)}(?:\.\w+)*\(", self.text))

    def read_value(self, name: str) -> bool:
        """Setting it, as a test overrides a setting, is no reading."""
        return bool(re.search(rf"\b{re.escape(name)}\b(?! *=[^=])", self.text))

    def calls(self, name: str) -> list[CallInTest]:
        return [call for tokens in self._tokens for call in _calls(tokens, name, compared=False)]

    @cached_property
    def _tokens(self) -> list[Tokens]:
        try:
            return [parse(text, stack.dialect) for text, stack in self._files if stack and stack.dialect]
        except TooIntricate:
            return []


def _calls(tokens: Tokens, name: str, *, compared: bool) -> Iterator[CallInTest]:
    for index, token in enumerate(tokens):
        callee = tokens[index - 1].text if index and token.text == "(" else ""
        if callee == name:
            following = "".join(one.text for one in tokens[index + 1 : index + 2] if not one.starts_line)
            yield CallInTest(split(token.inner), compared or bool(_COMPARES.search(following)))
        yield from _calls(token.inner, name, compared=bool(_COMPARES.search(callee)))
