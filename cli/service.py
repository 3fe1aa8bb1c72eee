"""`fixbox serve` and `fixbox worker`."""

import atexit
import logging
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from dashboard.access import secret_link
from pipeline.config.loading import load_settings
from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.fixers.model.start_up import refuse_what_cannot_work
from pipeline.services import Services
from pipeline.store.location import mark_in_service
from pipeline.store.moving import history_left_behind
from pipeline.telemetry.logs import configure_logs
from pipeline.telemetry.sentry import start_sentry
from pipeline.wiring import wire
from webhooks.app import make_app as make_http_app
from webhooks.server import BoundedServer, most_connections
from workers.app import make_app as make_celery_app
from workers.sweeper import Sweeper
from workers.tallying import saving_tallies
from workers.worker import Worker

log = logging.getLogger(__name__)


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave the work to `fixbox worker`s.")
    ] = False,
    no_link: Annotated[
        bool, typer.Option("--no-link", help="Print no secret link, where standard output is a log.")
    ] = False,
) -> None:
    """Take webhooks and serve the reviewer's pages, with an embedded worker unless told otherwise."""
    services = _start(load_settings())
    with (
        working(services, with_worker=not no_worker) as embedded,
        listening(services, host, port, embedded) as url,
    ):
        services.store.facts.put("pages", "address", services.settings.public_url or url)
        log.info("Listening on %s", url)
        if link := secret_link(services, services.settings.public_url or url):
            # Not through the log, which is shipped elsewhere.
            print(f"Your pages: {'`fixbox link` prints the way in.' if no_link else link}", flush=True)
        until_stopped(services)


def worker() -> None:
    """Run a worker alone. It needs only the database that the server uses, and best its broker too."""
    services = _start(load_settings())
    with working(services, with_worker=True, check_first=True):
        until_stopped(services)


def until_stopped(services: Services) -> None:
    # A signal may land on any thread, and its handler then runs only once this one wakes.
    while not services.stopping.wait(0.25):
        pass


def _start(settings: Settings) -> Services:
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    configure_logs(as_json=as_json, secrets=settings.secrets())
    start_sentry(ca_bundle=settings.ca_bundle)
    services = wire(settings)
    atexit.register(mark_in_service(settings.home).close)
    if left := history_left_behind(services.store.database, settings.home):
        log.warning("%s", left)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: threading.Thread(target=services.stopping.set).start())
    return services


@contextmanager
def working(services: Services, *, with_worker: bool, check_first: bool = False) -> Iterator[Worker | None]:
    app = make_celery_app(services)
    worker = Worker(services, app) if with_worker else None
    if worker:
        refuse_what_cannot_work(services.settings)
        if check_first:
            worker.check_sandbox()
        worker.start()
    elif services.settings.broker_url:
        Sweeper(services, app).start()
    with saving_tallies(services.store.database):
        try:
            yield worker
        finally:
            services.stopping.set()
            if worker:
                worker.stop()


@contextmanager
def listening(services: Services, host: str, port: int, worker: Worker | None) -> Iterator[str]:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port} ({error.strerror}); choose another --host or --port."
        ) from None
    app = make_http_app(services, lambda: worker.unready if worker else None)
    server = BoundedServer(app, listener, most=most_connections())
    thread = threading.Thread(target=server.run, name="http", daemon=True)
    thread.start()
    try:
        shown = "127.0.0.1" if host == "0.0.0.0" else f"[{host}]" if ":" in host else host
        yield f"http://{shown}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(10)
