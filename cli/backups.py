"""`fixbox backup`, `restore` and `move-history`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.terminal import err, out, text
from pipeline.config.loading import load_settings
from pipeline.errors import FixboxError, UsageError
from pipeline.store import moving
from pipeline.store.acting import operators_act
from pipeline.store.audit import Action, AuditTrail
from pipeline.store.backups import restore_backup, write_backup
from pipeline.store.location import FILE_NAME, is_set_up, no_installation, open_database
from pipeline.store.migrations import LATEST, revision


def backup(file: Annotated[Path, typer.Argument(help="Where to write the copy.")]) -> None:
    """Write a consistent copy of the SQLite database, even while the service runs."""
    settings = load_settings(make_home=False)
    database = open_database(settings)  # not migrated: an older Fixbox may be serving from it
    if not database.is_sqlite:
        raise UsageError("This database is PostgreSQL; back it up with pg_dump.")
    if not is_set_up(database):
        raise no_installation(settings, database)
    write_backup(database, file)
    with database.read() as connection:
        has_audit_trail = revision(connection) == LATEST
    try:
        if has_audit_trail:
            AuditTrail(database).add(operators_act(Action.BACKUP, f"Wrote a backup to {file.absolute()}."))
    except FixboxError as error:
        err().print(text(f"The backup is whole, but the audit trail lacks it. {error}", "yellow"))
    out().print(text(f"Wrote {file}. To put it back, stop Fixbox and give it to `fixbox restore`."))


def restore(file: Annotated[Path, typer.Argument(help="What `fixbox backup` wrote.")]) -> None:
    """Check a backup and make it the SQLite database, keeping the one that it replaces. Stop Fixbox first."""
    settings = load_settings(make_home=False)
    if not (target := open_database(settings).file):
        raise UsageError(
            "This database is PostgreSQL; restore a dump with pg_restore, "
            "or bring an SQLite backup in with `fixbox move-history FILE`."
        )
    done = restore_backup(file, target.resolve(), settings.home)
    lines = [f"Restored {target} from {file} (runs: {done.runs})."]
    if done.replaced:
        lines.append(f"The database that it replaced is now {done.replaced}.")
    else:
        lines.append(f"{target.parent} had no database; if you expected one, check FIXBOX_HOME.")
    if done.carried_over:
        lines.append("Its audit trail and spending were carried over.")
    else:
        lines.append("Audit records and spending from after the backup are not in it.")
    lines.append("Links and sessions are void. Start Fixbox, and it fetches the events that it has missed.")
    if done.paused:
        lines.append("Fixbox is paused; `fixbox resume` goes on.")
    out().print(text("\n".join(lines)))


def move_history(
    file: Annotated[
        Path | None, typer.Argument(help="An SQLite database or backup. Default: fixbox.db in FIXBOX_HOME.")
    ] = None,
) -> None:
    """Move everything in the SQLite database to the PostgreSQL at `database_url`. Stop Fixbox first."""
    settings = load_settings(make_home=False)
    target = open_database(settings)
    done = moving.move_history((file or settings.home / FILE_NAME).resolve(), target, settings.home)
    out().print(
        text(f"Moved the history to {target.name} (runs: {done.runs}, deliveries: {done.deliveries}).")
    )
    if done.kept:
        out().print(text(f"The SQLite file is now {done.kept}, and is not used again."))
