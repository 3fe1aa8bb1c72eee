"""The audit trail. It is only added to, retention leaves it alone, and each record seals those before it."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select, text

from pipeline.runs.causes import cause_of
from pipeline.runs.identifiers import now
from pipeline.runs.run import Run
from pipeline.runs.status import Answered, Failed, NoChange
from pipeline.store.database import Database, storable
from pipeline.store.tables import audit

COLUMNS = tuple(column.name for column in audit.c)
AuditRecord = dict[str, Any]
"""A row, by `COLUMNS`. An export holds exactly this, so that it can be verified anywhere."""

_BATCH = 1000
_ADVISORY_LOCK = 0x_F1B0_0002


class Action(StrEnum):
    REQUEST = "request"
    STATE = "state"
    APPROVE_PLAN = "approve_plan"
    APPROVE_PUBLISH = "approve_publish"
    APPROVE_MERGE = "approve_merge"
    REQUEST_CHANGES = "request_changes"
    DISMISS = "dismiss"
    REJECT = "reject"
    CANCEL = "cancel"
    MERGE = "merge"
    NOTE = "note"
    BUDGET = "budget"
    PAUSE = "pause"
    RESUME = "resume"
    LINK = "link"
    REVOKE_LINKS = "revoke_links"
    ROTATE_KEY = "rotate_key"
    BACKUP = "backup"
    RESTORE = "restore"
    MOVE_HISTORY = "move_history"


def timestamp(moment: datetime) -> str:
    """Of one width, so that it sorts as text."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Act:
    action: Action
    text: str
    actor: str | None = None
    """None for what Fixbox did by its own rules."""
    via: str | None = None
    account: str | None = None
    """For the command line, the operating system's user and host."""
    repository: str | None = None
    change: str | None = None
    run: str | None = None
    state: str | None = None
    at: str = field(default_factory=lambda: timestamp(now()))


@dataclass(frozen=True)
class AuditFilter:
    """None or empty means any."""

    after: int = 0
    since: datetime | None = None
    before: datetime | None = None
    repository: str | None = None
    actor: str | None = None
    actions: Collection[Action] = ()
    run_prefix: str | None = None
    runs: Collection[str] | None = None


def lasting_reason(run: Run) -> str:
    """A fixer's words and a test's output may quote a ticket or the source, so retention must take them."""
    if isinstance(run.status, NoChange | Failed | Answered):
        return f"Cause: {cause}." if (cause := cause_of(run)) else ""
    return run.reason or ""


def seal(previous: str, record: Mapping[str, Any]) -> str:
    content = json.dumps([previous, *(record[name] for name in COLUMNS[:-1])], separators=(",", ":"))
    return hashlib.sha256(content.encode()).hexdigest()


def why_broken(previous: AuditRecord | None, record: AuditRecord) -> str | None:
    """`previous` is None for the first record of all."""
    expected = previous["id"] + 1 if previous else 1
    if record["id"] != expected:
        return f"Record {record['id']} stands where record {expected} should."
    if record["hash"] != seal(previous["hash"] if previous else "", record):
        return f"Record {record['id']} is not as it was written."
    return None


def append_acts(connection: Connection, acts: Iterable[Act]) -> None:
    append_records(connection, map(vars, acts))


def append_records(connection: Connection, records: Iterable[Mapping[str, Any]]) -> None:
    """Numbers and seals them. Call it last in a transaction, since other writers then wait for its end.

    That wait is what makes numbers appear in order and without gaps, which an export's cursor relies on.
    """
    if connection.dialect.name != "sqlite":
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
    newest = select(audit.c.id, audit.c.hash).order_by(audit.c.id.desc()).limit(1)
    number, previous = connection.execute(newest).first() or (0, "")
    remaining = iter(records)
    while batch := list(islice(remaining, _BATCH)):
        rows = []
        for record in batch:
            row: AuditRecord = {name: record[name] and storable(str(record[name])) for name in COLUMNS[1:-1]}
            row["id"] = number = number + 1
            row["hash"] = previous = seal(previous, row)
            rows.append(row)
        connection.execute(insert(audit), rows)


class AuditTrail:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, act: Act) -> None:
        with self._database.write() as connection:
            append_acts(connection, [act])

    def get(self, id: int) -> AuditRecord | None:
        with self._database.read() as connection:
            row = connection.execute(select(audit).where(audit.c.id == id)).first()
        return dict(zip(COLUMNS, row, strict=True)) if row else None

    def last(self) -> AuditRecord | None:
        with self._database.read() as connection:
            id = connection.scalar(select(func.max(audit.c.id)))
        return self.get(id) if id else None

    def batches(self, wanted: AuditFilter) -> Iterator[Sequence[AuditRecord]]:
        """Oldest first. No transaction stays open while a slow reader takes a batch."""
        query, after = select(audit).where(*_conditions(wanted)).order_by(audit.c.id), wanted.after
        while True:
            with self._database.read() as connection:
                rows = connection.execute(query.where(audit.c.id > after).limit(_BATCH)).all()
            if not rows:
                return
            yield [dict(zip(COLUMNS, row, strict=True)) for row in rows]
            after = rows[-1].id

    def records(self, after: int = 0) -> Iterator[AuditRecord]:
        return (record for batch in self.batches(AuditFilter(after)) for record in batch)


def _conditions(wanted: AuditFilter) -> Iterator[ColumnElement[bool]]:
    row = audit.c
    if wanted.since:
        yield row.at >= timestamp(wanted.since)
    if wanted.before:
        yield row.at < timestamp(wanted.before)
    if wanted.repository:
        yield func.lower(row.repository) == func.lower(storable(wanted.repository))
    if wanted.actor:
        name = storable(wanted.actor)
        yield (func.lower(row.actor) == func.lower(name)) | row.account.icontains(name, autoescape=True)
    if wanted.actions:
        yield row.action.in_([action.value for action in wanted.actions])
    if wanted.run_prefix:
        yield row.run.startswith(storable(wanted.run_prefix), autoescape=True)
    if wanted.runs is not None:
        yield row.run.in_(wanted.runs)
