"""Looking up changes, runs and their timelines."""

import re
from collections.abc import Collection

from sqlalchemy import ColumnElement, and_, delete, func, or_, select

from pipeline.errors import UsageError
from pipeline.runs.change import VERIFYING, Change
from pipeline.runs.run import Run
from pipeline.runs.states import UNFINISHED, State
from pipeline.store.database import Database
from pipeline.store.records import AttachmentName, Entry, read_change, read_entry, read_run
from pipeline.store.spending import forget_past_months
from pipeline.store.tables import attachments, changes, runs, timeline


class Changes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def _where(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Change]:
        query = select(changes.c.data).where(*conditions).order_by(changes.c.created_at.desc()).limit(limit)
        with self._database.read() as connection:
            return [read_change(data) for data in connection.scalars(query)]

    def _newest(self, *conditions: ColumnElement[bool]) -> Change | None:
        return next(iter(self._where(*conditions, limit=1)), None)

    def get(self, id: str) -> Change | None:
        return self._newest(changes.c.id == id)

    def on_subject(self, subject: str, repository: str | None = None) -> Change | None:
        """The newest, open or not."""
        here = [changes.c.repository == repository] if repository else []
        return self._newest(changes.c.subject == subject, *here)

    def all_on_subject(self, subject: str) -> list[Change]:
        """Newest first, in any repository."""
        return self._where(changes.c.subject == subject)

    def with_pull(self, repository: str, number: int) -> Change | None:
        return self._newest(changes.c.repository == repository, changes.c.pull == number)

    def with_commit(self, repository: str, head: str, branch: str | None) -> Change | None:
        """The change that Fixbox made this commit for, or that is open on this branch."""
        made = changes.c.id.in_(select(runs.c.change).where(runs.c.head == head))
        named = [and_(changes.c.branch == branch, changes.c.state == "open")] if branch else []
        return self._newest(changes.c.repository == repository, or_(made, *named))

    def misnamed(self, repository_id: int, name: str) -> list[Change]:
        return self._where(changes.c.repository_id == repository_id, changes.c.repository != name)

    def namesakes(self, repository_id: int, name: str) -> list[Change]:
        return self._where(changes.c.repository == name, changes.c.repository_id != repository_id)

    def unfinished(self, repository_prefix: str) -> list[Change]:
        under_way = changes.c.id.in_(select(runs.c.change).where(runs.c.state.in_(UNFINISHED)))
        return self._where(under_way, changes.c.repository.startswith(repository_prefix, autoescape=True))

    def forget_before(self, moment: float) -> None:
        """Remove changes untouched since then, with their runs. What is under way or in review stays."""
        with self._database.write() as connection:
            forget_past_months(connection)
        alive = select(runs.c.change).where(runs.c.state.in_([*UNFINISHED, State.IN_REVIEW]))
        old = select(changes.c.id).where(changes.c.updated_at < moment, changes.c.id.not_in(alive))
        while True:  # in small transactions, so that webhooks are not kept waiting
            with self._database.write() as connection:
                if not connection.execute(delete(changes).where(changes.c.id.in_(old.limit(200)))).rowcount:
                    return


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def _where(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[tuple[Run, Change]]:
        query = (
            select(runs.c.record, changes.c.data)
            .join_from(runs, changes)
            .where(*conditions)
            .order_by(runs.c.created_at.desc())
            .limit(limit)
        )
        with self._database.read() as connection:
            rows = connection.execute(query)
            return [(read_run(run), read_change(change)) for run, change in rows]

    def get(self, id: str) -> tuple[Run, Change] | None:
        return next(iter(self._where(runs.c.id == id)), None)

    def find(self, typed: str) -> tuple[Run, Change]:
        """By its id, or by the start of it."""
        start = typed.strip().lower()
        plausible = re.fullmatch("[0-9a-f]+", start)
        found = self._where(runs.c.id >= start, runs.c.id < start + "g", limit=2) if plausible else []
        if len(found) > 1:
            raise UsageError(f"More than one run starts with {typed!r}; type more of its id.")
        if not found:
            raise UsageError(f"There is no run {typed!r}; `fixbox runs` lists them.")
        return found[0]

    def newest(
        self,
        *,
        repositories: Collection[str] | None = None,
        states: Collection[State] | None = None,
        before: Run | None = None,
        limit: int | None = None,
    ) -> list[tuple[Run, Change]]:
        conditions: list[ColumnElement[bool]] = []
        if repositories is not None:
            conditions.append(runs.c.repository.in_(repositories))
        if states is not None:
            conditions.append(runs.c.state.in_([state.value for state in states]))
        if before:
            conditions.append(runs.c.created_at < before.created_at.timestamp())
        return self._where(*conditions, limit=limit)

    def of_change(self, change: str) -> list[Run]:
        """Oldest first."""
        return [run for run, _ in reversed(self._where(runs.c.change == change))]

    def state(self, id: str) -> State:
        with self._database.read() as connection:
            return State(connection.execute(select(runs.c.state).where(runs.c.id == id)).scalar_one())

    def counts(self) -> dict[str, int]:
        query = select(runs.c.state, func.count()).group_by(runs.c.state)
        with self._database.read() as connection:
            return {state.value: 0 for state in State} | {row[0]: row[1] for row in connection.execute(query)}

    def spending(self) -> tuple[float, int]:
        with self._database.read() as connection:
            cost, tokens = connection.execute(
                select(func.sum(runs.c.cost_usd), func.sum(runs.c.tokens))
            ).one()
        return cost or 0.0, int(tokens or 0)

    def triggered(self, trigger: str) -> Run | None:
        return next((run for run, _ in self._where(runs.c.trigger == trigger)), None)

    def attachment(self, run: str, name: AttachmentName) -> bytes | None:
        query = select(attachments.c.content).where(attachments.c.run == run, attachments.c.name == name)
        with self._database.read() as connection:
            content: bytes | None = connection.scalar(query)
        return content

    def timeline(self, run: str, *, after: int = 0, limit: int = 500) -> list[Entry]:
        return self._entries(timeline.c.run == run, after, limit)

    def change_timeline(self, change: str, *, after: int) -> list[Entry]:
        return self._entries(timeline.c.run.in_(select(runs.c.id).where(runs.c.change == change)), after, 500)

    def last_entry(self) -> int:
        with self._database.read() as connection:
            return connection.scalar(select(func.max(timeline.c.id))) or 0

    def _entries(self, whose: ColumnElement[bool], after: int, limit: int) -> list[Entry]:
        query = select(timeline).where(whose, timeline.c.id > after).order_by(timeline.c.id).limit(limit)
        with self._database.read() as connection:
            return [read_entry(row) for row in connection.execute(query)]

    def started_since(
        self, repository: str, moment: float, subject: str | None = None, *, unasked: bool = False
    ) -> list[float]:
        """When each recent run began, oldest first: the verifications that nobody asked for, or the rest."""
        query = select(runs.c.created_at).where(runs.c.repository == repository, runs.c.created_at > moment)
        query = query.where(runs.c.trigger.startswith(VERIFYING) == unasked)
        if subject:
            query = query.join_from(runs, changes).where(changes.c.subject == subject)
        with self._database.read() as connection:
            return list(connection.scalars(query.order_by(runs.c.created_at)))
