"""One narrow row for each run, derived from its record, with all that lists, searches and figures need."""

from typing import Any

from sqlalchemy import Connection, func, insert, select

from pipeline.runs.causes import cause_of
from pipeline.runs.change import Change, Repository
from pipeline.runs.run import Run
from pipeline.runs.states import WORKING, State
from pipeline.store.database import Database, storable
from pipeline.store.records import read_change, read_run
from pipeline.store.searching import words
from pipeline.store.tables import changes, runs, summaries

DAY = 86_400
_BATCH = 500
_UNCONCLUDED = {*WORKING, State.AWAITING_PLAN, State.VERIFIED, State.ANSWERED}


def repository_key(repository: Repository) -> str:
    """A name can change, or pass to another repository, so the id stands for it wherever it is known."""
    return str(repository.id or repository.name)


def audience(key: str, *, writers_only: bool) -> str:
    return f"{'w' if writers_only else 'r'}:{key}"


def audience_of(change: Change) -> str:
    """Who may see its runs. Reading a repository is no licence to read a ticket that is kept from it."""
    secured = change.ticket is not None and (change.ticket.secured or change.ticket.confidential)
    return audience(repository_key(change.repository), writers_only=secured)


def key_of(audience: str) -> str:
    return audience[2:]


def change_summary(change: Change) -> tuple[str, str, str]:
    """All that its runs' rows take from a change: its audience, its repository and its words."""
    name, pull = change.repository.name, change.pull or change.verified_pull
    numbers = [
        f"{name}#{number}" for number in (change.issue, change.asked_on, pull and pull.number) if number
    ]
    texts = (change.title, *(numbers or [name]), change.ticket.key if change.ticket else None, change.branch)
    return audience_of(change), name, " ".join(filter(None, texts))


def summary_row(run: Run, change: Change) -> dict[str, Any]:
    seen_by, repository, text = change_summary(change)
    asked, cause = run.created_at.timestamp(), cause_of(run)
    concluded = run.state not in _UNCONCLUDED and run.request.kind not in ("verify", "answer")
    return {
        "created_at": asked,
        "run": run.id,
        "audience": seen_by,
        "repository": repository,
        "day": int(asked // DAY),
        "state": run.state.value,
        "verdict": run.proof.verdict.value if run.proof else None,
        "cause": cause.value if cause else None,
        "model": storable(run.work.model or "")[:200],
        "concluded": concluded and not run.taken_up_by,
        "wait_ms": max(round((run.published_at.timestamp() - asked) * 1000), 0) if run.published_at else None,
        "cost_usd": run.usage.cost_usd,
        "priced_usd": run.usage.priced_usd,
        "tokens": run.usage.input_tokens + run.usage.output_tokens,
        "words": words(text, run.id, run.request.by, *(each.by for each in run.approvals)),
    }


def summarise_all(connection: Connection) -> None:
    """After a migration, for the runs that have no row."""
    lacking = select(runs.c.id, runs.c.record, changes.c.data).join_from(runs, changes)
    lacking = lacking.where(~select(summaries.c.run).where(summaries.c.run == runs.c.id).exists())
    after = ""
    while rows := connection.execute(
        lacking.where(runs.c.id > after).order_by(runs.c.id).limit(_BATCH)
    ).all():
        found = [summary_row(read_run(row.record), read_change(row.data)) for row in rows]
        connection.execute(insert(summaries), found)
        after = rows[-1].id


def audiences(database: Database) -> dict[str, tuple[str, str]]:
    """Each that has runs, with its repository's name and one of its runs. Hops along the index."""
    found = select(func.min(summaries.c.audience).label("audience")).cte(recursive=True)
    following = select(func.min(summaries.c.audience)).where(summaries.c.audience > found.c.audience)
    found = found.union_all(select(following.scalar_subquery()).where(found.c.audience.is_not(None)))
    latest = select(summaries.c.run).where(summaries.c.audience == found.c.audience)
    sample = latest.order_by(summaries.c.day.desc()).limit(1).correlate(found).scalar_subquery()
    named = summaries.alias()
    query = select(found.c.audience, named.c.repository, named.c.run).join_from(
        found, named, named.c.run == sample
    )
    with database.read() as connection:
        return {row[0]: (row[1], row[2]) for row in connection.execute(query)}
