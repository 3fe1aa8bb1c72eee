"""Where an installation's database is, and whether it is there."""

import fcntl
import logging
from pathlib import Path
from typing import IO

from sqlalchemy import inspect, make_url

from pipeline.config.loading import load_settings
from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.store.database import Database

log = logging.getLogger(__name__)

FILE_NAME = "fixbox.db"
SERVICE_LOCK = "service.lock"


class NoInstallation(UsageError):
    pass


def open_database(settings: Settings) -> Database:
    """It connects when first used, and only then is an SQLite file made."""
    return Database(settings.database_url or settings.home / FILE_NAME)


def is_set_up(database: Database) -> bool:
    if database.file and not database.file.is_file():
        return False
    with database.read() as connection:
        return inspect(connection).has_table("alembic_version")


def existing_settings() -> Settings:
    """For a command that would do no good on an empty database. A mistyped home is left untouched."""
    settings = load_settings(make_home=False)
    database = open_database(settings)
    if not ((settings.home / "config.toml").is_file() or is_set_up(database)):
        raise no_installation(settings, database)
    database.engine.dispose()
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)  # a fleet's member may have none yet
    return settings


def no_installation(settings: Settings, database: Database) -> NoInstallation:
    where, setting = (
        (database.name, "`database_url`") if settings.database_url else (settings.home, "FIXBOX_HOME")
    )
    return NoInstallation(f"There is no Fixbox database in {where}; check {setting}.")


def mark_in_service(home: Path) -> IO[str]:
    """Keep the result open. It stops a restore even where the database was deleted under the service."""
    lock = (home / SERVICE_LOCK).open("a")
    fcntl.flock(lock, fcntl.LOCK_SH)
    return lock


def point_to_misplaced_file(home: Path) -> None:
    """The first release read a home's name as a URL, so `?` and `%20` in it put the file elsewhere."""
    elsewhere = Path(make_url(f"sqlite:///{home / FILE_NAME}").database or "")
    if not (home / FILE_NAME).exists() and elsewhere.is_file():
        log.warning(
            "An earlier Fixbox may have kept this home's database in %s; if so, `fixbox restore` that file.",
            elsewhere,
        )
