"""The inbox: what waits for this person, then every run they may see."""

import re
from urllib.parse import urlencode

from starlette.responses import Response

from dashboard.decisions import decided_elsewhere, may_review
from dashboard.filters import STATUSES, asked_filters, selection_of
from dashboard.periods import last_days
from dashboard.visit import Problem, Visit
from pipeline.runs.change import Change
from pipeline.runs.run import Run, last_request
from pipeline.runs.states import HELD, State
from pipeline.runs.status import Cause
from pipeline.store.listing import Selection, list_runs, position
from pipeline.store.summaries import key_of

PAGE = 30
WAITING_SHOWN = 10
_REVIEWS_SEARCHED = 100
_QUESTION_DAYS = 7


def page(visit: Visit) -> Response:
    filters = asked_filters(visit)
    chosen = {name: value for name, value in filters.items() if value}
    direction = "after" if visit.query("after") else "before"
    start = re.fullmatch(r"([0-9]{1,12}\.[0-9]{1,9})-([0-9a-f]+)", visit.query(direction))
    if visit.query(direction) and not start:
        raise Problem(400, "bad_address", direction)
    newer = direction == "after"
    beside = (float(start[1]), start[2]) if start else None
    database = visit.services.store.database
    found = list_runs(database, selection_of(visit, filters), PAGE + 1, beside, newer=newer)
    rows, more = found[:PAGE][:: -1 if newer else 1], len(found) > PAGE

    def link(direction: str, run: Run) -> str:
        return "?" + urlencode(chosen | {direction: "{:.6f}-{}".format(*position(run))})

    return visit.page(
        "inbox.html",
        waiting=None if chosen or start else _waiting(visit),
        shown=WAITING_SHOWN,
        rows=rows,
        newer=link("after", rows[0][0]) if rows and (more if newer else start) else None,
        older=link("before", rows[-1][0]) if rows and (newer or more) else None,
        filters=filters,
        filtered=bool(chosen or start),
        repositories=sorted({name for name, _ in visit.audiences.values()}),
        statuses=list(STATUSES),
    )


def _waiting(visit: Visit) -> dict[str, list[tuple[Run, Change]]]:
    """One more of each kind than is shown, where there is one."""
    store = visit.services.store
    theirs = [audience for audience in visit.audiences if visit.viewer.writes_to(key_of(audience))]
    held = list_runs(store.database, Selection(theirs, HELD), WAITING_SHOWN + 1)
    in_review = list_runs(store.database, Selection(theirs, [State.IN_REVIEW]), _REVIEWS_SEARCHED)
    reviews = [(run, change) for run, change in in_review if may_review(visit, change)]
    lately = Selection(theirs, cause=Cause.QUESTION, first_day=last_days(_QUESTION_DAYS).days[0])
    return {
        "held": [pair for pair in held if not decided_elsewhere(visit, *pair)],
        "questions": [
            (run, change)
            for run, change in list_runs(store.database, lately, WAITING_SHOWN)
            if change.state == "open" and last_request(store.runs.of_change(change.id)).id == run.id
        ],
        "in_review": reviews[: WAITING_SHOWN + 1],
    }
