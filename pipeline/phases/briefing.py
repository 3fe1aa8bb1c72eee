"""What the fixer is told: the report, what has happened on the change so far, and what is asked now."""

from collections.abc import Sequence

from pipeline.phases.kinds import kind_of
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.untrusted.excerpts import useful_part
from templates import render

EARLIER_RUNS = 8
EARLIER_TEXT_LIMIT = 4000


def briefing(run: Run, earlier: Sequence[Run]) -> str:
    earlier = [each for each in earlier if each.created_at < run.created_at and not each.request.withdrawn]
    reports = [each.request.report for each in (*earlier, run) if each.request.report]
    history = [
        {
            "asked": useful_part(kind_of(each).what_was_asked(each), EARLIER_TEXT_LIMIT),
            "by": each.request.by,
            "question": each.question,
            "plan": each.plan if not each.published_at else None,
            "answered": each.state is State.ANSWERED,
            "published": each.published_at is not None,
            "summary": useful_part(each.work.summary, EARLIER_TEXT_LIMIT),
        }
        for each in earlier[-EARLIER_RUNS:]
        if not kind_of(each).remakes_the_change and (each.work.summary or each.question or each.plan)
    ]
    return render(
        "requests/briefing.md", report=reports[-1] if reports else "", history=history, request=run.request
    )
