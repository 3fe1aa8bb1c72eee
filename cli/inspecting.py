"""`fixbox runs`, `show` and `logs`."""

import json as json_module
import sys
import time
from collections.abc import Iterator
from typing import Annotated

import typer
from rich.table import Table

from cli import options as shared
from cli.showing import STATE_STYLES, print_entry, print_run, verdict_text
from cli.terminal import err, out, print_diff, print_json, text
from pipeline.errors import UsageError
from pipeline.gates.public import as_json
from pipeline.runs.change import Change
from pipeline.runs.identifiers import now
from pipeline.runs.run import Run
from pipeline.runs.states import WORKING, State
from pipeline.store.location import NoInstallation, existing_settings
from pipeline.store.store import Store

PAGE = 500
TABLE_ROWS = 30


def runs(
    state: Annotated[
        list[State] | None, typer.Option(case_sensitive=False, help="Only runs in this state.")
    ] = None,
    repository: Annotated[str | None, typer.Option(help="Only this repository's.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Default: 30, or all with --json.")] = None,
    json: shared.Json = False,
) -> None:
    """List runs, newest first."""
    found = _newest(state or None, repository, limit or (None if json else TABLE_ROWS))
    if json:  # written as it is read, so that a long history takes no more memory than a short one
        opening = "["
        for run, change in found:
            print(opening, json_module.dumps(as_json(run, change)), sep="\n", end="")
            opening = ","
        print("[\n]" if opening == "[" else "\n]")
        return
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading, width in (
        ("Run", 12),
        ("State", None),
        ("Verdict", None),
        ("Age", None),
        ("Repository", None),
        ("Title", None),
    ):
        table.add_column(heading, no_wrap=True, min_width=width)
    console = out()
    for run, change in found:
        local = change.repository.forge == "local"
        table.add_row(
            run.id,
            text(run.state, STATE_STYLES.get(run.state, "")),
            verdict_text(run.proof) if run.proof else "",
            _age(run),
            text((change.repository.name.rpartition("/")[2] if local else change.repository.name)[:30]),
            text(change.title[: max(console.width - 70, 25)]),
        )
    if table.rows:
        console.width = max(console.width, 130)
        console.print(table)
    else:
        console.print("No runs match." if state or repository else "No runs yet. Try `fixbox demo`.")


def _newest(
    states: list[State] | None, repository: str | None, limit: int | None
) -> Iterator[tuple[Run, Change]]:
    try:
        store = Store(existing_settings())
    except NoInstallation as missing:  # as on the day it is installed, which is no error
        err().print(text(missing, "dim"))
        return
    left, last = limit or sys.maxsize, None
    where = [repository] if repository else None
    while left and (
        page := store.runs.newest(repositories=where, states=states, before=last, limit=min(PAGE, left))
    ):
        yield from page
        left, last = left - len(page), page[-1][0]


def _age(run: Run) -> str:
    seconds = (now() - run.created_at).total_seconds()
    size, unit = next(
        (pair for pair in ((86400, "d"), (3600, "h"), (60, "m")) if seconds >= pair[0]), (1, "s")
    )
    return f"{int(seconds // size)}{unit}"


def show(
    run_id: shared.RunId,
    patch: Annotated[
        bool, typer.Option("--patch", help="Print only the patch, fit for `git apply`.")
    ] = False,
    json: shared.Json = False,
) -> None:
    """Show a run: its verdict, tests and diff."""
    store = Store(existing_settings())
    run, change = store.runs.find(run_id)
    if json:
        print_json(as_json(run, change))
    elif not patch:
        print_run(out(), store, run, change)
    elif not (content := store.runs.attachment(run.id, "patch")):
        raise UsageError(f"Run {run.id} has no patch; `fixbox show {run.id}` says why.")
    elif sys.stdout.isatty():
        print_diff(out(), content)
    else:
        sys.stdout.buffer.write(content)


def logs(
    run_id: shared.RunId,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing until the run finishes or waits.")
    ] = False,
) -> None:
    """Print a run's timeline: its states, commands, output and decisions."""
    store, console = Store(existing_settings()), out()
    run, seen = store.runs.find(run_id)[0], 0
    while True:
        working = follow and store.runs.state(run.id) in WORKING
        while entries := store.runs.timeline(run.id, after=seen):
            for entry in entries:
                print_entry(console, entry, brief=False)
            seen = entries[-1].id
        if not working:
            return
        time.sleep(0.2)
