"""The inbox: what waits for this person, then every run they may see."""

import re
from urllib.parse import urlencode

from starlette.responses import Response

from dashboard.access import Viewer
from dashboard.decisions import decided_elsewhere, may_review
from dashboard.visit import Problem, Visit
from pipeline.runs.change import Change
from pipeline.runs.evidence import Verdict
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, WORKING, State
from pipeline.store.listing import Position, Selection, list_runs, position, repository_names

PAGE = 30
WAITING_SHOWN = 10
_REVIEWS_SEARCHED = 100
_LONGEST_SEARCH = 200

STATUSES = {
    "held": HELD,
    "working": WORKING,
    **{state.value: frozenset({state}) for state in State if state not in HELD | WORKING},
}


def page(visit: Visit) -> Response:
    database, viewer = visit.services.store.database, visit.viewer
    filters = {name: visit.query(name) for name in ("q", "repository", "status", "verdict")}
    chosen = {name: value for name, value in filters.items() if value}
    readable = viewer.repositories
    names = [name for name in repository_names(database) if readable is None or name in readable]

    direction = "after" if visit.query("after") else "before"
    start = re.fullmatch(r"([0-9]{1,12}\.[0-9]{1,9})-([0-9a-f]+)", visit.query(direction))
    if visit.query(direction) and not start:
        raise Problem(400, "bad_address", direction)
    newer = direction == "after"
    selection = _selection(filters, viewer, names)
    found = _visible(visit, selection, start and (float(start[1]), start[2]), newer=newer)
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
        repositories=names,
        statuses=list(STATUSES),
    )


def _visible(
    visit: Visit, selection: Selection, start: Position | None, *, newer: bool
) -> list[tuple[Run, Change]]:
    """Over a page of runs, if there are that many. Even a paging link would give a hidden title away."""
    found: list[tuple[Run, Change]] = []
    while True:
        batch = list_runs(visit.services.store.database, selection, PAGE + 1, start, newer=newer)
        found += [(run, change) for run, change in batch if visit.viewer.sees(change)]
        if len(found) > PAGE or len(batch) <= PAGE:
            return found
        start = position(batch[-1][0])


def _selection(filters: dict[str, str], viewer: Viewer, names: list[str]) -> Selection:
    allowed = {"status": STATUSES.keys(), "verdict": [verdict.value for verdict in Verdict]}
    for name, values in allowed.items():
        if filters[name] and filters[name] not in values:
            raise Problem(400, "bad_address", name)
    if len(filters["q"]) > _LONGEST_SEARCH:
        raise Problem(400, "bad_address", "q")
    repositories = None if viewer.is_operator else names
    if filters["repository"]:
        repositories = [name for name in names if name == filters["repository"]]
    verdict = Verdict(filters["verdict"]) if filters["verdict"] else None
    return Selection(repositories, STATUSES.get(filters["status"]), verdict, filters["q"])


def _waiting(visit: Visit) -> dict[str, list[tuple[Run, Change]]]:
    """One more of each kind than is shown, where there is one."""
    database, viewer = visit.services.store.database, visit.viewer
    held = list_runs(database, Selection(viewer.writable_names, HELD), WAITING_SHOWN + 1)
    in_review = list_runs(database, Selection(viewer.writable_names, [State.IN_REVIEW]), _REVIEWS_SEARCHED)
    reviews = [(run, change) for run, change in in_review if may_review(visit, change)]
    return {
        "held": [pair for pair in held if viewer.writes(pair[1]) and not decided_elsewhere(visit, *pair)],
        "in_review": reviews[: WAITING_SHOWN + 1],
    }
