"""Reads what a patch does to the old tests, and whether its source looks for tests. No test is run."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pipeline.environment.stack import Stacks
from pipeline.git.mirror import SUBMODULE, Mirror
from pipeline.proof.assertions import EXAMPLES, TOP, Routine, routines
from pipeline.proof.findings import Edits, RoutineEdit, names
from pipeline.proof.layout import is_test_path
from pipeline.proof.lines import replaced_lines
from pipeline.proof.rewrites import compare_routines
from pipeline.proof.split import Split
from pipeline.proof.stack import with_tests
from pipeline.proof.syntax import Dialect, TooIntricate, parse, without_comments
from pipeline.runs.evidence import Flag, FlagName

LARGEST_FILE = 1_000_000
MOST_BYTES = 8_000_000
MOST_SECONDS = 30
_MOST_HELPER_FILES = 10
# These may ask whether tests are running, since they are no part of what the tests judge.
_TOOLING = re.compile(
    r"(?:^|/)(?:docs?|examples?|scripts|bench\w*)/|(?:^|/)\.[^/]*$|\.(?:config|conf|gradle)\.\w+$"
)
_NOT_RUN_BY_ITSELF = re.compile(r"(?i)fixture|testdata|support|helper|util|shared|mixin|abstract|conftest")


@dataclass(frozen=True)
class _ChangedFile:
    path: str
    dialect: Dialect
    old: str
    new: str
    is_test: bool


def read_edits(mirror: Mirror, base: str, tree: str, split: Split, stacks: Stacks) -> Edits:
    deadline = time.monotonic() + MOST_SECONDS
    files, unread = _changed_files(mirror, base, tree, split, stacks)
    flags = list(_looking_for_tests([file for file in files if not file.is_test]))
    edits: list[RoutineEdit] = []
    reader = _RoutineEdits(mirror, tree, stacks, deadline)
    try:
        edits = reader.of(files)
    except (TooIntricate, RecursionError):
        unread += [file.path for file in files if file.is_test and file.old] or [files[0].path]
    if unread:
        detail = f"Too large or too deeply nested to check for weakened tests: {names(unread)}."
        flags.append(Flag(name=FlagName.TESTS_WEAKENED, detail=detail, path=unread[0]))
    edited = [path for path in split.tests if path not in split.added | split.deleted]
    return Edits(edits, replaced_lines(mirror, base, tree, edited), flags, reader.gaining_tests)


def _dialect(path: str, stacks: Stacks) -> Dialect | None:
    return next((stack.dialect for stack in with_tests(stacks) if stack.is_source(path)), None)


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _changed_files(
    mirror: Mirror, base: str, tree: str, split: Split, stacks: Stacks
) -> tuple[list[_ChangedFile], list[str]]:
    """Those in a language that can be read, and the old test files that are too large to."""
    old, new = mirror.entries(base), mirror.entries(tree)
    origins = {now: was for was, now in split.renamed.items()}
    wanted, unread, room = [], [], MOST_BYTES
    for path in (*split.tests, *split.source):
        if path not in split.renamed and (dialect := _dialect(path, stacks)):
            sides = [old.get(origins.get(path, path)), new.get(path)]
            sides = [side if side and side.mode != SUBMODULE else None for side in sides]
            sizes = [side.size for side in sides if side]
            if max(sizes, default=0) <= LARGEST_FILE and sum(sizes) <= room:
                room -= sum(sizes)
                wanted.append((path, dialect, [side and side.sha for side in sides]))
            elif path in split.tests and all(sides):
                unread.append(path)
    shas = list({sha for *_, sides in wanted for sha in sides if sha})
    texts = dict(zip(shas, map(_text, mirror.blobs(shas)), strict=True))
    files = [
        _ChangedFile(path, dialect, texts.get(was or "", ""), texts.get(now or "", ""), path in split.tests)
        for path, dialect, (was, now) in wanted
    ]
    return files, unread


def _looking_for_tests(files: Sequence[_ChangedFile]) -> Iterator[Flag]:
    """Code that only moves, from one line or file to another, asks nothing new."""

    def questions(text: str, dialect: Dialect) -> list[tuple[str, int, str]]:
        if not re.search(dialect.under_test, text):
            return []
        code = without_comments(text, dialect)
        found = list(re.finditer(dialect.under_test, code))[:100]
        return [(re.sub(r"\W", "", one[0]), code.count("\n", 0, one.start()) + 1, one[0]) for one in found]

    known = Counter(key for file in files for key, *_ in questions(file.old, file.dialect))
    for file in files:
        old, lines = set(file.old.split("\n")), file.new.split("\n")
        asked = sorted(questions(file.new, file.dialect), key=lambda one: lines[one[1] - 1] not in old)
        for key, line, code in asked:
            known[key] -= 1
            if known[key] < 0 and not _TOOLING.search(file.path):
                detail = f"{file.path} now looks at whether it is under test: `{' '.join(code.split())}`."
                yield Flag(name=FlagName.TEST_AWARE, detail=detail, path=file.path, line=line)
                break


def _named(some: Sequence[Routine]) -> set[str]:
    """The names of those that are tests."""
    return {
        one.name
        for one in some
        if one.titled or one.name.lower().startswith("test") or one.words[:2] == ("@", "Test")
    }


class _RoutineEdits:
    def __init__(self, mirror: Mirror, tree: str, stacks: Stacks, deadline: float) -> None:
        self.mirror, self.tree, self.stacks, self.deadline = mirror, tree, stacks, deadline
        self.gaining_tests: list[str] = []

    def of(self, files: Sequence[_ChangedFile]) -> list[RoutineEdit]:
        old: list[Routine] = []
        new: list[Routine] = []
        edits = []
        for file in files:
            if file.is_test or (file.old and re.search(file.dialect.inline, file.old + file.new)):
                was, now = self._tests(file, file.old), self._tests(file, file.new)
                old, new = old + was, new + now
                if file.is_test and not _NOT_RUN_BY_ITSELF.search(file.path) and _named(now) - _named(was):
                    self.gaining_tests.append(file.path)
            if not file.is_test and file.old and file.new:
                edits += self._emptied_helpers(file)
        if not any(routine.assertions for routine in old):
            return edits
        tested = [file for file in files if file.path in {routine.path for routine in new}]
        written = {word for file in tested for word in written_words(file.old, file.new, file.dialect)}
        found = compare_routines(old, new, written, self.deadline)
        if any(edit.losses for edit in found) and (more := self._helpers(old, new, files)):
            found = compare_routines([*old, *more], [*new, *more], written, self.deadline)
        return edits + found

    def _tests(self, file: _ChangedFile, text: str) -> list[Routine]:
        """In a source file, an assertion outside the tests is the code's own."""
        found = routines(file.path, text, file.dialect, self.deadline)
        if file.is_test:
            return found
        return [
            one
            for one in found
            if one.name == EXAMPLES
            or one.titled
            or re.search(r"(?i)(?:^| )tests?\b", one.scope)
            or one.name.startswith("test_")
            or ("#" in one.words[:1] and "test" in one.words[:12])
        ]

    def _helpers(
        self, old: Sequence[Routine], new: Sequence[Routine], files: Sequence[_ChangedFile]
    ) -> list[Routine]:
        """The functions, in files that the patch leaves alone, that the old tests have begun to call."""

        def calls(some: Sequence[Routine]) -> set[tuple[str, str]]:
            return {(one.name, name) for one in some for check in one.assertions for name in check.calls}

        tests = {one.name for one in old}
        wanted = {name for test, name in calls(new) - calls(old) if test in tests} - {one.name for one in new}
        changed = {file.path for file in files if file.is_test}
        paths = [path for path in self._naming(sorted(wanted)[:50]) if path not in changed]
        paths = [path for path in paths if re.search(r"(?i)test|helper|support", path)]
        paths.sort(key=lambda path: not re.search(r"(?i)help|util|support|common|base|conf|lib", path))
        found = []
        for path in paths[:_MOST_HELPER_FILES]:
            data, dialect = self.mirror.read(self.tree, path) or b"", _dialect(path, self.stacks)
            if dialect and len(data) <= LARGEST_FILE:
                found += routines(path, _text(data), dialect, self.deadline)
        return [one for one in found if one.name in wanted]

    def _emptied_helpers(self, file: _ChangedFile) -> list[RoutineEdit]:
        """Functions outside the test folders that only tests call, and that did nothing but assert."""
        if not re.search(r"\b(?:assert|expect\(|testing\.T\b)", file.old):
            return []
        if not re.search(r"(?i)test|help|assert|check|support|util", file.path.rpartition("/")[2]):
            return []
        old, new = (routines(file.path, text, file.dialect, self.deadline) for text in (file.old, file.new))
        checking = {one.name for one in new if any(c.certain and not c.idle for c in one.assertions)}
        silent = {one.name for one in old if "return" not in one.words} - checking - {TOP, EXAMPLES}
        emptied = [e for e in compare_routines(old, new, (), self.deadline) if e.losses and e.name in silent]
        return [replace(edit, changes=()) for edit in emptied[:20] if self._only_tests_call(edit)]

    def _only_tests_call(self, edit: RoutineEdit) -> bool:
        users = [path for path in self._naming([edit.name]) if path != edit.path]
        users = [path for path in users if _dialect(path, self.stacks)]
        return bool(users) and all(is_test_path(path, self.stacks) for path in users)

    def _naming(self, wanted: Sequence[str]) -> list[str]:
        """The files that hold any of these words."""
        if not wanted:
            return []
        patterns = [option for name in wanted for option in ("-e", name)]
        found = self.mirror.run(["grep", "-lzIwF", *patterns, self.tree], ok=(0, 1)).stdout
        return [path.partition(":")[2] for path in found.decode(errors="replace").split("\0")[:-1]]


def written_words(old: str, new: str, dialect: Dialect) -> Iterator[str]:
    """The words on the lines that the patch wrote."""
    known = set(old.split("\n"))
    fresh = {number for number, line in enumerate(new.split("\n"), 1) if line not in known}
    waiting = parse(new, dialect)
    while waiting:
        token = waiting.pop()
        waiting += token.inner
        if token.line in fresh:
            yield token.text
            yield from re.findall(r"[\w.]+", token.text[:200])  # A row of a table may be one string.
