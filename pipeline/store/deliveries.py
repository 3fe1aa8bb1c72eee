"""Every event we acknowledged, and what came of it."""

import time
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, delete, func, select, tuple_, update

from pipeline.store.database import Database, storable
from pipeline.store.searching import matching, words
from pipeline.store.tables import deliveries, jobs

DeliveryState = Literal["pending", "done", "ignored", "failed"]

NO_COMMAND = "It holds no command."
"""Why most comments are ignored. Any may be a reply to Fixbox's question, so each gets as far as a job."""

_BURST, _BURST_SECONDS = 8, 0.04
"""So many in so short a time are a burst. On a fast disk they come in several small batches."""


@dataclass(frozen=True)
class Delivery:
    id: str
    """The sender's own id, after the name of its source and a colon."""
    source: str
    event: str
    repository: str | None = None
    key: str | None = None
    """Facts from the signed body. The id travels in a header, which anyone can change in a replay."""
    data: str | None = None
    """The event as JSON, until it has been acted on."""
    state: DeliveryState = "pending"
    reason: str | None = None
    received_at: float = 0
    about: str | None = None
    """Its issue or ticket, its label and its sender, which outlast `data`. Untrusted."""


@dataclass(frozen=True)
class Sight:
    """The repositories whose deliveries someone may see."""

    readable: Collection[str]
    writable: Collection[str]
    """Only writers see a tracker's, since its tickets may be secured."""
    forge: str


_FIELDS = select(*(column for column in deliveries.c if column.name != "words"))


class Deliveries:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = database.insert(deliveries).on_conflict_do_nothing().returning(deliveries.c.id)
        self._enqueue = database.insert(jobs).values(kind="delivery", due_at=database.now)
        self.burst_at = float("-inf")
        """When, by the monotonic clock, this process last stored many deliveries at once."""
        self._arrivals = deque([float("-inf")] * _BURST, _BURST)

    def add(self, batch: Sequence[Delivery]) -> set[str]:
        """Store deliveries and their jobs in one transaction. Returns the ids that were new."""
        now, arrived = time.time(), time.monotonic()
        self._arrivals.extend([arrived] * len(batch))
        if is_burst := self._arrivals[0] > arrived - _BURST_SECONDS:
            self.burst_at = arrived  # before the commit too, or the sweeper could take up its jobs first
        rows = [
            {name: storable(value) if isinstance(value, str) else value for name, value in vars(item).items()}
            | {"received_at": now}
            | {"words": words(item.id, item.event, item.repository, item.about, item.reason)}
            for item in batch
        ]
        with self._database.write() as connection:
            new = set(connection.scalars(self._insert, rows))
            if due := new & {row["id"] for row in rows if row["state"] == "pending"}:
                connection.execute(self._enqueue.on_conflict_do_nothing(), [{"subject": id} for id in due])
        if is_burst:
            self.burst_at = time.monotonic()
        self._database.scheduled.set()
        return new

    def get(self, id: str) -> Delivery | None:
        with self._database.read() as connection:
            row = connection.execute(_FIELDS.where(deliveries.c.id == id)).first()
        return Delivery(**row._asdict()) if row else None

    def settle(self, id: str, state: DeliveryState, reason: str) -> None:
        settling = update(deliveries).where(deliveries.c.id == id, deliveries.c.state == "pending")
        kept = deliveries.c.data if state == "failed" else None
        found_by = deliveries.c.words + words(reason)
        with self._database.write() as connection:
            connection.execute(
                settling.values(state=state, reason=storable(reason), data=kept, words=found_by)
            )

    def set_repository(self, id: str, repository: str) -> None:
        self._learn(id, "repository", repository)

    def rename(self, old: str, new: str) -> None:
        """They are shown by name, and another repository may take the old one."""
        with self._database.write() as connection:
            connection.execute(
                update(deliveries).where(deliveries.c.repository == old).values(repository=new)
            )

    def describe(self, id: str, about: str) -> None:
        self._learn(id, "about", storable(about))

    def _learn(self, id: str, column: str, text: str) -> None:
        values = {column: text, "words": deliveries.c.words + words(text)}
        with self._database.write() as connection:
            connection.execute(update(deliveries).where(deliveries.c.id == id).values(values))

    def recent(
        self,
        limit: int = 50,
        sight: Sight | None = None,
        *,
        text: str = "",
        equal: Mapping[str, str] | None = None,
        before: tuple[float, str] | None = None,
    ) -> list[Delivery]:
        """Newest first. `equal` gives the values that columns must have."""
        conditions = matching(deliveries.c.words, text)
        conditions += [deliveries.c[name] == storable(value) for name, value in (equal or {}).items()]
        if before:
            conditions += [
                deliveries.c.received_at <= before[0],
                tuple_(deliveries.c.received_at, deliveries.c.id) < (before[0], storable(before[1])),
            ]
        return self._newest(limit, sight, conditions)

    def turned_down(
        self, limit: int, sight: Sight | None, labels: Collection[str], commands: Collection[str]
    ) -> list[Delivery]:
        """Those that failed, and ignored events of these kinds: any label, and any command that was read."""
        row = deliveries.c
        asked = row.event.in_(labels) | (
            row.event.in_(commands) & row.key.is_not(None) & (row.reason != NO_COMMAND)
        )
        return self._newest(limit, sight, [(row.state == "failed") | ((row.state == "ignored") & asked)])

    def _newest(
        self, limit: int, sight: Sight | None, conditions: list[ColumnElement[bool]]
    ) -> list[Delivery]:
        row = deliveries.c
        query = _FIELDS.where(*conditions).order_by(row.received_at.desc(), row.id.desc()).limit(limit)
        if sight:
            where = row.repository + ""  # keeps the planner to the index that is in time order
            query = query.where(
                where.in_(sight.writable) | (where.in_(sight.readable) & (row.source == sight.forge))
            )
        with self._database.read() as connection:
            return [Delivery(**found._asdict()) for found in connection.execute(query)]

    def any_pending(self, repository: str, since: float, until: float) -> bool:
        """Whether one that arrived in that time, and may be about this repository, is yet to be acted on."""
        query = select(deliveries.c.id).where(
            deliveries.c.received_at.between(since, until),
            deliveries.c.state == "pending",
            (deliveries.c.repository == repository) | deliveries.c.repository.is_(None),
        )
        with self._database.read() as connection:
            return connection.execute(query.limit(1)).first() is not None

    def counts(self) -> list[tuple[str, str, int]]:
        by = (deliveries.c.source, deliveries.c.state)
        with self._database.read() as connection:
            return [(a, b, n) for a, b, n in connection.execute(select(*by, func.count()).group_by(*by))]

    def forget_before(self, moment: float) -> None:
        old = delete(deliveries).where(deliveries.c.received_at < moment, deliveries.c.state != "pending")
        with self._database.write() as connection:
            connection.execute(old)
