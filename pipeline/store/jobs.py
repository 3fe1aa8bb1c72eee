"""The real queue. A Celery message only wakes a worker, which must then win the job's lease here."""

import secrets
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Double,
    and_,
    case,
    delete,
    func,
    literal,
    or_,
    select,
    tuple_,
    update,
)

from pipeline.errors import Interrupted
from pipeline.store.database import Database
from pipeline.store.tables import facts, jobs

Kind = Literal["delivery", "work", "report", "timer", "check"]
"""A delivery to act on, a change to work or report on, a recurring duty, or a repository to check."""
LONG_KINDS: tuple[Kind, ...] = ("work", "check")

SHORT_WINDOW = 50
"""Short jobs of a kind that may wait in the broker at once; the rest of a backlog stays here."""
_SLACK_SECONDS = 1


@dataclass(frozen=True)
class Job:
    kind: Kind
    subject: str

    @property
    def row(self) -> ColumnElement[bool]:
        return and_(jobs.c.kind == self.kind, jobs.c.subject == self.subject)


@dataclass(frozen=True)
class Lease:
    job: Job
    epoch: str
    crashes: int
    """Holders that vanished since the job last made progress."""
    waited: float = 0
    """Seconds for which the job had asked to be put off, and was."""
    lost: threading.Event = field(default_factory=threading.Event, compare=False)

    @property
    def row(self) -> ColumnElement[bool]:
        return and_(self.job.row, jobs.c.epoch == self.epoch)


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._free = or_(jobs.c.lease_until.is_(None), jobs.c.lease_until < database.now)

    def schedule(self, connection: Connection, job: Job, repository: str = "") -> None:
        """Make a job due now. If it is being done, it is done once more."""
        now = self._database.now
        insert = self._database.insert(jobs).values(
            kind=job.kind, subject=job.subject, repository=repository, due_at=now
        )
        sooner = case((jobs.c.due_at < now, jobs.c.due_at), else_=now)
        again = {"due_at": sooner, "wait_seconds": 0, "asked_again": True}
        if repository:
            again["repository"] = repository
        connection.execute(insert.on_conflict_do_update(index_elements=["kind", "subject"], set_=again))

    def ask(self, job: Job) -> None:
        with self._database.write() as connection:
            self.schedule(connection, job)
        self._database.scheduled.set()

    def claim(self, job: Job, holder: str, seconds: float) -> Lease | None:
        now, epoch = self._database.now, secrets.token_hex(8)
        taking = update(jobs).where(job.row, self._free, jobs.c.due_at <= now)
        taking = taking.values(
            epoch=epoch,
            holder=holder,
            lease_until=now + seconds,
            lease_seconds=seconds,
            sent_at=None,
            asked_again=False,
            crashes=jobs.c.crashes + case((jobs.c.epoch.is_(None), 0), else_=1),
        )
        with self._database.write() as connection:
            row = connection.execute(taking.returning(jobs.c.crashes, jobs.c.wait_seconds)).first()
            if row is None:  # the command line has no sweeper to do this
                self._set_back(connection, job.row)
        self._database.scheduled.set()  # the repository's next job may now take its turn
        return Lease(job, epoch, row.crashes, row.wait_seconds) if row else None

    def follow_the_clock(self) -> int:
        """After the clock steps back, no wait or lease lasts longer than it was meant to.

        Returns how many jobs had to be set back.
        """
        ahead = or_(*(column > latest + _SLACK_SECONDS for column, latest in self._latest_times()))
        with self._database.read() as connection:
            found = connection.execute(select(func.count()).select_from(jobs).where(ahead)).scalar_one()
        if found:
            with self._database.write() as connection:
                self._set_back(connection)
        return found

    def _latest_times(self) -> list[tuple[Column[float], ColumnElement[float]]]:
        """Each time in a row, with the latest that it can be if the clock has only gone forward."""
        now = self._database.now
        return [
            (jobs.c.due_at, now + jobs.c.wait_seconds),
            (jobs.c.lease_until, now + jobs.c.lease_seconds),
            (jobs.c.sent_at, now),
        ]

    def _set_back(self, connection: Connection, *which: ColumnElement[bool]) -> None:
        for column, latest in self._latest_times():
            ahead = update(jobs).where(*which, column > latest + _SLACK_SECONDS)
            connection.execute(ahead.values({column: latest}))

    def renew(self, lease: Lease, seconds: float) -> bool:
        with self._database.write() as connection:
            until = self._database.now + seconds
            renewal = update(jobs).where(lease.row).values(lease_until=until, lease_seconds=seconds)
            return connection.execute(renewal).rowcount == 1

    def require(self, connection: Connection, lease: Lease) -> None:
        """Fence a write: the lease cannot change hands until this transaction ends."""
        if not connection.execute(select(jobs.c.epoch).where(lease.row).with_for_update()).first():
            raise Interrupted("Another worker has taken this job over.")

    def note_progress(self, connection: Connection, lease: Lease) -> None:
        connection.execute(update(jobs).where(lease.row).values(crashes=0, failures=0))

    def failures(self, lease: Lease) -> int:
        with self._database.read() as connection:
            return connection.scalar(select(jobs.c.failures).where(lease.row)) or 0

    def release(self, lease: Lease, *, again_in: float | None = None, failed: bool = False) -> None:
        """With no `again_in` the job is done, unless someone asked for it meanwhile."""
        now = self._database.now
        asked = literal(float(again_in or 0), Double)
        wait = asked if failed else case((jobs.c.asked_again, 0.0), else_=asked)
        with self._database.write() as connection:
            if (
                again_in is None
                and connection.execute(delete(jobs).where(lease.row, ~jobs.c.asked_again)).rowcount
            ):
                return
            held = connection.execute(
                update(jobs)
                .where(lease.row)
                .values(
                    epoch=None,
                    holder=None,
                    lease_until=None,
                    sent_at=None,
                    crashes=0,
                    failures=jobs.c.failures + 1 if failed else 0,
                    due_at=now + wait,
                    wait_seconds=wait,
                )
            ).rowcount
            if not held and lease.job.kind == "report":
                self.schedule(connection, lease.job)  # we may have written stale news over our successor's
        self._database.scheduled.set()

    def take_due(self, kinds: Sequence[Kind], resend_after: float, paused: Collection[str] = ()) -> list[Job]:
        """The jobs to wake workers for, marked as sent.

        A repository has one run waiting in the broker at most, so repositories take turns.
        All checks share one turn. The runs of `paused` repositories stay where they are.
        """
        now = self._database.now
        waiting = and_(jobs.c.sent_at.is_not(None), jobs.c.sent_at > now - resend_after)
        chosen: list[Job] = []
        passed_over = {name.lower() for name in paused}
        with self._database.read() as connection:
            for kind in kinds:
                due = (
                    select(jobs.c.subject, jobs.c.repository, waiting.label("waiting"))
                    .where(jobs.c.kind == kind, jobs.c.due_at <= now, self._free)
                    .order_by(jobs.c.due_at)
                )
                if kind in LONG_KINDS:
                    rows = connection.execute(due).all()
                    busy = {row.repository for row in rows if row.waiting}
                    busy |= {row.repository for row in rows if row.repository.lower() in passed_over}
                    for row in rows:
                        if row.repository not in busy:
                            busy.add(row.repository)
                            chosen.append(Job(kind, row.subject))
                else:
                    rows = connection.execute(due.limit(SHORT_WINDOW)).all()
                    chosen += [Job(kind, row.subject) for row in rows if not row.waiting]
        if chosen:
            keys = tuple_(jobs.c.kind, jobs.c.subject).in_([(job.kind, job.subject) for job in chosen])
            with self._database.write() as connection:
                connection.execute(update(jobs).where(keys, self._free).values(sent_at=now))
        return chosen

    def mark_sent(self, connection: Connection, subject: str) -> None:
        """For a caller that is about to claim these jobs itself. If it dies first, they are sent later."""
        on_change = and_(jobs.c.kind.in_(["work", "report"]), jobs.c.subject == subject)
        connection.execute(update(jobs).where(on_change).values(sent_at=self._database.now))

    def forget_sent(self) -> None:
        with self._database.write() as connection:
            connection.execute(update(jobs).values(sent_at=None))

    def holders(self) -> set[str]:
        with self._database.read() as connection:
            return set(connection.scalars(select(jobs.c.holder).where(jobs.c.holder.is_not(None))))

    def held(self) -> dict[Job, str]:
        """The long jobs that are being done, with who does each."""
        query = select(jobs.c.kind, jobs.c.subject, jobs.c.holder)
        with self._database.read() as connection:
            rows = connection.execute(query.where(jobs.c.kind.in_(LONG_KINDS), ~self._free))
            return {Job(row.kind, row.subject): row.holder for row in rows}

    def expire(self, holder: str) -> None:
        with self._database.write() as connection:
            connection.execute(update(jobs).where(jobs.c.holder == holder).values(lease_until=0))

    def backlog(self) -> dict[str, int]:
        """Jobs that are due or being done, by kind."""
        counting = select(jobs.c.kind, func.count()).where(jobs.c.due_at <= self._database.now)
        with self._database.read() as connection:
            return {row[0]: row[1] for row in connection.execute(counting.group_by(jobs.c.kind))}

    def outstanding(self, subject: str) -> bool:
        """Whether any job on this subject is due or being done."""
        query = select(jobs.c.kind).where(
            jobs.c.kind.in_(["work", "report"]),
            jobs.c.subject == subject,
            jobs.c.due_at <= self._database.now,
        )
        with self._database.read() as connection:
            return connection.execute(query).first() is not None

    def delay(self) -> float:
        """Seconds for which the oldest job that nobody holds has been due, outside paused repositories."""
        paused = func.lower(jobs.c.repository).in_(select(facts.c.name).where(facts.c.topic == "paused"))
        oldest = select(self._database.now - func.min(jobs.c.due_at))
        with self._database.read() as connection:
            late = connection.scalar(oldest.where(self._free, ~and_(jobs.c.kind == "work", paused)))
        return max(late or 0.0, 0.0)
