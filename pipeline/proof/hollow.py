"""Makes a hollow copy of a patch: all of its text and names, and none of its behaviour.

Old code is put back, with the new lines beside it as comments. What the patch defines and a test names
stays, but its functions return at once. So do edits that only serve the tests. A test that still passes
was not holding the change.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from pipeline.git.mirror import Mirror
from pipeline.proof.mentions import ProvingTests
from pipeline.proof.outline import Definition, Outline, words_in
from pipeline.proof.source_change import ChangedFile, LineChange, line_changes, stem_of, store

_EXPORTING = {"module", "exports", "export", "default", "__all__", "as", "type", "pub", "use", "mod"}
_DEEPEST_NEED = 10


@dataclass
class Kept:
    """What the hollow copy keeps of the patch, besides its comments."""

    files: list[str] = field(default_factory=list)
    """Only tests use them."""
    helpers: dict[str, Mapping[LineChange, str]] = field(default_factory=dict)
    definitions: dict[str, list[Definition]] = field(default_factory=dict)
    """By file. Every new file that is kept has an entry."""
    imports: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    """Those that `definitions` use."""


def keep_named_definitions(files: Sequence[ChangedFile], tests: ProvingTests, kept: Kept) -> None:
    """Keeps the new definitions that the tests name, and those that they need in turn."""
    waiting = [(file, group) for file in files if file.outlines for group in _new_definitions(file)]
    for _ in range(_DEEPEST_NEED):
        left = []
        for file, group in waiting:
            assert file.outlines
            names = {one.name for one in group} | ({stem_of(file.path)} if file.is_added else set())
            named = not names.isdisjoint(tests.words) and not _is_tried(file, group, tests)
            if not named and names.isdisjoint(kept.words):
                left.append((file, group))
                continue
            kept.definitions.setdefault(file.path, []).extend(group)
            kept.names |= names
            lines = None if file.is_added else group[0].lines
            kept.words |= words_in("\n".join(file.outlines[1].code_of(lines)))
        waiting = left


def _is_tried(file: ChangedFile, group: Sequence[Definition], tests: ProvingTests) -> bool:
    """A computed value that the tests put to work, such as a pattern, is behaviour that has no stub."""
    assert file.outlines
    if file.is_added or len(group) > 1 or group[0].is_function:
        return False
    return file.outlines[1].is_computed(group[0]) and tests.exercise(group[0].name)


def keep_idle_imports(files: Sequence[ChangedFile], tests: ProvingTests, kept: Kept) -> None:
    """Keeps the new imports that their file makes no use of, and that the tests only name."""
    for file in files:
        if file.outlines and not file.is_added:
            old, new = file.outlines
            importing = [line for line in new.code if re.match(new.grammar.imports, line)]
            others = words_in("".join([*old.code, *(line for line in new.code if line not in importing)]))
            last = {name for line in importing for name in re.findall(r"\w+", line)[-1:]}
            kept.imports += sorted(name for name in last & tests.words - others if not tests.exercise(name))
    kept.names.update(kept.imports)


def hollowed(mirror: Mirror, file: ChangedFile, kept: Kept, attempt: int) -> str | None:
    """None for a file that is just put back as it was."""
    if file.outlines is None or (file.is_added and file.path not in kept.definitions):
        return None
    old, new = file.outlines
    definitions = kept.definitions.get(file.path, [])
    lines = new.cut_short([one for one in definitions if one.is_function], attempt)
    if file.is_added:
        return "".join(lines)
    keep = {number for one in definitions for number in one.lines}
    changes = _aligned(mirror, old, new, keep) if keep else file.changes
    as_patched = file.without_code | kept.helpers.get(file.path, {}).keys()
    text: list[str] = []
    last: list[str] = []
    position = 0
    for change in changes:
        text += lines[position : change.new.start]
        position = change.new.stop
        if change in as_patched:
            text += lines[change.new.start : change.new.stop]
            continue
        naming, replaced = _naming_lines(old, new, change, kept)
        dropped = [number for number in change.new if number not in keep and number not in naming]
        first_dropped = next((number for number in dropped if new.code[number].strip()), change.new.stop)
        staying = [number for number in change.new if number in keep or number in naming]
        text += [lines[number] for number in staying if number < first_dropped]
        (last if change.old.start in old.continued else text).extend(_commented(new, dropped))
        text += [old.lines[number] for number in change.old if number not in replaced]
        text += [lines[number] for number in staying if number > first_dropped]
    return _joined([*text, *lines[position:], *last])


def with_old_text(file: ChangedFile) -> str | None:
    """The patched file, with the lines that it lost as comments."""
    if file.outlines is None or not any(change.old for change in file.changes):
        return None
    old, new = file.outlines
    lines = list(new.lines)
    for change in reversed(file.changes):
        place = len(lines) if change.new.start in new.continued else change.new.start
        lines[place:place] = _commented(old, change.old)
    return _joined(lines)


def crashing(file: ChangedFile) -> str | None:
    """The patched file, in which every function that the patch touches crashes."""
    if file.outlines is None:
        return None
    new = file.outlines[1]
    changed = [change.new or [change.new.start] for change in file.changes if change not in file.without_code]
    lines = {number for numbers in changed for number in numbers}
    touched = [one for one in new.definitions if file.is_added or not lines.isdisjoint(one.lines)]
    text = "".join(new.cut_short([one for one in touched if one.is_function], None))
    return None if text == file.new else text


def never_running(file: ChangedFile, attempt: int | None) -> tuple[str, list[str]] | None:
    """The file with only its edits to old functions, and their names. Each crashes, or returns at once."""
    if file.outlines is None or file.is_added:
        return None
    old, new = file.outlines
    edited: dict[LineChange, str] = {}
    for change in file.changes:
        was, now = (_function_around(*side) for side in ((old, change.old), (new, change.new)))
        if was and now and was.name == now.name:
            bodies = range(was.header, was.lines.stop), range(now.header, now.lines.stop)
            if change.within(*bodies) and new.header_and_body(now) and change not in file.without_code:
                edited[change] = now.name
    if not edited:
        return None
    partly = Outline(file.undone(*(one for one in file.changes if one not in edited)), new.grammar)
    functions = [one for one in partly.definitions if one.is_function and one.name in edited.values()]
    return "".join(partly.cut_short(functions, attempt)), list(edited.values())


def _function_around(outline: Outline, lines: range) -> Definition | None:
    return outline.function_at(lines.start if lines else lines.start - 1)


def _new_definitions(file: ChangedFile) -> list[list[Definition]]:
    """In groups that stand or fall together, the outermost first: a class and its methods, or a new file."""
    assert file.outlines
    old, new = file.outlines
    if file.is_added:
        return [new.definitions]
    known = {one.name for one in old.definitions}
    groups: list[list[Definition]] = []
    for one in new.definitions:
        if groups and one.header in groups[-1][0].lines:
            groups[-1].append(one)
        elif one.name not in known:
            groups.append([one])
    return groups


def _aligned(mirror: Mirror, old: Outline, new: Outline, keep: Collection[int]) -> list[LineChange]:
    """A diff in which no kept line passes for an old one, as a closing brace or a decorator would."""
    marked = [f"\0{number}\n" if number in keep else line for number, line in enumerate(new.lines)]
    return line_changes(mirror, store(mirror, "".join(old.lines)), store(mirror, "".join(marked)))


def _naming_lines(old: Outline, new: Outline, change: LineChange, kept: Kept) -> tuple[set[int], set[int]]:
    """The new lines that only import or export what is kept, and the old lines that they replace."""
    naming, replaced = set(), set()
    removed = {number: words for number in change.old if (words := words_in(old.code[number]))}
    for number in change.new if kept.names else ():
        words = words_in(new.code[number])
        extended = next((line for line, was in removed.items() if was < words), None)
        added = words - (set() if extended is None else removed[extended])
        if re.match(new.grammar.imports, new.code[number].strip()):
            needed = added & kept.names or re.findall(r"\w+", new.code[number])[-1] in kept.words
        else:
            needed = added & kept.names and added <= kept.names | _EXPORTING
        if needed and not new.function_at(number):
            naming.add(number)
            replaced |= set() if extended is None else {extended}
    return naming, replaced


def _commented(outline: Outline, lines: Collection[int]) -> list[str]:
    mark = outline.grammar.line_comment
    return [f"{mark} {outline.lines[number]}" for number in lines if outline.lines[number].strip()]


def _joined(lines: Sequence[str]) -> str:
    return "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)
