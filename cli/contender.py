"""One fixer under evaluation, with the settings that it runs under."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cli.case_copies import copy_of, with_settings_of
from cli.cases import Case, Judge
from cli.commanding import command_as_operator
from cli.fix import split_report
from cli.housekeeping import patiently
from cli.local_run import drive, start_local
from cli.scores import Result
from pipeline.fixers.model.endpoint import find_endpoint
from pipeline.gates.decisions import Meant
from pipeline.jobs.workbench import set_up
from pipeline.ports import Forge
from pipeline.requests.commands import Refusal, Reject
from pipeline.runs.change import Options, Repository
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.wiring import make_runtime, settings_with, wire


class Contender:
    def __init__(self, options: Options, repository: Path | None) -> None:
        """`repository` is the one whose history the cases come from."""
        settings = settings_with(options)
        if repository:
            settings = with_settings_of(repository, settings, keep_model=not options.model)
        else:
            # A case's copy is no repository of the operator's, and the label must name the model that runs.
            tables = settings.repositories.items()
            plain = {name: {k: v for k, v in table.items() if k != "model"} for name, table in tables}
            settings = settings.model_copy(update={"repositories": plain})
        endpoint = find_endpoint(settings)
        self.label = endpoint.label if endpoint else "search"
        self.results: list[Result] = []
        self._options, self._runtime = options, make_runtime(settings, service=False)
        self.services = replace(wire(settings), runtime=lambda _: self._runtime)

    def forge_of(self, case: Case) -> Forge:
        typed = {key: value for key, value in vars(self._options).items() if value is not None}
        commands = case.commands | typed
        options = replace(
            self._options, base=case.commit, setup=commands.get("setup"), test=commands.get("test")
        )
        copy = patiently(self.services.settings, lambda: copy_of(case, self.services.settings))
        return self.services.open_forge(Repository(forge="local", name=str(copy.path)), options)

    def judge_of(self, case: Case, forge: Forge, progress: Callable[[str], None]) -> Judge:
        return patiently(self.services.settings, lambda: Judge(case, set_up(self._runtime, forge, progress)))

    def attempt(self, case: Case, result: Result, progress: Callable[[str], None]) -> Run:
        """Fills in `result` as it goes, so that a run that is cut short still shows its cost."""
        services, forge = self.services, self.forge_of(case)
        judge = self.judge_of(case, forge, progress)
        started = start_local(services, forge.repository.name, *split_report(case.report), forge.options)
        result.run = started.id
        try:
            run, _ = drive(services, started.change, quiet=True)
        finally:
            run, change = services.store.runs.find(started.id)
            result.input_tokens, result.output_tokens = run.usage.input_tokens, run.usage.output_tokens
            result.cost_usd, result.seconds = run.usage.cost_usd, round(sum(run.seconds.values()), 1)
        result.verdict, result.reason = run.proof.verdict.value if run.proof else None, run.reason
        result.strength = run.proof.strength if run.proof else None
        patch = services.store.runs.attachment(run.id, "patch") or b""
        with suppress(Refusal):
            command_as_operator(services, Reject(change, Meant(run.id)))  # Nobody is waiting to review it.
        if run.state in (State.IN_REVIEW, State.AWAITING_PUBLISH):
            result.reason = judge.objection(patch)
            result.outcome = "unresolved" if result.reason else "resolved"
        elif run.state is State.NO_CHANGE:
            result.outcome = "unresolved"
        return run
