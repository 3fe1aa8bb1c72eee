"""A diff laid out for review: what matters first, repeated edits folded, and only so much at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from dashboard import diffs, drafts
from dashboard.drafts import LineComment
from dashboard.evidence import MarkedFile
from dashboard.locating import locate, may_define_a_test
from dashboard.patches import ShownPatch, Trees, shown_patch
from dashboard.rendering import query
from dashboard.visit import Visit
from dashboard.word_edits import edit_made
from pipeline.errors import FixboxError
from pipeline.gates.wording import hunks_to_read
from pipeline.runs.change import Change
from pipeline.runs.evidence import Flag, HunkStatus, Proof
from pipeline.runs.identifiers import text_digest
from pipeline.runs.run import Run

PAGE_LINES = 800
PAGE_CHARACTERS = 55_000
PAGE_FILES = 300
TESTS_LISTED = 200
WHOLE_FILE = 10**7
_FEW_UNTESTED = 5
_FEWEST_ALIKE = 4
_LONGEST_ALIKE = 300
_LINES_COMPARED = 6000
_MOST_DEFINITIONS = 2000
_LINES_PER_HEADING = 8
_KIND_ORDER = {"added": 0, "same": 0, "removed": 1, "hunk": 2, "note": 2}


@dataclass
class DiffView:
    run: Run
    patch: ShownPatch
    here: str
    against: str
    split: bool
    comments: list[LineComment]
    files: list[MarkedFile] = field(default_factory=list)
    """In the order in which to read them."""
    asked: int = 0
    """The number of the file that the address names."""
    first: int = 0
    """How many come before this page's."""
    places: dict[str, MarkedFile] = field(default_factory=dict)
    """By anchor."""
    test_anchors: dict[str, str] = field(default_factory=dict)
    trouble: str | None = None
    """Why there is no more context."""

    @property
    def listed(self) -> list[MarkedFile]:
        return self.files[self.first : self.first + PAGE_FILES]

    @property
    def version(self) -> str:
        """Changes whenever the diff would be drawn otherwise."""
        return text_digest(self.patch.sha256, repr(self.patch.flags), repr(self.run.proof))[:16]

    def query(self, **more: object) -> str:
        return query({"against": self.against}, **more)

    def address(self, file: MarkedFile, part: int = 0, **more: object) -> str:
        """The run's page with this part of this file sent."""
        asked = {"digest": self.run.digest, "file": file.number, "part": part, "context": file.context}
        return f"{self.here}?{self.query(**asked | more)}"

    def link(self, anchor: str, *, in_full: bool = False) -> str | None:
        if (file := self.places.get(anchor)) is None:
            return None
        part = file.part_of(anchor)
        return f"{'' if part in file.shown and not in_full else self.address(file, part)}#{anchor}"

    def test_link(self, test: str) -> str:
        return self.link(self.test_anchors.get(test, "")) or f"{self.here}/test?{query({'id': test})}#line"


def tests_named(proof: Proof | None, flags: Sequence[Flag]) -> list[str]:
    lists = [flag.tests for flag in flags]
    if proof:
        lists += [proof.fixed, proof.broken, *(hunk.tests for hunk in proof.hunks)]
        lists += [proof.already_failing, proof.flaky]
    return list(dict.fromkeys(test for tests in lists for test in tests[:TESTS_LISTED]))


def open_review(
    visit: Visit, run: Run, change: Change, wanted: int = 0, context: int = 0, part: int = 0
) -> DiffView:
    """`wanted` is the number of a file to send whatever its rank, with this much context."""
    against = visit.query("against")
    patch = shown_patch(visit, run, change, against)
    split = (visit.query("view") or visit.cookie("view")) == "split"
    review = DiffView(run, patch, f"{visit.root}runs/{run.id}", against, split, drafts.of(visit, run))
    files = [MarkedFile(number, file) for number, file in enumerate(diffs.parse(patch.content), 1)]
    asked = files[wanted - 1] if 0 < wanted <= len(files) else None
    if asked and context:
        try:
            _widen(Trees(visit, change), patch, asked, context)
        except FixboxError as error:
            review.trouble = str(error)
    _place_evidence(review, files)
    review.files = _in_reading_order(files)
    _choose_what_to_send(review, asked, part)
    return review


def _widen(trees: Trees, patch: ShownPatch, marked: MarkedFile, context: int) -> None:
    file = marked.file
    before = trees.mirror.read(trees.have(patch.old), file.old_path or file.path) if patch.old else None
    if before is None or file.binary:
        raise FixboxError("The rest of this file is not to be had.")
    marked.file, marked.context = diffs.with_context(file, before, context), context


