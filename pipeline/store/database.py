"""Connections and transactions, alike on SQLite and PostgreSQL."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    Table,
    create_engine,
    event,
    literal_column,
    make_url,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from pipeline.errors import FixboxError, TryLater, UsageError

if TYPE_CHECKING:  # slow to import, and of no use to SQLite
    from sqlalchemy.dialects import postgresql


class StoreUnavailable(TryLater):
    pass


class Database:
    def __init__(self, address: str | Path, *, read_only: bool = False) -> None:
        """`address` is a URL, or an SQLite file, whose name may hold what a URL would misread."""
        try:
            url = (
                URL.create("sqlite", database=str(address))
                if isinstance(address, Path)
                else make_url(address)
            )
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("sqlite", "postgresql", "postgres"):
            raise UsageError("`database_url` must start with sqlite:/// or postgresql://; correct it.")
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.file = Path(url.database or "").absolute() if self.is_sqlite else None
        self.name = (
            f"sqlite:///{url.database}" if self.is_sqlite else url.render_as_string(hide_password=True)
        )
        self._writer: AbstractContextManager[object]
        if self.file:
            if read_only:
                url = url.set(database=self.file.as_uri(), query={"mode": "ro", "uri": "true"})
            self.engine = create_engine(url, max_overflow=-1, hide_parameters=True)
            event.listen(self.engine, "connect", _tune_sqlite)
            # SQLite makes a waiting writer sleep and poll; our own threads queue here instead.
            self._writer = threading.Lock()
            clock = "((julianday('now') - 2440587.5) * 86400.0)"
        else:
            self.engine = create_engine(
                url.set(drivername="postgresql+psycopg"),
                max_overflow=20,
                pool_pre_ping=True,
                hide_parameters=True,
                # A frozen worker must not keep the row locks that others need to take over from it.
                connect_args={"connect_timeout": 5, "options": "-c idle_in_transaction_session_timeout=15s"},
            )
            self._writer = nullcontext()
            clock = "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"
        # Also at exit, where it makes SQLite fold its log into the one file that people copy.
        weakref.finalize(self, self.engine.dispose)
        self.now: ColumnElement[float] = literal_column(clock, Double)
        """Leases go by the database's clock, so workers' clocks may differ."""
        self.scheduled = threading.Event()
        """Set when this process has made a job due, to spare it the wait for the next sweep."""

    def insert(self, table: Table) -> "sqlite.Insert | postgresql.Insert":
        if self.is_sqlite:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (DatabaseError, InterfaceError, PoolTimeout) as error:
            cause = str(getattr(error, "orig", error)).strip().splitlines()[0]
            lost = getattr(error, "connection_invalidated", False)
            if lost or isinstance(error, OperationalError | InterfaceError | PoolTimeout):
                raise StoreUnavailable(
                    f"The database {self.name} is not usable ({cause}); check that it is up and has space."
                ) from error
            if type(error) is DatabaseError:
                raise FixboxError(
                    f"The database {self.name} is damaged ({cause}); restore it from a backup."
                ) from error
            raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._writer, self.read() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()


def sqlite_url(file: Path) -> str:
    """For `database_url`, whatever the file's name holds."""
    return URL.create("sqlite", database=str(file)).render_as_string()


def _tune_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    for pragma in ("busy_timeout=8000", "synchronous=FULL", "foreign_keys=ON", "cache_size=-512"):
        connection.execute(f"PRAGMA {pragma}")


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and neither database takes half a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
