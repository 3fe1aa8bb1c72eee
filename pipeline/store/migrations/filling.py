"""The audit trail and the ledger of a database from before it had them, read off its runs."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from sqlalchemy import Connection, insert, select

from pipeline.runs.states import State
from pipeline.store.acting import review_in_words
from pipeline.store.audit import Act, Action, append_acts, timestamp
from pipeline.store.records import read_change, read_run
from pipeline.store.summaries import DAY
from pipeline.store.tables import changes, facts, runs, spending, timeline

_ASKED = "Asked for by "
_QUOTING = (State.NO_CHANGE, State.FAILED, State.ANSWERED)
"""Their reasons may quote a ticket or the source, and are left to retention."""


def fill_audit_and_ledger(connection: Connection) -> None:
    append_acts(connection, _timelines(connection))
    append_acts(connection, _reviews(connection))
    if restored := connection.scalar(select(facts.c.data).filter_by(topic="operator", name="restored")):
        append_acts(connection, [Act(**json.loads(restored)["act"])])
    recent = select(runs.c.id, runs.c.repository, runs.c.spent_at, runs.c.tokens, runs.c.record)
    for row in connection.execute(recent.where(runs.c.spent_at > time.time() - 32 * DAY)):
        usage = read_run(row.record).usage
        connection.execute(
            insert(spending),
            {
                "day": int(row.spent_at // DAY),
                "run": row.id,
                "repository": row.repository,
                "usd": usage.cost_usd or usage.priced_usd,
                "unpriced_tokens": row.tokens if usage.cost_usd is None else 0,
            },
        )


def _timelines(connection: Connection) -> Iterator[Act]:
    query = select(timeline, runs.c.repository, runs.c.change).join_from(timeline, runs)
    for row in connection.execute(
        query.where(timeline.c.kind.in_(["state", "audit"])).order_by(timeline.c.id)
    ):
        asked = row.kind == "audit" and row.text.startswith(_ASKED)
        yield Act(
            Action.STATE if row.kind == "state" else Action.REQUEST if asked else Action.NOTE,
            "" if row.state in _QUOTING else row.text,
            actor=row.text.removeprefix(_ASKED).removesuffix(".") if asked else None,
            repository=row.repository,
            change=row.change,
            run=row.run,
            state=row.state,
            at=timestamp(datetime.fromtimestamp(row.at, UTC)),
        )


def _reviews(connection: Connection) -> Iterator[Act]:
    latest = select(runs.c.id).where(runs.c.change == changes.c.id).order_by(runs.c.created_at.desc())
    query = select(changes.c.data, latest.limit(1).scalar_subquery()).where(changes.c.pull.is_not(None))
    for data, run in connection.execute(query.order_by(changes.c.created_at)):
        change = read_change(data)
        where = change.repository
        for review in change.reviews.opinions if change.reviews else ():
            said = review_in_words(review)
            yield Act(*said, where.forge, None, where.name, change.id, run, at=timestamp(review.at))
