"""Writing to a change and its runs: one transaction, with the change locked."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlalchemy import Connection, delete, func, insert, select, update

from pipeline.errors import Interrupted, UsageError
from pipeline.runs.change import COMMAND_LINE, Change
from pipeline.runs.run import Run
from pipeline.runs.states import UNFINISHED, WORKING, State, can_move
from pipeline.runs.status import Status
from pipeline.store.acting import own_account
from pipeline.store.audit import Act, Action, append_acts, lasting_reason
from pipeline.store.database import Database, storable
from pipeline.store.facts import carry_pause
from pipeline.store.jobs import Job, Jobs, Lease
from pipeline.store.records import AttachmentName, EntryKind, change_record, read_change, read_run, run_record
from pipeline.store.spending import Ledger, outlay_between
from pipeline.store.summaries import change_summary, summary_row
from pipeline.store.tables import attachments, changes, runs, spending, summaries, timeline


class Edit:
    def __init__(
        self, connection: Connection, jobs: Jobs, ledger: Ledger, change: Change, lease: Lease | None
    ) -> None:
        self._ledger = ledger
        self._connection = connection
        self._jobs = jobs
        self._lease = lease
        self.change = change
        self.via: str | None = None
        """The front end whose command this edit carries out."""
        self.acts: list[Act] = []
        """For the audit trail, which takes them as the transaction ends."""

    def runs(self) -> list[Run]:
        query = select(runs.c.record).where(runs.c.change == self.change.id).order_by(runs.c.created_at)
        return [read_run(data) for data in self._connection.scalars(query)]

    def run(self, id: str) -> Run:
        query = select(runs.c.record).where(runs.c.id == id, runs.c.change == self.change.id)
        return read_run(self._connection.execute(query).scalar_one())

    def state(self, run: Run) -> State:
        return State(self._connection.execute(select(runs.c.state).where(runs.c.id == run.id)).scalar_one())

    def triggered(self, trigger: str) -> Run | None:
        record = self._connection.scalar(select(runs.c.record).where(runs.c.trigger == trigger))
        return read_run(record) if record else None

    def add(self, run: Run, trigger: str) -> None:
        row = {"id": run.id, "change": run.change, "trigger": trigger, **_run_row(run)}
        self._connection.execute(insert(runs).values(repository=self.change.repository.name, **row))
        self._connection.execute(insert(summaries), summary_row(run, self.change))
        if run.recovered:  # writers can edit the comment that it was read from
            self.audit(run, Action.NOTE, f"A comment claims that {run.request.by} asked for it.")
        else:
            self.audit(run, Action.REQUEST, f"Asked for by {run.request.by}.", run.request.by)
        self._look_again()

    def save(self, run: Run, *, has_spent: bool = False) -> Run:
        """`has_spent` counts what the run has used since it was last saved towards the budgets."""
        if has_spent:
            outlay = outlay_between(self.run(run.id).usage, run.usage)
            self._ledger.add(self._connection, run.id, self.change.repository.name, outlay)
        spent = {"spent_at": time.time()} if has_spent else {}
        self._connection.execute(update(runs).where(runs.c.id == run.id).values(**_run_row(run), **spent))
        self._summarise(run)
        return run

    def _summarise(self, run: Run) -> None:
        row = update(summaries).where(summaries.c.run == run.id)
        self._connection.execute(row, summary_row(run, self.change))

    def move(self, run: Run, status: Status) -> Run:
        state = status.state
        if not can_move(run.state, state):
            raise ValueError(f"a run cannot go from {run.state} to {state}")
        moved = self.save(replace(run, status=status))
        self._add_entry(run, "state", status.reason or "", state)
        self.acts.append(replace(self._act(run, Action.STATE, lasting_reason(moved)), state=state.value))
        if state not in UNFINISHED:
            self.detach(run, "checkpoint")
        if not (run.state in WORKING and state in WORKING):
            self._look_again()
        elif run.state is State.QUEUED or run.reason:  # people were told that it waits
            self.schedule("report")
        self.note_progress()
        return moved

    def _look_again(self) -> None:
        self.save_change(self.change)  # its retention counts from now
        self.schedule("work")
        self.schedule("report")

    def note_progress(self) -> None:
        if self._lease:
            self._jobs.note_progress(self._connection, self._lease)

    def save_change(self, change: Change) -> None:
        before, self.change = self.change, change
        self._connection.execute(update(changes).where(changes.c.id == before.id), _change_row(change))
        if (name := change.repository.name) != before.repository.name:
            self._connection.execute(update(runs).where(runs.c.change == before.id).values(repository=name))
            own = spending.c.run.in_(select(runs.c.id).where(runs.c.change == before.id))
            self._connection.execute(update(spending).where(own).values(repository=name))
            carry_pause(self._connection, before.repository.name, name)
        if change_summary(change) != change_summary(before):
            for run in self.runs():
                self._summarise(run)

    def note(self, run: Run, kind: EntryKind, text: str) -> None:
        if kind == "audit":
            self.audit(run, Action.NOTE, text)
        else:
            self._add_entry(run, kind, text, None)

    def audit(self, run: Run, action: Action, text: str, actor: str | None = None) -> None:
        """Into the audit trail, and the run's timeline."""
        act = self._act(run, action, text)
        if actor:
            act = replace(act, actor=actor, via=self.via)
            if self.via == COMMAND_LINE:
                act = replace(act, account=own_account())
                text += f" Typed as {act.account}."
        self.acts.append(act)
        self._add_entry(run, "audit", text, None)

    def _act(self, run: Run, action: Action, text: str) -> Act:
        return Act(action, text, repository=self.change.repository.name, change=self.change.id, run=run.id)

    def _add_entry(self, run: Run, kind: EntryKind, text: str, state: State | None) -> None:
        entry = {"run": run.id, "at": time.time(), "kind": kind, "text": storable(text)}
        self._connection.execute(insert(timeline), entry | {"state": state and state.value})

    def attach(self, run: Run, name: AttachmentName, content: bytes) -> None:
        self.detach(run, name)
        self._connection.execute(insert(attachments), {"run": run.id, "name": name, "content": content})

    def detach(self, run: Run, name: AttachmentName) -> None:
        self._connection.execute(
            delete(attachments).where(attachments.c.run == run.id, attachments.c.name == name)
        )

    def attachment(self, run: Run, name: AttachmentName) -> bytes | None:
        query = select(attachments.c.content).where(attachments.c.run == run.id, attachments.c.name == name)
        content: bytes | None = self._connection.scalar(query)
        return content

    def schedule(self, kind: Literal["work", "report"]) -> None:
        self._jobs.schedule(self._connection, Job(kind, self.change.id), self.change.repository.name)

    def wake_no_worker(self) -> None:
        self._jobs.mark_sent(self._connection, self.change.id)


