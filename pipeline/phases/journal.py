"""Saves a fixer's progress, so that another worker can resume it."""

from dataclasses import replace
from typing import Literal

from pipeline.environment.workspace import Workspace
from pipeline.errors import CacheDamaged, Interrupted
from pipeline.git.mirror import BadPatch
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.steering import take_up_requests
from pipeline.runs.evidence import Usage
from pipeline.runs.identifiers import now
from pipeline.runs.status import Working


class RunJournal:
    def __init__(self, active: ActiveRun, workspace: Workspace | None) -> None:
        """With no workspace, as for a plan, changes to files are not kept."""
        self._active = active
        self._workspace = workspace

    def note(self, kind: Literal["thought", "command", "output", "progress"], text: str) -> None:
        self._active.check()
        self._active.note(kind, text)

    def restore(self) -> bytes | None:
        return self._active.attachment("checkpoint")

    def checkpoint(self, state: bytes, usage: Usage) -> None:
        active = self._active
        waited = active.run.reason is not None
        if isinstance(status := active.run.status, Working):  # whatever it waited for is back
            active.run = replace(active.run, status=Working(state=status.state))
        patch = None
        # A huge scratch file may be gone by the next step, and what was spent must be stored either way.
        try:
            patch = self._workspace.patch() if self._workspace else None
        except BadPatch:
            pass
        except CacheDamaged:
            self.spend(usage)
            raise
        with active.edit() as edit:
            edit.attach(active.run, "checkpoint", state)
            if patch is not None:
                edit.attach(active.run, "patch", patch)
            if waited:
                edit.schedule("report")
            if has_spent := usage != active.run.usage:
                edit.note_progress()
            active.run = edit.save(replace(active.run, usage=usage), has_spent=has_spent)

    def spend(self, usage: Usage) -> None:
        active = self._active
        state = active.run.state
        with active.edit(even_if_cancelled=True) as edit:
            active.run = edit.save(replace(active.run, usage=usage), has_spent=True)
        if active.run.state is not state:
            raise Interrupted("The run was cancelled.")

    def answered_by(self, model: str) -> None:
        run = self._active.run
        models = ", ".join(dict.fromkeys([*(run.work.model or model).split(", "), model]))
        self._active.run = replace(run, work=replace(run.work, model=models))

    def usage(self) -> Usage:
        return self._active.run.usage

    def spent_today(self) -> Usage:
        active = self._active
        midnight = now().replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        return active.services.store.runs.spent_since(
            active.change.repository.name, midnight, other_than=active.run.id
        )

    def seconds_left(self) -> float:
        self._active.check()
        return self._active.seconds_left()

    def instructions(self) -> tuple[str, ...]:
        active = self._active
        take_up_requests(active)
        additions = active.run.request.additions
        active.run = replace(active.run, work=replace(active.run.work, heard=len(additions)))
        return tuple(f"{each.by}:\n\n{each.text}" for each in additions)
