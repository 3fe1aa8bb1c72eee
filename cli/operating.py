"""`fixbox deliveries`, `pause`, `resume`, `link` and `backup`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from cli import options as shared
from cli.terminal import out, print_json, text
from pipeline.config.loading import load_settings
from pipeline.errors import UsageError
from pipeline.runs.states import WORKING, State
from pipeline.store.jobs import Job
from pipeline.store.store import Store
from pipeline.wiring import wire


def deliveries(limit: Annotated[int, typer.Option(min=1)] = 30, json: shared.Json = False) -> None:
    """List recent events, newest first, with what each started or why it was ignored."""
    rows = [
        {"received_at": datetime.fromtimestamp(each.received_at, UTC).isoformat(timespec="seconds")}
        | {key: getattr(each, key) for key in ("id", "source", "event", "repository", "state", "reason")}
        | {"about": each.about}
        for each in Store(load_settings()).deliveries.recent(limit)
    ]
    if json:
        print_json(rows)
        return
    for row in rows:
        what = " ".join(filter(None, (row["source"], row["event"], row["repository"], row["about"])))
        out().print(text(row["received_at"], "dim"), text(f"{row['state']:<7} {what}: {row['reason'] or ''}"))
    if not rows:
        print("No event has arrived yet.")


def pause() -> None:
    """Stop all work and merging. Runs keep their checkpoints, and events are still stored."""
    _set_paused(True)
    print("Paused. `fixbox resume` goes on from here.")


def resume() -> None:
    """Go on after a pause."""
    _set_paused(False)
    print("Resumed.")


def _set_paused(paused: bool) -> None:
    store = Store(load_settings())
    store.facts.set_paused(paused)
    for run, change in store.runs.newest(states=[*WORKING, State.IN_REVIEW]):
        # Its status comment says whether it is at work, or its merge may have been waiting for this.
        if run.reason or (run.state in WORKING and not change.attended):
            store.jobs.ask(Job("report", change.id))


def link(
    revoke: Annotated[
        bool, typer.Option("--revoke", help="First void every earlier link and session.")
    ] = False,
    url: Annotated[
        str | None, typer.Option(help="Default: `public_url`, or where `fixbox serve` last listened.")
    ] = None,
) -> None:
    """Print a secret link that signs you in to the pages as the operator."""
    from dashboard.access import revoke_all, secret_link

    services = wire(load_settings())
    if revoke:
        revoke_all(services.store)
    served = services.store.facts.get("pages", "address")
    base = url or services.settings.public_url or served or "http://127.0.0.1:8000"
    print(secret_link(services, base) or f"Sign in through GitHub at {base}; there is no secret link.")


def backup(file: Annotated[Path, typer.Argument(help="Where to write the copy.")]) -> None:
    """Write a consistent copy of the SQLite database, even while the service runs."""
    database = Store(load_settings()).database
    if not database.is_sqlite:
        raise UsageError("This database is PostgreSQL; back it up with pg_dump.")
    try:
        file.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise UsageError(f"Cannot create {file} ({error.strerror}); name a new file.") from None
    with database.read() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(file),))
    print(f"Wrote {file}. To restore it, stop Fixbox, remove fixbox.db*, and copy it to fixbox.db.")
