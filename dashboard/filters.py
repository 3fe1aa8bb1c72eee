"""The filters in an address, which the inbox and the exports share."""

from dashboard.periods import date_in, day_number
from dashboard.visit import Problem, Visit
from pipeline.runs.evidence import Verdict
from pipeline.runs.states import HELD, WORKING, State
from pipeline.runs.status import Cause
from pipeline.store.listing import Selection
from pipeline.store.summaries import key_of

LONGEST_SEARCH = 200
STATUSES = {
    "held": HELD,
    "working": WORKING,
    **{state.value: frozenset({state}) for state in State if state not in HELD | WORKING},
}
_NAMES = ("q", "repository", "status", "verdict", "cause", "model", "from", "to")


def asked_filters(visit: Visit) -> dict[str, str]:
    filters = {name: visit.query(name) for name in _NAMES}
    for name, values in (("status", STATUSES), ("verdict", Verdict), ("cause", Cause)):
        if filters[name] and filters[name] not in list(values):
            raise Problem(400, "bad_address", name)
    if len(filters["q"]) > LONGEST_SEARCH:
        raise Problem(400, "bad_address", "q")
    return filters


def selection_of(visit: Visit, filters: dict[str, str]) -> Selection:
    audiences = None if visit.viewer.is_operator else list(visit.audiences)
    if filters["repository"]:
        audiences = audiences_named(visit, filters["repository"])
    first, last = date_in(visit, "from"), date_in(visit, "to")
    return Selection(
        audiences,
        STATUSES.get(filters["status"]),
        Verdict(filters["verdict"]) if filters["verdict"] else None,
        Cause(filters["cause"]) if filters["cause"] else None,
        filters["model"] or None,
        day_number(first) if first else None,
        day_number(last) if last else None,
        filters["q"],
    )


def audiences_named(visit: Visit, repository: str) -> list[str]:
    """After a rename, the runs and the viewer's session may know it by different names."""
    id = (visit.viewer.repositories or {}).get(repository)
    return [
        audience
        for audience, (name, _) in visit.audiences.items()
        if name.lower() == repository.lower() or key_of(audience) == str(id)
    ]
