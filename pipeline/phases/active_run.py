"""A run while a worker holds it. All that it knows can be rebuilt from the database by another."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from typing import Any

from pipeline.config.policy import Policy
from pipeline.environment.environments import Environment
from pipeline.environment.manifests import dependency_changes
from pipeline.errors import Interrupted
from pipeline.git.mirror import Mirror
from pipeline.ports import Place, open_place
from pipeline.runs.change import Change, now
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.services import Services
from pipeline.store.database import StoreUnavailable
from pipeline.store.editing import Attachment, Edit, EntryKind
from pipeline.store.jobs import Lease
from pipeline.telemetry.redaction import redact
from pipeline.untrusted.outgoing import clip

ENTRY_LIMIT = 40_000
_LOOK_SECONDS = 0.5


class OutOfTime(Interrupted):
    pass


class ActiveRun:
    def __init__(self, services: Services, lease: Lease, run: Run, change: Change) -> None:
        self.services = services
        self.lease = lease
        self.run = run
        self.change = change
        self.workshop = services.workshop(change)
        self.secrets = services.settings.secrets()
        self._phase = "prepare"
        self._counted_to = self._looked_at = time.monotonic()
        self._time_limit = float("inf")
        self._environments: dict[tuple[str, str | None], Environment] = {}
        self._policies: dict[str, Policy] = {}

    @cached_property
    def place(self) -> Place:
        return open_place(self.services, self.change.repository, self.change.options)

    @property
    def mirror(self) -> Mirror:
        return self.place.mirror

    @property
    def base(self) -> str:
        assert self.run.base
        return self.run.base

    @property
    def policy(self) -> Policy:
        commit = self.run.policy_commit
        assert commit
        if commit not in self._policies:
            self._policies[commit] = self.place.policy_at(commit).policy
            self._time_limit = self._policies[commit].caps.run_seconds
        return self._policies[commit]

    def fetch_commits(self) -> None:
        """A worker that takes a run over may never have seen its repository."""
        for commit in dict.fromkeys((self.run.policy_commit, self.run.base, self.run.pull_head)):
            if commit:
                self.mirror.fetch(self.place.remote(), commit, check=self.check)

    def attachment(self, name: Attachment) -> bytes | None:
        return self.services.store.runs.attachment(self.run.id, name)

    def tree(self) -> str:
        """The base with the run's patch, as last saved."""
        return self.mirror.apply(self.base, self.attachment("patch") or b"")

    def environment(self, commit: str | None = None) -> Environment:
        commit = commit or self.base
        source = self.setup_source() if commit == self.base else commit
        if (commit, source) not in self._environments:
            on_default = source == self.run.policy_commit or (
                source == self.run.fork_point and self.change.target == self.place.default_branch()
            )
            self._environments[commit, source] = made = self.workshop.environments.prepare(
                repository=self.change.repository.name,
                mirror=self.mirror,
                remote=self.place.remote(),
                token_for=self.place.token_for,
                base=commit,
                branch=self.change.branch_name,
                policy=self.policy,
                origin="default" if on_default else self.change.id,
                setup_from=None if source == commit else source,
                progress=self.progress,
                check=self.check,
            )
            self.run = self.run.model_copy(update={"sandbox": made.backend, "image": made.image_id})
        return self._environments[commit, source]

    def setup_source(self) -> str:
        """The code that setup runs on. Setup has a way out, so this holds nothing that nobody approved."""
        run = self.run
        assert run.policy_commit and run.fork_point
        if self.change.from_fork:
            return run.policy_commit
        approved = self.attachment("setup_patch")
        if self.change.head is None or self.base == run.fork_point:
            return self.mirror.apply(self.base, approved) if approved else self.base
        # The branch holds a fixer's earlier work. Of that, only changed dependencies were approved.
        newest = self.mirror.apply(self.base, approved) if approved else self.base
        manifests = dependency_changes(self.mirror, run.fork_point, newest, self.workshop.environments.stacks)
        return self.mirror.mix(run.fork_point, newest, manifests) if manifests else run.fork_point

    def check(self) -> None:
        """Called between steps, and while waiting on a sandbox. Raises if the work must stop."""
        if self.services.stopping.is_set() or self.lease.lost.is_set():
            raise Interrupted("The worker is stopping, or has lost its lease.")
        if self.seconds_left() <= 0:
            raise OutOfTime(f"It used its {self._time_limit:g} seconds; raise `caps.run_seconds` for longer.")
        if time.monotonic() - self._looked_at < _LOOK_SECONDS:
            return
        self._looked_at = time.monotonic()
        store = self.services.store
        with suppress(StoreUnavailable):
            if store.runs.state(self.run.id) is not self.run.state:
                raise Interrupted("The run was cancelled.")
            if self.change.source != "cli" and store.facts.paused:
                raise Interrupted("The operator has paused Fixbox.")

    def seconds_left(self) -> float:
        return self._time_limit - sum(self.run.seconds.values()) - (time.monotonic() - self._counted_to)

    def begin(self, phase: str) -> None:
        self.run = self.run.model_copy(update={"seconds": self._seconds()})
        self._phase = phase

    def _seconds(self) -> dict[str, float]:
        before, self._counted_to = self._counted_to, time.monotonic()
        spent = self.run.seconds.get(self._phase, 0) + self._counted_to - before
        return {**self.run.seconds, self._phase: spent}

    @contextmanager
    def edit(self, *, even_if_cancelled: bool = False) -> Iterator[Edit]:
        with self.services.store.edit(self.change.id, self.lease) as edit:
            state = edit.state(self.run)
            if state is not self.run.state and not even_if_cancelled:
                raise Interrupted("The run was cancelled.")
            self.run = self.run.model_copy(update={"state": state, "seconds": self._seconds()})
            yield edit
            self.change = edit.change

    def save(self, **fields: Any) -> None:
        with self.edit() as edit:
            self.run = edit.update(self.run, **fields)

    def move(self, state: State, reason: str | None = None, **fields: Any) -> None:
        with self.edit() as edit:
            self.run = edit.move(self.run, state, reason and self.redacted(reason), **fields)

    def hold(self, state: State, reason: str, **fields: Any) -> None:
        expires_at = now() + timedelta(hours=self.policy.gates.expire_hours)
        self.move(state, reason, expires_at=expires_at, shown_at={}, **fields)

    def note(self, kind: EntryKind, text: str) -> None:
        with self.edit() as edit:
            edit.note(self.run, kind, clip(self.redacted(text), ENTRY_LIMIT))

    def progress(self, text: str) -> None:
        self.check()
        self.note("progress", text)

    def redacted(self, text: str) -> str:
        return redact(text, self.secrets)
