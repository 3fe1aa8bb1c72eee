"""What a proof has to say about particular lines, for GitHub to show beside them."""

from collections.abc import Iterator

from pipeline.gates.wording import HUNK_LABELS, hunk_sentence, hunks_to_read, last_line
from pipeline.github.client.records import Annotation
from pipeline.runs.evidence import HunkStatus
from pipeline.runs.run import Run
from pipeline.untrusted.outgoing import clip, inert_terminal
from pipeline.untrusted.triggers import defuse_code

MESSAGE_BYTES = 2000


def annotations(run: Run) -> list[Annotation]:
    """Warnings come first, since GitHub takes only so many."""
    return sorted(_found(run), key=lambda each: each.level != "warning")


def _found(run: Run) -> Iterator[Annotation]:
    for flag in run.flags:
        if flag.path:
            line = flag.line or 1
            yield Annotation(flag.path, line, line, "warning", f"Flag: {flag.name}", _text(flag.detail))
    if not run.proof:
        return
    for each in run.proof.expectations:
        message = f"Before: {clip(each.before.strip(), 900)}\nAfter: {clip(each.after.strip(), 900)}"
        yield Annotation(each.path, each.line, each.line, "notice", "Changed expectation", _text(message))
    for hunk in hunks_to_read(run.proof):
        yield Annotation(
            hunk.path,
            hunk.line,
            last_line(hunk),
            "warning" if hunk.status is HunkStatus.NOT_NEEDED else "notice",
            HUNK_LABELS[hunk.status],
            _text(hunk_sentence(hunk)),
        )


def _text(message: str) -> str:
    """GitHub shows it as plain text, but a bot may read it."""
    return clip(defuse_code(inert_terminal(message)), MESSAGE_BYTES)