def _place_evidence(review: DiffView, files: list[MarkedFile]) -> None:
    patch, proof = review.patch, review.run.proof
    by_path = {each.file.old_path: each for each in files if each.file.old_path}
    by_path |= {each.file.path: each for each in files}
    for number, hunk in enumerate(hunks_to_read(proof) if proof and patch.hunks else (), 1):
        if hunk.path in by_path:
            by_path[hunk.path].add_hunk(f"hunk-{number}", hunk)
    for number, flag in enumerate(patch.flags, 1):
        if flag.path in by_path:
            by_path[flag.path].add_flag(f"flag-{number}", flag)
    weakened = {test for flag in patch.flags for test in flag.tests}
    tests = tests_named(proof, patch.flags)[: 2 * TESTS_LISTED]
    definitions = [
        (each.file.path, line.text, (each, row))
        for each in (files if tests else ())
        for row, line in enumerate(each.file.lines)
        if may_define_a_test(line.text)
    ]
    # What the patch wrote comes before what it removed, and a hunk's heading last.
    definitions.sort(key=lambda found: _KIND_ORDER[found[2][0].file.lines[found[2][1]].kind])
    for number, test in enumerate(tests, 1):
        if found := locate(test, definitions[:_MOST_DEFINITIONS]):
            review.test_anchors[test] = anchor = f"test-{number}"
            proves = proof is not None and test in proof.fixed
            found[0].add_test(anchor, test, found[1], flagged=test in weakened, proves=proves)
    for comment in review.comments:
        if comment.path in by_path:
            by_path[comment.path].add_comment(comment)
    review.places = {anchor: each for each in files for anchor in each.rows_of}


def _in_reading_order(files: list[MarkedFile]) -> list[MarkedFile]:
    groups = _alike(files)
    single = [each for each in files if not each.alike]
    # Many hunks that no test needs must not bury the fix. The verdict still lists them first.
    few = sum(bool(each.untested) for each in single) <= _FEW_UNTESTED

    def rank(each: MarkedFile) -> tuple[bool, ...]:
        fixes = HunkStatus.NEEDED in each.statuses
        return not each.flags, not (few and each.untested), not fixes, not each.proves, not each.untested

    return [*sorted(single, key=rank), *(each for group in groups for each in group)]


def _alike(files: list[MarkedFile]) -> list[list[MarkedFile]]:
    """Groups of files with the very same edit, of which the tests say the same."""
    groups: defaultdict[object, list[MarkedFile]] = defaultdict(list)
    compared = 0
    for each in files if len(files) >= _FEWEST_ALIKE else ():
        file = each.file
        plain = file.status == "modified" and file.mode == file.old_mode and not (each.flags or each.proves)
        if plain and 0 < (size := file.added + file.removed) <= _LONGEST_ALIKE and compared < _LINES_COMPARED:
            compared += size
            groups[edit_made(file.lines), frozenset(each.statuses)].append(each)
    found = [group for group in groups.values() if len(group) >= _FEWEST_ALIKE]
    for group in found:
        group[0].leads = True
        for each in group:
            each.alike = len(group)
    return found


def _choose_what_to_send(review: DiffView, asked: MarkedFile | None, part: int) -> None:
    """The parts with evidence in them, the fix's before any other file's second; then the rest, in order."""
    if asked:
        review.asked = asked.number
        review.first = review.files.index(asked) // PAGE_FILES * PAGE_FILES
        asked.shown.add(min(part, len(asked.parts) - 1))
    files = [each for each in review.listed if each.leads or not each.alike]
    telling = {each.number: list(dict.fromkeys(map(each.part_of, each.rows_of))) for each in files}
    fixes = [each for each in files if each.proves or HunkStatus.NEEDED in each.statuses]
    wanted = [
        *((each, at) for each in (*files[:1], *fixes[:3], *files) for at in telling[each.number][:1]),
        *((each, 0) for each in files if not telling[each.number]),
        *((each, at) for each in files for at in (*telling[each.number], *range(len(each.parts)))),
    ]
    lines = characters = 0
    for each, at in wanted:
        if at not in each.shown and lines < PAGE_LINES and characters < PAGE_CHARACTERS:
            each.shown.add(at)
            lines += len(each.parts[at]) + _LINES_PER_HEADING
            characters += sum(len(each.file.lines[row].text) for row in each.parts[at])
