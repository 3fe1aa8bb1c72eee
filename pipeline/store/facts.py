"""Small named values that all processes share: installations, workers, cursors, the pause switch."""

import json
import time
from typing import Any

from sqlalchemy import delete, select

from pipeline.store.database import Database
from pipeline.store.tables import facts

WORKER_SILENT_SECONDS = 90
"""A worker that has not announced itself for this long is taken to be gone."""


class Facts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, topic: str, name: str) -> Any:
        with self._database.read() as connection:
            data = connection.scalar(select(facts.c.data).where(facts.c.topic == topic, facts.c.name == name))
        return None if data is None else json.loads(data)

    def all(self, topic: str) -> dict[str, Any]:
        with self._database.read() as connection:
            rows = connection.execute(select(facts).where(facts.c.topic == topic).order_by(facts.c.name))
            return {row.name: json.loads(row.data) for row in rows}

    def put(self, topic: str, name: str, value: Any, *, replace: bool = True) -> None:
        data = json.dumps(value)
        insert = self._database.insert(facts).values(topic=topic, name=name, data=data)
        with self._database.write() as connection:
            connection.execute(
                insert.on_conflict_do_update(index_elements=["topic", "name"], set_={"data": data})
                if replace
                else insert.on_conflict_do_nothing()
            )

    def remove(self, topic: str, name: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(facts).where(facts.c.topic == topic, facts.c.name == name))

    @property
    def paused(self) -> bool:
        return bool(self.get("operator", "paused"))

    def set_paused(self, paused: bool) -> None:
        self.put("operator", "paused", paused)

    @property
    def repositories_changed_at(self) -> float:
        """A session's list of repositories that is older than this is out of date."""
        return float(self.get("pages", "repositories_changed_at") or 0)

    def note_repositories_changed(self) -> None:
        self.put("pages", "repositories_changed_at", time.time())
