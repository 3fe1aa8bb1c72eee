"""A worker: it proves its sandbox, then serves the short and the long queue, each with its own threads."""

import logging
import threading
import time
from contextlib import suppress
from typing import Any

from celery import Celery

from pipeline.disk import space_at
from pipeline.errors import FixboxError
from pipeline.jobs.claim import reclaim_from_the_dead
from pipeline.jobs.housekeeping import tidy_home
from pipeline.jobs.room import LOOK_SECONDS, WAITING, found_room
from pipeline.jobs.timer import start_timers
from pipeline.sandbox.selftest import check_promises
from pipeline.services import Services
from workers.app import LONG, SHORT, make_app
from workers.sweeper import Sweeper

log = logging.getLogger(__name__)

SHORT_THREADS = 4
HEARTBEAT_SECONDS = 30
PRUNE_SECONDS = 600
HAND_BACK_SECONDS = 20


class Worker(threading.Thread):
    def __init__(self, services: Services, app: Celery) -> None:
        super().__init__(name="worker", daemon=True)
        self._services = services
        self._app = app
        self.unready: str | None = "The worker is still checking its sandbox."
        self._backend: str | None = None
        self._checked = False
        self._pruned_at = float("-inf")
        self._short = False

    def run(self) -> None:
        while True:
            try:
                if not self._checked:
                    self._start_serving()
                self._announce()
                if self._checked and time.monotonic() - self._pruned_at > PRUNE_SECONDS:
                    self._pruned_at = time.monotonic()
                    tidy_home(self._services.settings)
            except FixboxError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("The worker's upkeep failed; it is tried again shortly.")
            if not self._rest():
                return

    def _rest(self) -> bool:
        """Until the next heartbeat, or until the disk fills up or has room again. False once we stop."""
        until = time.monotonic() + HEARTBEAT_SECONDS
        while not self._services.stopping.wait(LOOK_SECONDS):
            if self._disk_has_changed() or time.monotonic() > until:
                return True
        return False

    def _disk_has_changed(self) -> bool:
        """With the database on it, no job can even be taken from a full disk, so space is freed from here."""
        settings, before = self._services.settings, self._short
        with suppress(OSError):
            self._short = not found_room(settings)
        if self._short != before:
            log.warning("%s", WAITING if self._short else f"There is room in {settings.home} again.")
        return self._short != before

    def check_sandbox(self) -> None:
        """Raises unless a real guest keeps every promise."""
        if self._backend:
            return
        sandboxes = self._services.runtime(None).sandboxes
        sandboxes.clean_up()
        broken = [item for item in check_promises(sandboxes, self._services.settings.caps) if not item.ok]
        if broken:
            raise FixboxError(f"The sandbox failed its check ({broken[0].detail}). {broken[0].mend}")
        self._backend = sandboxes.backend

    def _start_serving(self) -> None:
        services = self._services
        try:
            self.check_sandbox()
        except FixboxError as error:
            self.unready = f"This worker takes no job. {error}"
            log.error("%s", self.unready)
            return
        reclaim_from_the_dead(services)
        if not services.settings.broker_url:
            services.store.jobs.forget_sent()  # those messages died with the last process
        start_timers(services)
        for queue, threads in ((SHORT, SHORT_THREADS), (LONG, services.settings.worker.runs)):
            threading.Thread(target=self._consumer(queue, threads).start, name=queue, daemon=True).start()
        Sweeper(services, self._app).start()
        self._checked, self.unready = True, None
        log.info("Worker ready: sandbox %s, %d runs at once.", self._backend, services.settings.worker.runs)

    def _consumer(self, queue: str, threads: int) -> Any:
        # An app remembers one choice of queues, so each consumer has its own.
        return make_app(self._services).WorkController(
            hostname=f"{queue}@{self._services.name}",
            queues=[queue],
            pool_cls="threads",
            concurrency=threads,
            use_eventloop=False,  # Celery has one event loop to a process, and we run two consumers
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )

    def _announce(self) -> None:
        services = self._services
        state = {"backend": self._backend, "runs": services.settings.worker.runs, "problem": self.unready}
        space = space_at(services.settings.home)
        disk = {"free_bytes": space.free, "total_bytes": space.total, "short": self._short or space.is_short}
        services.store.facts.put("worker", services.name, {**state, **disk, "seen_at": time.time()})

    def stop(self) -> None:
        """Runs notice within a second, tear their sandboxes down and hand their leases back."""
        services = self._services
        services.stopping.set()
        deadline = time.monotonic() + HAND_BACK_SECONDS
        while services.jobs_in_hand and time.monotonic() < deadline:
            time.sleep(0.05)
        try:
            services.store.facts.remove("worker", services.name)
        except FixboxError as error:
            log.warning("%s", error)