class Editor:
    def __init__(self, database: Database, jobs: Jobs, ledger: Ledger) -> None:
        self._database = database
        self._jobs = jobs
        self._ledger = ledger

    @contextmanager
    def edit(self, change: str, lease: Lease | None = None) -> Iterator[Edit]:
        """With a lease, the write is refused unless it is still held."""
        with self._database.write() as connection:
            data = connection.scalar(select(changes.c.data).where(changes.c.id == change).with_for_update())
            if data is None:
                raise Interrupted("The change has passed its retention time and is gone.")
            if lease:
                self._jobs.require(connection, lease)
            yield (edit := Edit(connection, self._jobs, self._ledger, read_change(data), lease))
            if edit.acts:
                append_acts(connection, edit.acts)
        self._database.scheduled.set()

    @contextmanager
    def open(self, draft: Change) -> Iterator[Edit]:
        """Edit the open change on the draft's subject; if there is none, the draft becomes it."""
        with self._database.write() as connection:
            row = _change_row(_as_the_newest(connection, draft))
            data = None
            while data is None:  # the change that we collide with may close before we lock it
                connection.execute(
                    self._database.insert(changes).on_conflict_do_nothing(), {"id": draft.id, **row}
                )
                data = connection.scalar(
                    select(changes.c.data)
                    .filter_by(repository=row["repository"], subject=draft.subject, state="open")
                    .with_for_update()
                )
                if data is None and connection.scalar(select(changes.c.id).filter_by(id=draft.id)):
                    raise UsageError("The change was closed or merged meanwhile; ask for a new fix.")
            edit = Edit(connection, self._jobs, self._ledger, read_change(data), None)
            yield edit
            if edit.change.id == draft.id and not edit.runs():
                connection.execute(delete(changes).where(changes.c.id == draft.id))
            if edit.acts:
                append_acts(connection, edit.acts)
        self._database.scheduled.set()


def _as_the_newest(connection: Connection, draft: Change) -> Change:
    """Changes on a subject are told apart by age, and the clock may have stepped back since the last."""
    latest = connection.scalar(select(func.max(changes.c.created_at)).filter_by(subject=draft.subject))
    if (behind := (latest or 0) - draft.created_at.timestamp()) <= 0:
        return draft
    return replace(draft, created_at=draft.created_at + timedelta(seconds=behind, milliseconds=1))


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


def _change_row(change: Change) -> dict[str, Any]:
    return {
        "repository": change.repository.name,
        "repository_id": change.repository.id,
        "subject": change.subject,
        "state": change.state,
        "title": storable(change.title),
        "pull": change.pull.number if change.pull else None,
        "branch": change.branch,
        "created_at": _seconds(change.created_at),
        "updated_at": time.time(),
        "data": change_record(change),
    }


def _run_row(run: Run) -> dict[str, Any]:
    return {
        "state": run.state.value,
        "verdict": run.proof.verdict.value if run.proof else None,
        "head": run.head,
        "cost_usd": run.usage.priced_usd or run.usage.cost_usd,
        "tokens": run.usage.input_tokens + run.usage.output_tokens,
        "created_at": _seconds(run.created_at),
        "published_at": _seconds(run.published_at),
        "record": run_record(run),
    }
