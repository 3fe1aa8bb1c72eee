"""Every delivery that the viewer may see, with what came of it."""

import re
from typing import get_args

from starlette.responses import Response

from dashboard.access import is_administrator
from dashboard.filters import LONGEST_SEARCH
from dashboard.visit import Problem, Visit
from pipeline.store.deliveries import Delivery, DeliveryState, Sight
from pipeline.store.summaries import key_of

PAGE = 50
_TURNED_DOWN_SHOWN = 8
_LABELS = ("issues.labeled", "pull_request.labeled", "task")
_COMMANDS = (
    *("issue_comment.created", "pull_request_review_comment.created"),
    *("ticket_changed", "ticket_commented", "automation_asked"),
)


def sight_of(visit: Visit) -> Sight | None:
    viewer = visit.viewer
    if is_administrator(visit.services, viewer):
        return None
    keys = {name: key_of(audience) for audience, (name, _) in visit.audiences.items()}
    keys |= {name: str(id) for name, id in (viewer.repositories or {}).items()}
    return Sight(list(keys), [name for name, key in keys.items() if viewer.writes_to(key)], "github")


def turned_down(visit: Visit) -> list[Delivery]:
    deliveries = visit.services.store.deliveries
    return deliveries.turned_down(_TURNED_DOWN_SHOWN, sight_of(visit), _LABELS, _COMMANDS)


def page(visit: Visit) -> Response:
    filters = {name: visit.query(name) for name in ("q", "state", "source")}
    start = re.fullmatch(r"([0-9]{1,12}\.[0-9]{1,20})-(.+)", visit.query("before"), re.DOTALL)
    wrong = {
        "q": len(filters["q"]) > LONGEST_SEARCH,
        "state": filters["state"] not in ("", *get_args(DeliveryState)),
        "before": visit.query("before") and not start,
    }
    for name in filter(wrong.get, wrong):
        raise Problem(400, "bad_address", name)
    sight = sight_of(visit)
    found = visit.services.store.deliveries.recent(
        PAGE + 1,
        sight,
        text=filters["q"],
        equal={name: filters[name] for name in ("state", "source") if filters[name]},
        before=(float(start[1]), start[2]) if start else None,
    )
    return visit.page(
        "deliveries.html",
        deliveries=found[:PAGE],
        filters=filters,
        older=f"{found[PAGE - 1].received_at!r}-{found[PAGE - 1].id}" if found[PAGE:] else None,
        paged=bool(start),
        sees_all=sight is None,
        kept_days=visit.services.settings.retention.delivery_days,
    )
