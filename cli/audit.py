"""`fixbox audit`: list the audit trail, keep a copy of it up to date, and verify either."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from cli import audit_file
from cli import options as shared
from cli.terminal import err, out, text
from pipeline.errors import UsageError
from pipeline.store.audit import COLUMNS, Action, AuditFilter, AuditRecord, AuditTrail, why_broken
from pipeline.store.location import existing_settings
from pipeline.store.store import Store
from pipeline.untrusted.tables import csv_table, json_table

When = Annotated[
    str | None, typer.Option(metavar="WHEN", help="A date or a time; UTC unless it says otherwise.")
]


def audit(
    repository: Annotated[str | None, typer.Option(metavar="NAME", help="Only this repository's.")] = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="A run's id, or the start of it.")] = None,
    actor: Annotated[
        str | None, typer.Option(metavar="NAME", help="A login, or part of a command line's account.")
    ] = None,
    action: Annotated[
        list[Action] | None, typer.Option(case_sensitive=False, help="May be repeated.")
    ] = None,
    since: When = None,
    until: When = None,
    after: Annotated[
        int, typer.Option(min=0, max=2**63 - 1, metavar="ID", help="Only records after the one with this id.")
    ] = 0,
    json: shared.Json = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    append: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the records that this JSON Lines file lacks.")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check that no record was changed or removed.")
    ] = False,
    verify_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The same for what --append wrote, with no database.")
    ] = None,
) -> None:
    """List who asked, approved, merged, paused and restored, oldest first. Exits with 1 if a check fails."""
    wanted = AuditFilter(
        after=after,
        since=_moment(since, "--since"),
        before=_moment(until, "--until", end_of_day=True),
        repository=repository,
        actor=actor,
        actions=action or (),
        run_prefix=run and run.strip().lower(),
    )
    if sum(map(bool, (json, csv, append, verify, verify_file))) > 1:
        raise UsageError("Give only one of --json, --csv, --append, --verify and --verify-file.")
    if (append or verify or verify_file) and wanted != AuditFilter():
        raise UsageError("Appending and verifying cover the whole trail; leave the filters out.")
    try:
        if verify_file:
            _verify(audit_file.read_records(verify_file))
            return
        trail = Store(existing_settings()).audit
        if verify:
            _verify(trail.records())
        elif append:
            out().print(text(f"Records added to {append}: {_append(trail, append)}."))
        elif json or csv:
            rows = ([list(record.values()) for record in batch] for batch in trail.batches(wanted))
            for piece in (json_table if json else csv_table)(COLUMNS, rows):
                sys.stdout.buffer.write(piece.encode())
        else:
            _print(trail.batches(wanted))
    except audit_file.BrokenTrail as broken:
        err().print(text(f"Not intact. {broken}", "red"))
        raise typer.Exit(1) from None


def _moment(typed: str | None, option: str, *, end_of_day: bool = False) -> datetime | None:
    if typed is None:
        return None
    try:
        moment = datetime.fromisoformat(typed)
        if end_of_day and len(typed) <= len(date.max.isoformat()):
            moment += timedelta(days=1)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"Write {option} as in 2026-01-31 or 2026-01-31T09:00, not {typed!r}.") from None


def _checked(records: Iterable[AuditRecord], previous: AuditRecord | None = None) -> Iterator[AuditRecord]:
    for record in records:
        if reason := why_broken(previous, record):
            raise audit_file.BrokenTrail(reason)
        yield (previous := record)


def _verify(records: Iterable[AuditRecord]) -> None:
    said = "There is no record yet."
    for record in _checked(records):
        said = f"Intact up to record {record['id']}, whose hash is {record['hash']}."
    print(said)


def _append(trail: AuditTrail, file: Path) -> int:
    with audit_file.opened(file) as copy:
        last = audit_file.last_record(copy, file)
        if last and trail.get(last["id"]) != last:
            raise audit_file.BrokenTrail(
                f"The database lacks record {last['id']} as {file} has it: it was restored or altered, "
                "or is another installation's. Keep that file, and append to a new one."
            )
        return audit_file.write_records(copy, _checked(trail.records(last["id"] if last else 0), last))


def _print(batches: Iterable[Sequence[AuditRecord]]) -> None:
    console, found = out(), False
    for record in (record for batch in batches for record in batch):
        found = True
        where = " ".join(filter(None, (record["repository"], record["run"])))
        who = record["account"] or (record["via"] and f"via {record['via']}")
        what = " ".join(filter(None, (record["state"], record["text"], who and f"[{who}]")))
        console.print(
            text(f"{record['id']:>6} {record['at'][:19]}Z", "dim"),
            # On one line, so that no text can pass for a record of its own.
            text(" ".join([f"{record['action']:<15}", *where.split(), *what.split()])),
        )
    if not found:
        print("No record matches.")
