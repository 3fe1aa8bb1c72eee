"""Bringing a database up to date, safely when several processes start together."""

import fcntl
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from pipeline.errors import UsageError
from pipeline.store.database import Database
from pipeline.store.summaries import summarise_all
from pipeline.store.tables import metadata

LATEST = "0004"
"""Named here so that an up-to-date database costs no import of Alembic."""
FOLDER = Path(__file__).parent
MIGRATION_LOCK = "database.lock"
_ADVISORY_LOCK = 0x_F1B0_0001


def migrate(database: Database, home: Path) -> None:
    # SQLite's switch to WAL does not wait for other processes, so they take turns here.
    with (home / MIGRATION_LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        migrate_locked(database)


def migrate_locked(database: Database) -> None:
    with database.read() as connection:
        if database.is_sqlite:  # every time, since a backup that was copied into place is not in this mode
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if revision(connection) == LATEST:
            return
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
        if revision(connection) is None:
            _create(connection)
        else:
            upgrade(connection)


def _create(connection: Connection) -> None:
    """What the migrations would build, which spares a new installation the import of Alembic."""
    metadata.create_all(connection, checkfirst=False)
    for statement in (
        # Made again with its condition, which the schema can give to SQLite only.
        "DROP INDEX one_open_change",
        "CREATE UNIQUE INDEX one_open_change ON changes (repository, subject) WHERE state = 'open'",
        "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)",
        f"INSERT INTO alembic_version VALUES ('{LATEST}')",
    ):
        connection.execute(text(statement))


def revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]


def newer_format(found: str) -> UsageError:
    return UsageError(
        f"The database was written by a newer Fixbox (format {found}; this one reads up to "
        f"{LATEST}); upgrade Fixbox, or restore a backup."
    )


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    from pipeline.store.migrations.filling import fill_audit_and_ledger

    config = Config()
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    found = revision(connection)
    if found is not None and found not in known:
        raise newer_format(found)
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
    summarise_all(connection)
    if found and found < "0004":
        fill_audit_and_ledger(connection)
