"""A run's evidence as Markdown. Whatever a model, a ticket or a test wrote is made inert on its way in."""

from typing import Any

from pipeline.gates import wording
from pipeline.github.client.records import is_login
from pipeline.runs.run import Run
from pipeline.untrusted.outgoing import clip, code_block, code_span, inert_line, inert_markdown
from pipeline.untrusted.triggers import BREAK
from templates import render

FAILURE_LINES = 18
PROSE_LIMIT = 20_000
SENTENCE_LIMIT = 1500


def markdown(template: str, run: Run, url: str | None, /, **values: Any) -> str:
    return render(
        f"github/{template}",
        run=run,
        url=url,
        prose=lambda text: clip(inert_markdown(text), PROSE_LIMIT),
        sentence=sentence,
        line=inert_line,
        span=lambda text: code_span(clip(text, 300)),
        block=code_block,
        failure=_failure,
        before_and_after=lambda each: code_block(wording.before_and_after(each), "diff"),
        wording=wording,
        mention=mention,
        **values,
    )


def mention(person: str | None) -> str:
    """Empty for whoever has no login here. Nothing else in what Fixbox posts can mention anyone."""
    return f"@{person}" if person and is_login(person) else ""


def sentence(text: str) -> str:
    """For text that does not start a line. A fence would not open there, and what it holds would be live."""
    inside_a_paragraph = inert_markdown(" ".join(["x", *text.split()]))
    # In a code span our own commands do nothing, and people copy them from there.
    readable = inside_a_paragraph.removeprefix("x").strip().replace(f"`/{BREAK}fixbox ", "`/fixbox ")
    return clip(readable, SENTENCE_LIMIT)


def _failure(text: str) -> str:
    """A traceback's end says most."""
    return code_block(clip("\n".join(text.strip().split("\n")[-FAILURE_LINES:]), 2500))
