"""Runs as the reviewer's pages list them: filtered, and paged by position rather than by offset."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select, tuple_

from pipeline.runs.change import Change
from pipeline.runs.evidence import Verdict
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.store.database import Database, storable
from pipeline.store.records import Entry, read_change, read_entry, read_run
from pipeline.store.tables import changes, runs, timeline

_FEW_TITLES = 500

Position = tuple[float, str]


@dataclass(frozen=True)
class Selection:
    """None means any."""

    repositories: Collection[str] | None = None
    states: Collection[State] | None = None
    verdict: Verdict | None = None
    text: str = ""
    """Part of a title, or the start of a run's id."""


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
    time, keys = runs.c.created_at, (runs.c.created_at, runs.c.id)
    order = keys if newer else tuple(key.desc() for key in keys)
    conditions = _conditions(selection)
    with database.read() as connection:
        if selection.text:
            conditions.append(_matching(connection, storable(selection.text)))
        # The times come from an index alone, so only the rows that are shown get read.
        finding = select(time).where(*conditions).order_by(order[0]).limit(limit)
        if start:
            finding = finding.where(time > start[0] if newer else time < start[0])
            conditions.append(tuple_(*keys) > start if newer else tuple_(*keys) < start)
        times = [*connection.scalars(finding), *([start[0]] if start else [])]
        records = select(runs.c.record, changes.c.data).join_from(runs, changes)
        rows = connection.execute(records.where(time.in_(times), *conditions).order_by(*order).limit(limit))
        return [(read_run(run), read_change(change)) for run, change in rows]


def _conditions(selection: Selection) -> list[ColumnElement[bool]]:
    # An index of its own narrows by one column and reads the rows to test the rest. For many repositories,
    # or two columns at once, it is quicker to walk the overview's index, which has them all in time order.
    # Adding "" to a column keeps the planner from its own index.
    repositories, states, verdict = selection.repositories, selection.states, selection.verdict
    conditions: list[ColumnElement[bool]] = []
    if repositories is not None:
        conditions.append(
            (runs.c.repository + "" if len(repositories) > 5 else runs.c.repository).in_(repositories)
        )
    if states is not None:
        conditions.append(
            (runs.c.state + "" if verdict else runs.c.state).in_([each.value for each in states])
        )
    if verdict:
        conditions.append((runs.c.verdict + "" if states else runs.c.verdict) == verdict.value)
    return conditions


def _matching(connection: Connection, text: str) -> ColumnElement[bool]:
    """Few matching titles are looked up. Many are soon met by walking the runs, newest first."""
    about = changes.alias()
    titled = select(about.c.id).where(about.c.title.icontains(text, autoescape=True))
    found = connection.scalars(titled.limit(_FEW_TITLES + 1)).all()
    is_few = len(found) <= _FEW_TITLES
    by_title = runs.c.change.in_(found) if is_few else titled.where(about.c.id == runs.c.change).exists()
    is_id = re.fullmatch("[0-9a-f]{4,}", text)
    return by_title | runs.c.id.between(text, text + "g") if is_id else by_title


def repository_names(database: Database) -> list[str]:
    """Those that have runs. Hops along the index, where DISTINCT would read all of it."""
    names = select(func.min(runs.c.repository).label("name")).cte(recursive=True)
    following = select(func.min(runs.c.repository)).where(runs.c.repository > names.c.name)
    names = names.union_all(select(following.scalar_subquery()).where(names.c.name.is_not(None)))
    with database.read() as connection:
        return [name for name in connection.scalars(select(names.c.name)) if name is not None]


def audit_trail(database: Database, run: str) -> list[Entry]:
    query = select(timeline).where(timeline.c.run == run, timeline.c.kind.in_(["state", "audit"]))
    with database.read() as connection:
        rows = connection.execute(query.order_by(timeline.c.id))
        return [read_entry(row) for row in rows]
