"""Small named values that all processes share: installations, workers, cursors, pauses."""

import json
import time
from typing import Any

from sqlalchemy import Connection, delete, insert, select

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

    def put(self, topic: str, name: str, value: Any, *, replace: bool = True) -> bool:
        """Returns whether it was written."""
        data = json.dumps(value)
        adding = self._database.insert(facts).values(topic=topic, name=name, data=data)
        if replace:
            adding = adding.on_conflict_do_update(index_elements=["topic", "name"], set_={"data": data})
        else:
            adding = adding.on_conflict_do_nothing()
        with self._database.write() as connection:
            return connection.execute(adding.returning(facts.c.name)).first() is not None

    def remove(self, topic: str, name: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(facts).where(facts.c.topic == topic, facts.c.name == name))

    def workers(self) -> dict[str, Any]:
        """If the clock has stepped back, one that was last seen an hour from now counts as an hour old."""
        now = time.time()
        found = self.all("worker").items()
        return {name: each | {"seen_at": now - abs(now - each["seen_at"])} for name, each in found}

    @property
    def paused(self) -> bool:
        return bool(self.get("operator", "paused"))

    def paused_repositories(self) -> list[str]:
        return list(self.all("paused").values())

    def is_paused(self, repository: str) -> bool:
        """By itself, or with all the rest."""
        return self.paused or self.get("paused", repository.lower()) is not None

    def set_paused(self, paused: bool, repository: str | None = None) -> None:
        if repository is None:
            self.put("operator", "paused", paused)
        elif paused:
            self.put("paused", repository.lower(), repository)
        else:
            self.remove("paused", repository.lower())

    @property
    def repositories_changed_at(self) -> float:
        """A session's list of repositories that is older than this is out of date."""
        return float(self.get("pages", "repositories_changed_at") or 0)

    def note_repositories_changed(self) -> None:
        self.put("pages", "repositories_changed_at", time.time())


def carry_pause(connection: Connection, old: str, new: str) -> None:
    """Renaming a repository does not end its pause."""
    paused = set(connection.scalars(select(facts.c.name).where(facts.c.topic == "paused")))
    if old.lower() in paused and new.lower() not in paused:
        connection.execute(insert(facts).values(topic="paused", name=new.lower(), data=json.dumps(new)))
