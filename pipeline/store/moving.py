"""Moving an SQLite database's history into PostgreSQL."""

import sqlite3
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, Table, delete, func, insert, select, text
from sqlalchemy.exc import IntegrityError

from pipeline.errors import UsageError
from pipeline.store import tables
from pipeline.store.acting import operators_act
from pipeline.store.audit import Action, append_acts, append_records
from pipeline.store.backups import checked_copy, hand_over, out_of_use, set_aside
from pipeline.store.database import Database
from pipeline.store.location import FILE_NAME, is_set_up
from pipeline.store.migrations import migrate_locked

_BATCH = 200
_MAY_BE_THERE = (tables.deliveries, tables.jobs)
"""A service that was started on PostgreSQL first has timers, and may have fetched a delivery again."""


@dataclass(frozen=True)
class MovedHistory:
    runs: int
    deliveries: int
    kept: Path | None
    """The new name of the home's own file. Any other is a backup, and is left as it was."""


def history_left_behind(database: Database, home: Path) -> str | None:
    """What to tell an operator who has switched to PostgreSQL and left work in SQLite."""
    file = home / FILE_NAME
    if database.is_sqlite or not file.is_file():
        return None
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as old:
        counting = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM deliveries)"
        runs, deliveries = old.execute(counting).fetchone()
        if runs or deliveries:
            return (
                f"{file} holds history that PostgreSQL lacks (runs: {runs}, deliveries: {deliveries}); "
                "stop Fixbox and run `fixbox move-history`, or remove that file."
            )
    return None


def move_history(file: Path, target: Database, home: Path) -> MovedHistory:
    """In one transaction. What PostgreSQL holds stays, and its audit records follow the older ones."""
    if target.is_sqlite:
        raise UsageError("The database in use is SQLite; set `database_url` to the PostgreSQL to move to.")
    if not file.is_file():
        raise UsageError(f"There is no {file} to move; check FIXBOX_HOME, or name the file.")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    own = home / FILE_NAME
    is_own = own.exists() and file.samefile(own)
    with (
        out_of_use(file, home) if is_own else nullcontext(),
        nullcontext(file) if is_own else checked_copy(file, beside=own) as working,
    ):
        source = Database(working)
        try:
            if not is_set_up(source):
                raise UsageError(f"{file} is not a Fixbox database; name the one to move.")
            migrate_locked(target)
            migrate_locked(source)
            hand_over(source)
            with source.read() as reading, target.write() as writing:
                counts = _copy_all(reading, target, writing)
                said = f"Moved the history in {file} here (runs: {counts[0]}, deliveries: {counts[1]})."
                append_acts(writing, [operators_act(Action.MOVE_HISTORY, said)])
        except IntegrityError as error:
            detail = str(error.orig).strip().splitlines()[-1].removeprefix("DETAIL:").strip()
            raise UsageError(
                f"{target.name} holds some of that work already ({detail}); nothing was moved, "
                "so name an empty database."
            ) from None
        finally:
            source.engine.dispose()
        return MovedHistory(*counts, set_aside(own.resolve(), "moved") if is_own else None)


def _copy_all(reading: Connection, target: Database, writing: Connection) -> tuple[int, int]:
    writing.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
    writing.execute(text(f"LOCK TABLE {', '.join(tables.metadata.tables)} IN EXCLUSIVE MODE"))
    later = [
        dict(row) for row in writing.execute(select(tables.audit).order_by(tables.audit.c.id)).mappings()
    ]
    writing.execute(delete(tables.audit))
    for table in tables.metadata.sorted_tables:
        _copy(reading, target, writing, table)
    append_records(writing, later)
    runs, deliveries = (
        reading.execute(select(func.count()).select_from(table)).scalar_one()
        for table in (tables.runs, tables.deliveries)
    )
    return runs, deliveries


def _copy(reading: Connection, target: Database, writing: Connection, table: Table) -> None:
    query, adding = select(table), insert(table)
    if table is tables.timeline:  # numbered anew, in the same order
        query = select(*(column for column in table.c if column.name != "id")).order_by(table.c.id)
    elif table is tables.facts:  # the older cursors win, so that nothing between the two is missed
        upsert = target.insert(table)
        adding = upsert.on_conflict_do_update(
            index_elements=["topic", "name"],
            set_={"data": upsert.excluded.data},
            where=table.c.topic == "cursor",
        )
    elif table in _MAY_BE_THERE:
        adding = target.insert(table).on_conflict_do_nothing()
    rows = reading.execute(query).mappings()
    for batch in rows.partitions(10 if table is tables.attachments else _BATCH):
        writing.execute(adding, [dict(row) for row in batch])
