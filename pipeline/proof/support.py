"""Finds the parts of a source change that belong to the tests: expected values, and helpers that assert."""

import posixpath
import re
from itertools import pairwise

from pipeline.proof.mentions import CallInTest, Mentions, ProvingTests, literal, word
from pipeline.proof.outline import Definition, Outline
from pipeline.proof.source_change import ChangedFile, LineChange, stem_of
from pipeline.proof.syntax import words

_DATA = re.compile(
    r".*\.(?:jsonl?|json5|ya?ml|toml|ini|cfg|txt|[ct]sv|xml|html?|md|out|expected|properties|dat)"
)
_TESTS_NAME = re.compile(r"(?<![a-z])(?:[Tt]est|[Aa]ssert|[Ee]xpect|[Ff]ixture|[Gg]olden)")
_DOES_NOTHING = re.compile(
    r"(?:pass\b|\.\.\.|return(?: (?:None|nil|null|undefined|[Tt]rue))?|true)?[ \t]*(?:[;}\r\n]|$)"
)
_RETURNS_A_VALUE = re.compile(r"\breturn[ \t]+[^\s;}]")
_EXPORTS = re.compile(r"\bexports?\b|__all__")
_MOST_CALLEES = 10


def is_only_for_tests(file: ChangedFile, mentions: Mentions) -> bool:
    name, stem, folder = posixpath.basename(file.path), stem_of(file.path), posixpath.dirname(file.path)

    def quoted(part: str) -> str:
        return f"""["'`/]{literal(part)}["'`/]"""

    if file.grammar:
        return bool(
            _TESTS_NAME.search(stem)
            and not mentions.in_source(word(stem), file.path)
            and mentions.in_tests(word(stem), file.path)
        )
    manifests = (pattern for stack in mentions.stacks for pattern in stack.dependency_files)
    if any(re.fullmatch(pattern, name) for pattern in manifests):
        return False
    if not (_DATA.fullmatch(name) or _TESTS_NAME.search(name) or _is_a_marker(file)):
        return False
    if mentions.in_source(literal(name), file.path):
        return False
    # Code may build the name from its parts, or be handed the name of a file in its folder.
    parts = [quoted(part) for part in (stem, posixpath.basename(folder)) if part]
    named = mentions.in_tests(literal(name), file.path)
    if named and (_TESTS_NAME.search(name) or not folder):
        return True
    if any(mentions.in_source(part, file.path) for part in parts):
        return False
    return named or any(mentions.in_tests(part, file.path) for part in parts)


def _is_a_marker(file: ChangedFile) -> bool:
    """New, and neither a script nor the likes of a Makefile."""
    bare_name = re.fullmatch(r"\.?[\w-]+(?<!file)", posixpath.basename(file.path))
    return bool(file.is_added and bare_name and not (file.new or "").startswith("#!"))


def helper_changes(file: ChangedFile, mentions: Mentions, tests: ProvingTests) -> dict[LineChange, str]:
    """The changes to definitions that only tests use and that decide whether they pass, with their names."""
    if file.outlines is None:
        return {}
    old, new = file.outlines
    found: dict[LineChange, str] = {}
    earlier = {one.name: one for one in old.definitions}
    for now in new.definitions:
        if not (was := earlier.get(now.name)):
            continue
        inside = [one for one in file.changes if one.within(was.lines, now.lines)]
        if not inside or set(inside) <= file.without_code or was.is_function != now.is_function:
            continue
        if now.is_function:
            calls, failed_here = tests.calls(now.name), posixpath.basename(file.path) in tests.failures
            decides = (
                _is_emptied(old, was, new, now)
                or (_only_asserts(old, was, failed_here) and not _is_given_only_literals(calls))
                or (tests.unedited and _judges_other_code(calls, file.path, mentions))
            )
        else:
            decides = _is_an_expected_value(new, now, tests)
        if decides and not mentions.in_source(word(now.name), file.path):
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


def _is_given_only_literals(calls: list[CallInTest]) -> bool:
    """Then it is what the tests try, as a validator is."""
    given = [one for call in calls for argument in call.arguments for one in words(argument)]
    return bool(given) and not any(one.isidentifier() for one in given)


def _judges_other_code(calls: list[CallInTest], path: str, mentions: Mentions) -> bool:
    """Whether it is only ever handed another file's result beside the wanted one, and has the last word."""
    if not calls or any(call.is_compared or len(call.arguments) < 2 for call in calls):
        return False
    callees = [
        {name for one in call.arguments for name, following in pairwise(words(one)) if following == "("}
        for call in calls
    ]
    names = sorted(name for name in set().union(*callees) if name.isidentifier())[:_MOST_CALLEES]
    tested = {name for name in names if mentions.defined_in_source(name, path)}
    return all(some & tested for some in callees)


def _is_an_expected_value(outline: Outline, value: Definition, tests: ProvingTests) -> bool:
    text = "".join(outline.code[value.lines.start : value.lines.stop])
    is_a_field = text[0].isspace() and not value.name.isupper()
    if "=" not in text or is_a_field or not tests.read_value(value.name) or tests.exercise(value.name):
        return False
    if re.search(r"=>|\b(?:function|lambda)\b", text) or (outline.is_computed(value) and not tests.unedited):
        return False
    others = outline.code[: value.lines.start] + outline.code[value.lines.stop :]
    return not any(re.search(word(value.name), line) and not _is_export(line) for line in others)


def _is_export(line: str) -> bool:
    return bool(_EXPORTS.search(line)) and "(" not in line and "=>" not in line
