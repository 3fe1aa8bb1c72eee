"""Saves a fixer's progress, so that another worker can resume it."""

from dataclasses import replace
from typing import Literal

from pipeline.environment.workspace import Workspace
from pipeline.errors import CacheDamaged, Interrupted
from pipeline.gates.budgets import BudgetUse, why_over_budget
from pipeline.git.mirror import BadPatch
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.budgets import note_own_limits, uses_for_a_run, warn
from pipeline.phases.steering import take_up_requests
from pipeline.runs.evidence import Usage
from pipeline.runs.status import Working
from pipeline.store.spending import outlay_between


class RunJournal:
    def __init__(self, active: ActiveRun, workspace: Workspace | None) -> None:
        """With no workspace, as for a plan, changes to files are not kept."""
        self._active = active
        self._workspace = workspace
        self._noted_limits = False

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
        if has_spent:  # a run's last reply is followed by no check
            self._watch_budgets(usage)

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

    def over_shared_budget(self, usage: Usage) -> str | None:
        return why_over_budget(self._watch_budgets(usage), usage)

    def _watch_budgets(self, usage: Usage) -> list[BudgetUse]:
        active = self._active
        settings, store, name = active.services.settings, active.services.store, active.change.repository.name
        if not self._noted_limits:
            note_own_limits(settings, store, name, active.policy.budgets)
            self._noted_limits = True
        unsaved = outlay_between(active.run.usage, usage)
        uses = uses_for_a_run(settings, store, name, active.policy.budgets, unsaved)
        warn(store, active.change, uses)
        return uses

    def seconds_left(self) -> float:
        self._active.check()
        return self._active.seconds_left()

    def instructions(self) -> tuple[str, ...]:
        active = self._active
        take_up_requests(active)
        additions = active.run.request.additions
        active.run = replace(active.run, work=replace(active.run.work, heard=len(additions)))
        return tuple(f"{each.by}:\n\n{each.text}" for each in additions)
