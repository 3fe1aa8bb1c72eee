"""Bringing a database up to date, safely when several processes start together."""

import fcntl
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from pipeline.errors import UsageError
from pipeline.store.database import Database
from pipeline.store.summaries import summarise_all

LATEST = "0003"
"""Named here so that an up-to-date database costs no import of Alembic."""
FOLDER = Path(__file__).parent
_ADVISORY_LOCK = 0x_F1B0_0001


def migrate(database: Database, home: Path) -> None:
    # SQLite's switch to WAL does not wait for other processes, so they take turns here.
    with (home / "database.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with database.read() as connection:
            if _revision(connection) == LATEST:
                return
            if database.is_sqlite:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        _upgrade(database)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]


def _upgrade(database: Database) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
        found = _revision(connection)
        if found is not None and found not in known:
            raise UsageError(
                f"The database was written by a newer Fixbox (format {found}; this one reads up to "
                f"{LATEST}); upgrade Fixbox, or restore a backup."
            )
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        summarise_all(connection)
