"""Which requests join the run that is under way, and what such a request has to tell it."""

import re

from pipeline.runs.request import Request
from pipeline.runs.run import Run
from pipeline.runs.states import WORKING, State

_WITH_A_FIXER = ("fix", "review", "repair")


def can_join(waiting: Run, working: Run) -> bool:
    asked = waiting.request
    return (
        waiting.state is State.QUEUED
        and asked.kind in ("fix", "review")
        and not (asked.automatic or asked.revises)
        and working.state in WORKING
        and working.request.kind in _WITH_A_FIXER
    )


def news_in(asked: Request, known: Request) -> str:
    """The sections of a later request's context that the earlier one lacks, and its own words."""
    # A body that has lost words is still found in the old one, so a new body is told whatever it holds.
    report = (
        known.report if asked.body_hash == known.body_hash else "".join(known.report.partition("\n\n## ")[1:])
    )
    heard = "\n\n".join([report, known.discussion or "", *(each.text for each in known.additions)])
    context = re.sub(r"(?m)^\[Left out here: .*\]\n*", "", f"{asked.report}\n\n{asked.discussion or ''}")
    sections = (section.strip() for section in re.split(r"\n\n(?=## )", context))
    return "\n\n".join(filter(None, [*(each for each in sections if each not in heard), asked.instructions]))
