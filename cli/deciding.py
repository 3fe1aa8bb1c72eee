"""`fixbox approve`, `reject`, `cancel` and `retry`: deciding as the operator."""

from typing import Annotated

import typer

from cli import options as shared
from cli.commanding import command_as_operator
from cli.terminal import err, out, print_json
from pipeline.errors import UsageError
from pipeline.gates.decisions import Meant
from pipeline.gates.public import as_json
from pipeline.requests.commands import Approve, Cancel, Reject, Retry
from pipeline.runs.change import Change
from pipeline.runs.reviews import Gate
from pipeline.runs.run import Run
from pipeline.runs.states import WORKING, State
from pipeline.services import Services
from pipeline.store.location import existing_settings
from pipeline.wiring import wire

Digest = Annotated[str | None, typer.Option(help="Refuse unless the run still has this digest.")]
AtGate = Annotated[
    Gate | None, typer.Option(case_sensitive=False, help="Refuse unless the run waits at this gate.")
]


def _find(run_id: str) -> tuple[Services, Run, Change]:
    services = wire(existing_settings())
    return services, *services.store.runs.find(run_id)


def approve(
    run_id: shared.RunId, digest: Digest = None, gate: AtGate = None, json: shared.Json = False
) -> None:
    """Approve a held plan or patch, and drive the run on. On a local run in review, merge it."""
    from cli.local_run import conclude, drive

    services, run, change = _find(run_id)
    command_as_operator(services, Approve(change, Meant(run.id, gate or run.gate, digest)))
    after, change = drive(services, run.change)
    if run.state is State.IN_REVIEW and after.state is State.IN_REVIEW:
        raise UsageError(
            after.reason or f"The diff changed in the rebase; read run {after.id} and approve that."
        )
    raise conclude(services.store, after, change, json=json)


def retry(run_id: shared.RunId, json: shared.Json = False) -> None:
    """Start a new run of the same change, and drive it until it finishes or needs a person."""
    from cli.local_run import conclude, drive

    services, run, change = _find(run_id)
    if run.state in WORKING:  # its process may have been killed
        err().print(f"Run {run.id} has not finished, so it goes on from where it is.")
    elif waits := command_as_operator(services, Retry(change, run.id)).run.reason:
        err().print(waits, markup=False)
    raise conclude(services.store, *drive(services, run.change), json=json)


def reject(
    run_id: shared.RunId, digest: Digest = None, gate: AtGate = None, json: shared.Json = False
) -> None:
    """Reject a held plan or patch. For a run in review, close its pull request."""
    services, run, change = _find(run_id)
    command_as_operator(services, Reject(change, Meant(run.id, gate or run.gate, digest)))
    _confirm(services, run, json)


def cancel(run_id: shared.RunId, json: shared.Json = False) -> None:
    """Stop a run that is working or waiting."""
    services, run, change = _find(run_id)
    command_as_operator(services, Cancel(change, run.id))
    _confirm(services, run, json)


def _confirm(services: Services, run: Run, json: bool) -> None:
    run, change = services.store.runs.find(run.id)
    if change.options.personal_token and change.closing_pull:  # there is no service to do it for us
        from cli.local_run import drive

        drive(services, change.id)
    if json:
        print_json(as_json(run, change))
    else:
        out().print(f"Run {run.id} is {run.state}.")
