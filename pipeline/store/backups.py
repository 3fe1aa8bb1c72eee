"""Copying an SQLite database while it is in use, and putting a copy back."""

import fcntl
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import delete, func, literal, select, update
from sqlalchemy.exc import OperationalError

from pipeline.errors import FixboxError, UsageError
from pipeline.runs.identifiers import now
from pipeline.store.acting import operators_act
from pipeline.store.audit import Action, AuditFilter, AuditTrail
from pipeline.store.database import Database
from pipeline.store.facts import Facts
from pipeline.store.location import SERVICE_LOCK
from pipeline.store.migrations import LATEST, MIGRATION_LOCK, newer_format, revision
from pipeline.store.tables import audit, facts, jobs, runs, spending

_SUFFIXES = ("", "-wal", "-shm", "-journal")
_PAUSES = (facts.c.topic == "paused") | ((facts.c.topic == "operator") & (facts.c.name == "paused"))


@dataclass(frozen=True)
class Restored:
    runs: int
    replaced: Path | None
    carried_over: bool
    """The replaced database's audit trail and spending live on in the restored one."""
    paused: bool


def write_backup(database: Database, file: Path) -> None:
    """The name appears only once the copy is whole and on disk."""
    if os.path.lexists(file):
        raise UsageError(f"Cannot create {file} (File exists); name a new file.")
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(_scratch_beside(file))
        except OSError as error:
            raise UsageError(f"Cannot create {file} ({error.strerror}); name a new file.") from None
        partial = folder / "partial"
        with database.read() as connection:
            try:
                partial.touch(mode=0o600)
                connection.exec_driver_sql("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(partial),))
                _move_into_place(partial, file)
            except (OperationalError, OSError) as error:
                cause = error.strerror if isinstance(error, OSError) else error.orig
                raise FixboxError(
                    f"Cannot write the backup to {file} ({cause}); free space there, or name another place."
                ) from None


def restore_backup(backup: Path, target: Path, home: Path) -> Restored:
    """The work is done on a copy, so nothing changes unless all of it succeeds."""
    if not backup.is_file():
        raise UsageError(f"There is no file {backup}; name one that `fixbox backup` wrote.")
    if target.exists() and backup.samefile(target):
        raise UsageError(f"{backup} is the database itself; name a file that `fixbox backup` wrote.")
    _check(backup, backup, thorough=False)
    for folder in (home, target.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with out_of_use(target, home), checked_copy(backup, beside=target) as copy:
        database = Database(copy)
        try:
            count, carried_over = _make_ready(database, backup, target)
            paused = Facts(database).paused
        finally:
            database.engine.dispose()
        copy.chmod(0o600)
        if os.geteuid() == 0:  # under sudo, the service's user must still be able to write it
            owner = (target if target.exists() else target.parent).stat()
            os.chown(copy, owner.st_uid, owner.st_gid)
        replaced = set_aside(target, "replaced")
        _move_into_place(copy, target)
    return Restored(count, replaced, carried_over, paused)


@contextmanager
def checked_copy(backup: Path, *, beside: Path) -> Iterator[Path]:
    """A copy to work on, so that the backup is only ever read."""
    with _scratch_beside(beside) as scratch:
        copy = scratch / "copy.db"
        try:
            for suffix in ("", "-wal"):  # a file that was copied by hand may have its log beside it
                if _with(backup, suffix).exists():
                    shutil.copyfile(_with(backup, suffix), _with(copy, suffix))
        except OSError as error:
            raise FixboxError(
                f"Cannot copy {backup} to {beside.parent} ({error.strerror}); nothing was changed."
            ) from None
        _check(copy, backup, thorough=True)
        yield copy


def _make_ready(database: Database, backup: Path, target: Path) -> tuple[int, bool]:
    """An older backup keeps its format, so that an upgrade can be rolled back. The next start migrates it."""
    with database.read() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if (found := revision(connection) or "") > LATEST:
            raise newer_format(found)
    count = hand_over(database)
    carried_over = target.exists() and _carry_over(target, database, is_current=found == LATEST)
    said = f"Restored the database from {backup.absolute()}."
    if not carried_over:
        said += " Any records made since that backup are missing here."
    act = operators_act(Action.RESTORE, said)
    Facts(database).put("operator", "restored", {"at": time.time(), "act": vars(act)})
    if found == LATEST:
        AuditTrail(database).add(act)
    return count, carried_over


@contextmanager
def out_of_use(file: Path, home: Path) -> Iterator[None]:
    """Refuses if any process has the database open, and makes those that start meanwhile wait."""
    with ExitStack() as stack:
        fcntl.flock(stack.enter_context(_lock_file(home / MIGRATION_LOCK)), fcntl.LOCK_EX)
        try:
            fcntl.flock(stack.enter_context(_lock_file(home / SERVICE_LOCK)), fcntl.LOCK_EX | fcntl.LOCK_NB)
            # In WAL mode, each of SQLite's connections holds a lock on the file for as long as it is open.
            with suppress(FileNotFoundError), file.open("r+b") as opened:
                fcntl.lockf(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"{file} is in use; stop `fixbox serve`, every worker and any other program that has it open."
            ) from None
        yield


@contextmanager
def _lock_file(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        if os.geteuid() == 0:
            owner = path.parent.stat()
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
        yield descriptor
    finally:
        os.close(descriptor)


def hand_over(database: Database) -> int:
    """Forget the processes that were using it, and look at whatever is in review again. Returns its runs."""
    with database.write() as connection:
        connection.execute(update(jobs).values(epoch=None, holder=None, lease_until=None, sent_at=None))
        # A link or a session in it may have been revoked since.
        signing_keys = (facts.c.topic == "pages") & facts.c.name.in_(["key", "previous_keys"])
        connection.execute(delete(facts).where(facts.c.topic.in_(["worker", "session"]) | signing_keys))
        in_review = select(literal("report"), runs.c.change, database.now).where(runs.c.state == "in_review")
        reporting = database.insert(jobs).from_select(["kind", "subject", "due_at"], in_review, False)
        connection.execute(reporting.on_conflict_do_nothing())
        return connection.execute(select(func.count()).select_from(runs)).scalar_one()


def set_aside(file: Path, why: str) -> Path | None:
    """Under a name that no `fixbox.db*` matches."""
    kept = file.with_name(f"{why}-{now():%Y%m%dT%H%M%S.%f}Z.db")
    for suffix in _SUFFIXES:
        with suppress(FileNotFoundError):
            _with(file, suffix).rename(_with(kept, suffix))
    return kept if kept.exists() else None


def _check(file: Path, shown: Path, *, thorough: bool) -> None:
    address = file.absolute().as_uri() + ("" if thorough else "?immutable=1")
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            fault = connection.execute("PRAGMA integrity_check(1)").fetchone()[0] if thorough else "ok"
    except sqlite3.Error as error:
        fault = str(error)
    if fault != "ok":
        cause = fault.splitlines()[-1]
        raise UsageError(
            f"{shown} is not a sound database ({cause}); nothing was changed, so try another backup."
        )
    # Before its log has been read, a database may seem to have no tables.
    if not {"alembic_version", "runs", "jobs"} <= tables and (thorough or not _with(file, "-wal").exists()):
        raise UsageError(f"{shown} is not a Fixbox database; name a file that `fixbox backup` wrote.")


def _carry_over(file: Path, restored: Database, *, is_current: bool) -> bool:
    """A restore undoes no pause, no record and no spending, if the old database can still be read."""
    old = Database(file, read_only=True)
    try:
        with old.read() as reading, restored.write() as writing:
            if (found := revision(reading)) is None:
                return False
            for row in reading.execute(select(facts).where(_PAUSES)).mappings():
                if row["data"] != "false":
                    writing.execute(facts.insert().prefix_with("OR REPLACE"), dict(row))
            if not (is_current and found == LATEST):
                return False
            trail, last = AuditTrail(old), AuditTrail(restored).last()
            if last and trail.get(last["id"]) != last:  # another installation's, or an earlier state
                return False
            for batch in trail.batches(AuditFilter(after=last["id"] if last else 0)):
                writing.execute(audit.insert(), batch)  # with their hashes, which a restore must not mend
            for row in reading.execute(select(spending)).mappings():
                writing.execute(spending.insert().prefix_with("OR REPLACE"), dict(row))
            return True
    except FixboxError:
        return False
    finally:
        old.engine.dispose()


@contextmanager
def _scratch_beside(file: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".fixbox-", dir=file.absolute().parent) as folder:
        yield Path(folder)


def _with(file: Path, suffix: str) -> Path:
    return file.with_name(file.name + suffix)


def _move_into_place(source: Path, file: Path) -> None:
    _sync(source)
    source.rename(file)
    _sync(file.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
