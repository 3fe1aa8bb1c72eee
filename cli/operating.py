"""`fixbox deliveries`, `pause`, `resume` and `link`."""

import re
import shlex
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import typer

from cli import options as shared
from cli.terminal import err, out, print_json, text
from pipeline.config.loading import load_settings
from pipeline.errors import UsageError
from pipeline.runs.states import WORKING, State
from pipeline.store.acting import operators_act
from pipeline.store.audit import Action
from pipeline.store.database import storable
from pipeline.store.jobs import Job
from pipeline.store.location import NoInstallation, existing_settings
from pipeline.store.store import Store
from pipeline.store.summaries import audiences
from pipeline.wiring import wire

OneRepository = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this one: owner/name, or a path.")
]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the audit trail.")]


def deliveries(
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 30, json: shared.Json = False
) -> None:
    """List recent events, newest first, with what each started or why it was ignored."""
    try:
        recent = Store(existing_settings()).deliveries.recent(limit)
    except NoInstallation as missing:  # as on the day it is installed, which is no error
        err().print(text(missing, "dim"))
        recent = []
    rows = [
        {"received_at": datetime.fromtimestamp(each.received_at, UTC).isoformat(timespec="seconds")}
        | {key: getattr(each, key) for key in ("id", "source", "event", "repository", "state", "reason")}
        | {"about": each.about}
        for each in recent
    ]
    if json:
        print_json(rows)
        return
    for row in rows:
        what = " ".join(filter(None, (row["source"], row["event"], row["repository"], row["about"])))
        out().print(text(row["received_at"], "dim"), text(f"{row['state']:<7} {what}: {row['reason'] or ''}"))
    if not rows:
        print("No event has arrived yet.")


def pause(repository: OneRepository = None, reason: Reason = "") -> None:
    """Stop all work and merging. Runs keep their checkpoints, and events are still stored."""
    store, name = Store(existing_settings()), _repository_name(repository)
    _set_paused(store, True, name, reason)
    if name is None:
        print("Paused. `fixbox resume` goes on from here.")
        return
    out().print(text(f"Paused {name}. `fixbox resume --repository {shlex.quote(name)}` goes on from here."))
    known = {each.lower(): each for each, _ in audiences(store.database).values()}
    if name.lower() not in known:
        guess = "".join(f" Did you mean {known[each]}?" for each in get_close_matches(name.lower(), known, 1))
        err().print(text(f"Check the name: Fixbox has no run in {name}.{guess}", "yellow"))


def resume(repository: OneRepository = None, reason: Reason = "") -> None:
    """Go on after a pause. A repository that was paused by name must be resumed by name."""
    store, name = Store(existing_settings()), _repository_name(repository)
    if name and name.lower() not in map(str.lower, paused := store.facts.paused_repositories()):
        others = f"those that are: {', '.join(paused)}" if paused else "no repository is"
        raise UsageError(f"{name} is not paused by name; {others}.")
    _set_paused(store, False, name, reason)
    out().print(text(f"Resumed {name}." if name else "Resumed."))
    if store.facts.paused:
        print("Fixbox as a whole is still paused.")
    if still := store.facts.paused_repositories():
        out().print(text(f"Still paused by name: {', '.join(still)}."))


def _repository_name(typed: str | None) -> str | None:
    if typed is None:
        return None
    if re.fullmatch(r"[\w-]+/[\w.-]+", typed):
        return typed
    if typed.startswith(("/", ".")):
        return storable(str(Path(typed).resolve()))
    raise UsageError(f"{typed!r} names no repository; write owner/name, or a path that starts with / or ./.")


def _set_paused(store: Store, paused: bool, repository: str | None, reason: str) -> None:
    store.facts.set_paused(paused, repository)
    said = f"{'Paused' if paused else 'Resumed'} {repository or 'Fixbox'}{f': {reason}' if reason else '.'}"
    store.audit.add(operators_act(Action.PAUSE if paused else Action.RESUME, said, repository))
    for run, change in store.runs.newest(states=[*WORKING, State.IN_REVIEW]):
        if repository and repository.lower() != change.repository.name.lower():
            continue
        # Its status comment says whether it is at work, or its merge may have been waiting for this.
        if run.reason or change.enqueued or (run.state in WORKING and not change.attended):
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

    try:
        settings = existing_settings()
    except NoInstallation as missing:
        if revoke:
            raise
        # A link may be wanted before the first start, and its key has to be stored.
        err().print(text(f"{missing} This link is for a new one there.", "yellow"))
        settings = load_settings()
    services = wire(settings)
    if revoke:
        revoke_all(services.store)
        services.store.audit.add(operators_act(Action.REVOKE_LINKS, "Voided every link and session."))
    served = services.store.facts.get("pages", "address")
    base = url or services.settings.public_url or served or "http://127.0.0.1:8000"
    if secret := secret_link(services, base):
        services.store.audit.add(operators_act(Action.LINK, "Printed a secret link to the pages."))
    print(secret or f"Sign in through GitHub at {base}; there is no secret link.")
