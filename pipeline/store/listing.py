"""Runs as the pages list them: filtered, and paged by position rather than by offset."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select, tuple_

from pipeline.runs.change import Change
from pipeline.runs.evidence import Verdict
from pipeline.runs.run import Run
from pipeline.runs.states import UNFINISHED, State
from pipeline.runs.status import Cause
from pipeline.store.database import Database, storable
from pipeline.store.records import Entry, read_change, read_entry, read_run
from pipeline.store.searching import matching
from pipeline.store.summaries import DAY
from pipeline.store.tables import changes, runs, summaries, timeline

Position = tuple[float, str]


@dataclass(frozen=True)
class Selection:
    """None means any."""

    audiences: Collection[str] | None = None
    states: Collection[State] | None = None
    verdict: Verdict | None = None
    cause: Cause | None = None
    model: str | None = None
    first_day: int | None = None
    """Days count from 1970, in UTC."""
    last_day: int | None = None
    text: str = ""


def position(run: Run) -> Position:
    return run.created_at.timestamp(), run.id


def list_runs(
    database: Database,
    selection: Selection,
    limit: int,
    start: Position | None = None,
    *,
    newer: bool = False,
) -> list[tuple[Run, Change]]:
    """The runs next to `start`, nearest first."""
    keys = (summaries.c.created_at, summaries.c.run)
    finding = select(summaries.c.run).where(*_conditions(selection))
    if start:
        finding = finding.where(tuple_(*keys) > start if newer else tuple_(*keys) < start)
    finding = finding.order_by(*(keys if newer else (key.desc() for key in keys))).limit(limit)
    records = select(runs.c.id, runs.c.record, changes.c.data).join_from(runs, changes)
    with database.read() as connection:
        ids = connection.scalars(finding).all()
        rows = {row.id: row for row in connection.execute(records.where(runs.c.id.in_(ids)))}
    return [(read_run(rows[id].record), read_change(rows[id].data)) for id in ids if id in rows]


def count_by_state(database: Database, selection: Selection) -> dict[State, int]:
    counting = select(summaries.c.state, func.count()).where(*_conditions(selection))
    with database.read() as connection:
        return {State(row[0]): row[1] for row in connection.execute(counting.group_by(summaries.c.state))}


def _conditions(selection: Selection) -> list[ColumnElement[bool]]:
    # Walking the narrow rows in time order beats any index but for the few runs that are still open.
    # Adding "" to a column keeps the planner from its index.
    row = summaries.c
    conditions = matching(row.words, selection.text)
    if selection.states is not None:
        few = set(selection.states) <= {*UNFINISHED, State.IN_REVIEW}
        conditions.append((row.state if few else row.state + "").in_([s.value for s in selection.states]))
    if selection.verdict:
        conditions.append(row.verdict == selection.verdict.value)
    if selection.cause:
        conditions.append(row.cause == selection.cause.value)
    if selection.model is not None:
        conditions.append(row.model == storable(selection.model))
    if selection.first_day is not None:
        conditions.append(row.created_at >= selection.first_day * DAY)
    if selection.last_day is not None:
        conditions.append(row.created_at < (selection.last_day + 1) * DAY)
    if selection.audiences is not None:
        conditions.append((row.audience + "").in_(selection.audiences))
    return conditions


def audit_trails(database: Database, ids: Collection[str]) -> dict[str, list[Entry]]:
    query = select(timeline).where(timeline.c.run.in_(ids), timeline.c.kind.in_(["state", "audit"]))
    trails = defaultdict(list)
    with database.read() as connection:
        for row in connection.execute(query.order_by(timeline.c.id)):
            trails[row.run].append(read_entry(row))
    return trails
