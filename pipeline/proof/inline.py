"""Finds edits to tests that live inside source files, which no test run can separate from the fix."""

import re
from collections import Counter
from collections.abc import Iterator

from pipeline.git.mirror import Mirror
from pipeline.proof.split import Split
from pipeline.runs.evidence import CaseKind, SuiteResult

_DOCTEST = re.compile(r"^[ \t]*>>>.*(?:\n(?![ \t]*(?:>>>|\"\"\"|'''|```|$)).*)*", re.MULTILINE)
_PYTHON_TEST = re.compile(
    r"^(?:[ \t]*@.*\n){0,20}([ \t]*)(?:async )?def test\w*\(.*(?:\n(?:\1[ \t)].*|[ \t]*$))*", re.MULTILINE
)
_RUST_TEST = re.compile(r"(?:#\[[^\]\n]*\]\s*){0,20}#\[(?:\w+::)?(?:test|rstest|test_case)\b")
_RUST_DOC = re.compile(r"^[ \t]*//[/!](.*)", re.MULTILINE)
_VITEST = re.compile(r"\b(?:it|test)(?:\.\w+)*\s*\(")
_TOKEN = re.compile(r"""//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|[(){}]""", re.DOTALL)


def edited_inline_tests(mirror: Mirror, base: str, tree: str, split: Split, before: SuiteResult) -> list[str]:
    """The source files in which a test that ran on the base no longer reads as it did."""
    files = {case.file for case in before.cases.values() if case.kind is CaseKind.INLINE}
    edited = []
    for path in split.source:
        # Cargo does not say which file an inline test is in.
        if path in files or (None in files and path.endswith(".rs")):
            old, new = mirror.read(base, path), mirror.read(tree, split.renamed.get(path, path))
            if inline_tests(path, old or b"") - inline_tests(path, new or b""):
                edited.append(path)
    return edited


def inline_tests(path: str, data: bytes) -> Counter[str]:
    """Each test's text without its white space, so that reformatting is no edit."""
    text = data.decode(errors="replace").replace("\r\n", "\n")
    if path.endswith(".rs"):
        examples = "\n".join(_RUST_DOC.findall(text)).split("```")[1::2]
        found = [*examples, *_blocks(text, _RUST_TEST, "{", "}")]
    elif "import.meta.vitest" in text:
        found = list(_blocks(text[text.index("import.meta.vitest") :], _VITEST, "(", ")"))
    else:
        found = [match[0] for pattern in (_DOCTEST, _PYTHON_TEST) for match in pattern.finditer(text)]
    return Counter("".join(test.split()) for test in found)


def _blocks(text: str, start: re.Pattern[str], opening: str, closing: str) -> Iterator[str]:
    position = 0
    while match := start.search(text, position):
        depth, position = 0, len(text)
        for token in _TOKEN.finditer(text, match.start()):
            depth += (token[0] == opening) - (token[0] == closing)
            if token[0] == closing and depth == 0:
                position = max(token.end(), match.end())
                break
        yield text[match.start() : position]
