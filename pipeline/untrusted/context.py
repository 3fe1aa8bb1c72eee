"""Builds a request's context, for every trigger. Each gap is marked for the model, and listed for people."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from pipeline.config.files import decode
from pipeline.errors import UsageError
from pipeline.runs.identifiers import text_digest
from pipeline.runs.request import NumberedThread, Omission
from pipeline.telemetry.redaction import redact
from pipeline.untrusted.conversation import (
    NOT_TEXT,
    TOO_MANY,
    CleanReport,
    Exhibit,
    Gap,
    Posting,
    ReviewThread,
    Voice,
)
from pipeline.untrusted.dropped import Cleaned, excerpt
from pipeline.untrusted.excerpts import useful_part
from pipeline.untrusted.images import LARGEST_IMAGE, MOST_IMAGES, image_type
from pipeline.untrusted.incoming import clean_plain
from pipeline.untrusted.markdown import fenced

CONVERSATION_LIMIT = 80_000
REMARK_LIMIT = 16_000
EXHIBITS_LIMIT = 60_000
EXHIBIT_LIMIT = 16_000
"""All in characters."""
MOST_OMISSIONS = 300

_NO_ROOM = Gap("a comment that did not fit the budget", "quote what matters of it in your request")
_SHORTENED = Gap("part of a long text", "quote the lines that matter in your request")
_RESOLVED = Gap("a resolved review thread", "unresolve it, or give the command in it")
_UNSEEN = Gap("an image, which this model is not shown", "describe it in words, or set `model.vision`")
_TOO_LARGE = Gap(f"an image past the limit of {MOST_IMAGES}, of 3.5 MB each", "attach fewer or smaller ones")


@dataclass(frozen=True)
class Context:
    text: str
    omissions: tuple[Omission, ...] = ()
    images: tuple[bytes, ...] = ()
    threads: tuple[NumberedThread, ...] = ()
    """Those that the fixer is shown, and that wait for its answer."""
    remarks: tuple[str, ...] = ()
    """The ids of those whose words are in it."""
    body_hash: str | None = None


def build_context(
    report: CleanReport | None,
    remarks: Sequence[Posting] = (),
    threads: Sequence[ReviewThread] = (),
    *,
    exhibits: Callable[[list[Cleaned]], Iterable[Exhibit]] = lambda _: (),
    sees_images: bool = False,
) -> Context:
    """`exhibits` is given the texts that are read, latest first, so that nothing withheld is followed."""
    open_threads = [thread for thread in threads if not thread.resolved]
    read = _within_budget([*remarks, *(each for thread in open_threads for each in thread.remarks)])
    writer = _ContextWriter({each.id for each in read}, sees_images)
    if report:
        writer.report(report)
    writer.remarks(remarks, "##")
    for thread in threads:
        writer.thread(thread)
    texts = [*(each.text for each in reversed(read)), *([report.body] if report else [])]
    for exhibit in exhibits(texts):
        writer.exhibit(exhibit)
    omissions = writer.omissions
    if more := len(omissions[MOST_OMISSIONS:]):
        # Rare kinds first, so that a flood of one sort hides no other.
        counts = Counter(each.kind for each in omissions)
        omissions = sorted(omissions, key=lambda each: counts[each.kind])[:MOST_OMISSIONS]
        omissions.append(Omission(kind="more", content=f"{more} further items", about=f"{more} items"))
    return Context(
        "\n\n".join(filter(None, writer.parts)),
        tuple(omissions),
        tuple(writer.images),
        tuple(writer.threads),
        tuple(each.id for each in read),
        text_digest(report.body.text) if report else None,
    )


def marked(cleaned: Cleaned) -> str:
    """The text, with a marker for what its reader could not see."""
    kinds = ", ".join(dict.fromkeys(each.kind for each in cleaned.dropped))
    return f"{cleaned.text}\n\n[Left out of the text above: {kinds}]".strip() if kinds else cleaned.text


def _within_budget(remarks: list[Posting]) -> list[Posting]:
    """Writers first, and of each voice the latest first. They are returned in their own order."""
    room, chosen = CONVERSATION_LIMIT, set()
    for voice in Voice:
        for remark in reversed(remarks):
            if remark.voice is voice and (cost := min(len(remark.text.text), REMARK_LIMIT) + 50) <= room:
                room -= cost
                chosen.add(remark.id)
    return [remark for remark in remarks if remark.id in chosen]


class _ContextWriter:
    def __init__(self, read: set[str], sees_images: bool) -> None:
        self._read, self._sees_images = read, sees_images
        self._room = EXHIBITS_LIMIT
        self.parts: list[str] = []
        self.omissions: list[Omission] = []
        self.images: list[bytes] = []
        self.threads: list[NumberedThread] = []

    def report(self, report: CleanReport) -> None:
        title = report.title.text.strip()
        body = Cleaned(report.body.text, (*report.title.dropped, *report.body.dropped))
        self.parts += [title and f"# {title}", report.origin, marked(body)]
        self.omissions += body.dropped

    def remarks(self, remarks: Sequence[Posting], heading: str) -> None:
        for gap, run in groupby(remarks, self._gap_of):
            same = list(run)
            if gap:
                self._mark(gap, len(same))
            for remark in same:
                by = f"by {remark.author}"
                if gap:
                    self._list(gap, by, remark.text.text)
                    continue
                text = self._shortened(remark.text.text, REMARK_LIMIT, by)
                self.parts += [f"{heading} {_heading(remark)}", marked(Cleaned(text, remark.text.dropped))]
                self.omissions += remark.text.dropped

    def thread(self, thread: ReviewThread) -> None:
        path = clean_plain(thread.path).text
        if thread.resolved:
            self._mark(_RESOLVED)
            self._list(_RESOLVED, f"on {path}", " ".join(each.text.text for each in thread.remarks))
            return
        if any(each.id in self._read for each in thread.remarks):
            name = "A thread that you have answered"
            if thread.remarks[-1].voice is not Voice.OWN:
                name = f"Thread {thread.number}"
                self.threads.append(NumberedThread(id=thread.id, number=thread.number, path=thread.path))
            self.parts.append(f"## {name}: {path}, {_lines(thread.lines)}")
            if commit := thread.outdated_since:
                self.parts.append(
                    f"Those are its numbers in commit {commit[:7]}. The code has changed since, "
                    "so find it by its text, which was:"
                )
            self.parts.append(self._shortened(thread.code, REMARK_LIMIT // 2, f"of the code in {path}"))
        self.remarks(thread.remarks, "###")

    def exhibit(self, exhibit: Exhibit) -> None:
        name, content = " ".join(clean_plain(exhibit.name[:255]).text.split()), exhibit.content
        self.omissions = [each for each in self.omissions if each.content != exhibit.address]
        if isinstance(content, bytes):
            content = self._image(content) if image_type(content) else self._file(content, name)
        elif isinstance(content, str):
            content = self._shortened(content, EXHIBIT_LIMIT, f"of {name}")
        if isinstance(content, str) and len(content) > self._room:
            content = TOO_MANY
        if isinstance(content, Gap):
            self._mark(content)
            self._list(content, name, exhibit.address or "")
        else:
            self._room -= len(content)
            self.parts += [f"## {name[:1].upper()}{name[1:]}", content]

    def _image(self, data: bytes) -> str | Gap:
        if not self._sees_images:
            return _UNSEEN
        if len(data) > LARGEST_IMAGE or len(self.images) == MOST_IMAGES:
            return _TOO_LARGE
        self.images.append(data)
        return f"This is image {len(self.images)}."

    def _file(self, data: bytes, name: str) -> str | Gap:
        try:
            text = decode(data, name)
        except UsageError:
            return NOT_TEXT
        cleaned = clean_plain(redact(self._shortened(text, EXHIBIT_LIMIT, f"of {name}")))
        self.omissions += cleaned.dropped
        return marked(Cleaned(fenced(cleaned.text), cleaned.dropped))

    def _gap_of(self, remark: Posting) -> Gap | None:
        if isinstance(remark.voice, Gap):
            return remark.voice
        return None if remark.id in self._read else _NO_ROOM

    def _shortened(self, text: str, limit: int, about: str) -> str:
        if len(text) > limit:
            self._list(_SHORTENED, about)
        return useful_part(text, limit)

    def _mark(self, gap: Gap, count: int = 1) -> None:
        self.parts.append(f"[Left out here: {gap.kind}{f' ({count} of them)' * (count > 1)}]")

    def _list(self, gap: Gap, about: str, text: str = "") -> None:
        content = excerpt(": ".join(filter(None, (about, text.strip()))))
        self.omissions.append(Omission(kind=gap.kind, content=content, about=about, remedy=gap.remedy))


def _heading(remark: Posting) -> str:
    if remark.voice is Voice.OWN:
        return "You answered"
    vouched = ", who is no writer; a writer took it up" if remark.voice is Voice.VOUCHED else ""
    return f"Comment by {remark.author}{vouched}"


def _lines(lines: tuple[int, int] | None) -> str:
    if lines is None:
        return "the whole file"
    first, last = lines
    return f"line {last}" if first == last else f"lines {first} to {last}"
