"""Driving a change from the command line: under our own lease, or by following the worker that has it."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import typer

from cli.commanding import command_as_operator, start_change
from cli.housekeeping import wait_for_room
from cli.showing import print_entry, print_run
from cli.terminal import err, out, print_json, text
from pipeline.errors import UsageError
from pipeline.gates.public import as_json
from pipeline.gates.verifying import standing
from pipeline.jobs.claim import perform, reclaim_from_the_dead
from pipeline.requests.commands import Cancel, Refusal
from pipeline.requests.report import read_report
from pipeline.runs.change import Change, Options, Repository
from pipeline.runs.reviews import OPERATOR
from pipeline.runs.run import Run, current_run
from pipeline.runs.states import HELD, STOPPED, WORKING, State
from pipeline.runs.status import Failed
from pipeline.services import Services
from pipeline.store.jobs import Job
from pipeline.store.store import Store
from pipeline.telemetry.logs import configure_logs

_LOOK_SECONDS = 0.1


def start_local(
    services: Services,
    repository: str,
    title: str,
    body: str,
    options: Options,
    *,
    plan: bool = False,
    typed: bool = False,
) -> Run:
    """A queued run on the local repository at this path. A report is Markdown, unless it was `typed`."""
    title, request = read_report(title, body, by=OPERATOR, plain=typed)
    return start_change(
        services, Repository(forge="local", name=repository), title, request, options, plan=plan
    )


def drive(services: Services, change: str, *, quiet: bool = False) -> tuple[Run, Change]:
    """Returns once its runs have finished or need a person. Ctrl-C cancels its run, and exits with 130."""
    store = services.store
    configure_logs(as_json=False, secrets=services.settings.secrets(), level=logging.WARNING)
    printer = Printer(store, change, from_now=True)
    interrupted = threading.Event()

    def interrupt(number: int, _frame: object) -> None:
        interrupted.set()
        services.stopping.set()

    before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(_settle, services, change)
            printer.follow(work.done, quiet=quiet, pause=lambda seconds: wait([work], seconds))
            work.result()
        if interrupted.is_set():
            for run in store.runs.of_change(change):
                if run.state in WORKING:
                    with suppress(Refusal):
                        command_as_operator(services, Cancel(store.runs.find(run.id)[1], run.id))
                        err().print(f"Run {run.id} is cancelled.")
            raise typer.Exit(130)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    run = current_run(store.runs.of_change(change))
    if run.state in WORKING:
        raise UsageError(
            f"Fixbox is paused; after `fixbox resume`, `fixbox retry {run.id}` goes on from here."
        )
    return store.runs.find(run.id)


def _settle(services: Services, change: str) -> None:
    store = services.store
    wait_for_room(services.settings, services.stopping.wait)
    reclaim_from_the_dead(services)
    services.runtime(store.changes.get(change)).sandboxes.clean_up()
    while not services.stopping.is_set():
        if any([perform(services, Job("work", change)), perform(services, Job("report", change))]):
            continue
        if current_run(store.runs.of_change(change)).state in WORKING:
            if (found := store.changes.get(change)) and store.facts.is_paused(found.repository.name):
                return
        elif not store.jobs.outstanding(change):
            return
        wait_for_room(services.settings, services.stopping.wait)
        services.stopping.wait(_LOOK_SECONDS)


class Printer:
    """Prints a change's timelines to standard error as they grow."""

    def __init__(self, store: Store, change: str, *, from_now: bool = False) -> None:
        self._store = store
        self._change = change
        self._console = err()
        self._seen = store.runs.last_entry() if from_now else 0

    def follow(
        self, done: Callable[[], bool], *, quiet: bool = False, pause: Callable[[float], object] = time.sleep
    ) -> None:
        while True:
            finished = done()
            while not quiet and (entries := self._store.runs.change_timeline(self._change, after=self._seen)):
                for entry in entries:
                    print_entry(self._console, entry, brief=True)
                self._seen = entries[-1].id
            if finished:
                return
            pause(_LOOK_SECONDS)


def exit_status(run: Run, *, require_proven: bool = False) -> int:
    if isinstance(run.status, Failed):
        return 2 if run.status.misconfigured else 4
    if run.state is State.VERIFIED:
        return {"passed": 0, "failed": 1, "needs_a_look": 3}[standing(run, require_proven=require_proven)]
    return 1 if run.state in STOPPED else 3 if run.state in HELD else 0


def conclude(store: Store, run: Run, change: Change, *, json: bool) -> typer.Exit:
    if json:
        print_json(as_json(run, change))
    if run.state is State.FAILED:
        err().print(text(f"fixbox: {run.reason}"))
    elif not json:
        err().print()
        print_run(out(), store, run, change)
    return typer.Exit(exit_status(run))
