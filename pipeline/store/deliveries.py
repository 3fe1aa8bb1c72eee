"""Every event we acknowledged, and what came of it."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import delete, func, select, update

from pipeline.store.database import Database, storable
from pipeline.store.tables import deliveries, jobs

DeliveryState = Literal["pending", "done", "ignored", "failed"]

_BURST = 8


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


class Deliveries:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = database.insert(deliveries).on_conflict_do_nothing().returning(deliveries.c.id)
        self._enqueue = database.insert(jobs).values(kind="delivery", due_at=database.now)
        self.burst_at = float("-inf")
        """When, by the monotonic clock, this process last stored many deliveries at once."""

    def add(self, batch: Sequence[Delivery]) -> set[str]:
        """Store deliveries and their jobs in one transaction. Returns the ids that were new."""
        now = time.time()
        rows = [
            {name: storable(value) if isinstance(value, str) else value for name, value in vars(item).items()}
            | {"received_at": now}
            for item in batch
        ]
        with self._database.write() as connection:
            new = set(connection.scalars(self._insert, rows))
            if due := new & {row["id"] for row in rows if row["state"] == "pending"}:
                connection.execute(self._enqueue.on_conflict_do_nothing(), [{"subject": id} for id in due])
        if len(batch) >= _BURST:
            self.burst_at = time.monotonic()
        self._database.scheduled.set()
        return new

    def get(self, id: str) -> Delivery | None:
        with self._database.read() as connection:
            row = connection.execute(select(deliveries).where(deliveries.c.id == id)).first()
        return Delivery(**row._asdict()) if row else None

    def settle(self, id: str, state: DeliveryState, reason: str) -> None:
        settling = update(deliveries).where(deliveries.c.id == id, deliveries.c.state == "pending")
        kept = deliveries.c.data if state == "failed" else None
        with self._database.write() as connection:
            connection.execute(settling.values(state=state, reason=storable(reason), data=kept))

    def set_repository(self, id: str, repository: str) -> None:
        with self._database.write() as connection:
            connection.execute(update(deliveries).where(deliveries.c.id == id).values(repository=repository))

    def recent(self, limit: int = 50, repositories: Collection[str] | None = None) -> list[Delivery]:
        query = select(deliveries).order_by(deliveries.c.received_at.desc()).limit(limit)
        if repositories is not None:
            query = query.where(deliveries.c.repository.in_(repositories))
        with self._database.read() as connection:
            return [Delivery(**row._asdict()) for row in connection.execute(query)]

    def counts(self) -> list[tuple[str, str, int]]:
        by = (deliveries.c.source, deliveries.c.state)
        with self._database.read() as connection:
            return [(a, b, n) for a, b, n in connection.execute(select(*by, func.count()).group_by(*by))]

    def forget_before(self, moment: float) -> None:
        old = delete(deliveries).where(deliveries.c.received_at < moment, deliveries.c.state != "pending")
        with self._database.write() as connection:
            connection.execute(old)
