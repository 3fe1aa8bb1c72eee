"""Finds edits to tests that live inside source files, which no test run can separate from the fix."""

import re
from collections import Counter
from collections.abc import Iterator

from pipeline.environment.stack import Stacks
from pipeline.git.mirror import Mirror
from pipeline.proof.split import Split
from pipeline.proof.stack import with_tests
from pipeline.runs.evidence import CaseKind, SuiteResult

_TOKEN = re.compile(r"""//[^\n]*|\\"|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|[(){}]""", re.DOTALL)


def edited_inline_tests(
    mirror: Mirror, base: str, tree: str, split: Split, before: SuiteResult, stacks: Stacks
) -> list[str]:
    """The source files in which a test that ran on the base no longer reads as it did."""
    files = {case.file for case in before.cases.values() if case.kind is CaseKind.INLINE}
    unplaced = [stack for stack in with_tests(stacks) if None in files and not stack.inline_tests_have_files]
    edited = []
    for path in split.source:
        if path in files or any(stack.is_source(path) for stack in unplaced):
            old, new = mirror.read(base, path), mirror.read(tree, split.renamed.get(path, path))
            if inline_tests(path, old or b"", stacks) - inline_tests(path, new or b"", stacks):
                edited.append(path)
    return edited


def inline_tests(path: str, data: bytes, stacks: Stacks) -> Counter[str]:
    """Each test's text without its white space, so that reformatting is no edit."""
    text = data.decode(errors="replace").replace("\r\n", "\n")
    owners = [stack for stack in with_tests(stacks) if stack.is_source(path)] or with_tests(stacks)
    return Counter("".join(test.split()) for stack in owners for test in stack.inline_tests(path, text))


def blocks(text: str, start: re.Pattern[str], opening: str, closing: str) -> Iterator[str]:
    """From each match of `start` to the bracket that closes it, in a language that reads like C."""
    position = 0
    while match := start.search(text, position):
        depth, position = 0, len(text)
        for token in _TOKEN.finditer(text, match.start()):
            depth += (token[0] == opening) - (token[0] == closing)
            if token[0] == closing and depth == 0:
                position = max(token.end(), match.end())
                break
        yield text[match.start() : position]
