"""`fixbox eval`: how often a fixer resolves a set of cases, at what cost, in what time."""

import hashlib
import os
import statistics
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.table import Table

from cli import options as shared
from cli.cases import Case, Judge, read_cases
from cli.commanding import command_as_operator, require_unpaused
from cli.fix import split_report
from cli.local_run import drive, start_local
from cli.terminal import err, out, print_json, text
from pipeline.errors import FixboxError
from pipeline.fixers.model.endpoint import find_endpoint
from pipeline.gates.decisions import Meant
from pipeline.gates.wording import WEAKLY
from pipeline.git.mirror import Mirror, Remote
from pipeline.jobs.workbench import set_up
from pipeline.requests.commands import Refusal, Reject
from pipeline.runs.change import Options, Repository
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.runs.status import Failed
from pipeline.services import Runtime, Services
from pipeline.wiring import make_runtime, settings_with, wire


@dataclass
class Result:
    case: str
    outcome: Literal["resolved", "unresolved", "error"] = "error"
    reason: str | None = None
    run: str | None = None
    verdict: str | None = None
    strength: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    seconds: float = 0


def evaluate(
    cases: Annotated[Path, typer.Argument(help="A folder of cases, or one case.")],
    sandbox: shared.Sandbox = None,
    model: shared.Model = None,
    model_url: shared.ModelUrl = None,
    json: shared.Json = False,
) -> None:
    """Measure resolve rate, cost and time on a folder of cases.

    A case is a folder with repo/, issue.md and tests.patch: judging tests that the fixer never sees.
    """
    options = Options(sandbox=sandbox, model=model, model_url=model_url)
    services = wire(settings_with(options))
    require_unpaused(services)
    endpoint = find_endpoint(services.settings)
    listed = read_cases(cases)
    runtime = make_runtime(services.settings, service=False)
    results = [Result(case.name, reason="It was not tried.") for case in listed]
    status = 0
    for number, (case, result) in enumerate(zip(listed, results, strict=True), 1):
        err().print(text(f"[{number}/{len(listed)}] {case.name}", "bold"))
        try:
            ending = _try_case(services, runtime, case, options, result).status
            if isinstance(ending, Failed) and ending.misconfigured:
                status = 2  # A rejected key would fail every other case too.
                break
        except FixboxError as error:
            result.reason = str(error)
        except (KeyboardInterrupt, typer.Exit):
            result.reason, status = "It was interrupted.", 130
            break
        err().print(text(f"  {result.outcome}{f': {result.reason}' if result.reason else ''}"))
    totals = _totals(endpoint.label if endpoint else "search", results)
    if json:
        print_json(totals | {"results": [asdict(result) for result in results]})
    else:
        _print(results, totals)
    raise typer.Exit(status or (4 if totals["errors"] else 0))


def _try_case(services: Services, runtime: Runtime, case: Case, options: Options, result: Result) -> Run:
    # A copy takes the run's branch, so the case stays as it was. Its steady name keeps the caches warm.
    name = hashlib.sha256(os.fsencode(case.repository)).hexdigest()[:20]
    copy = Mirror(services.settings.home.resolve() / "cases" / f"{name}.git")
    copy.fetch(Remote(str(case.repository)), case.commit)
    options = replace(
        options, base=case.commit, setup=case.commands.get("setup"), test=case.commands.get("test")
    )
    forge = services.open_forge(Repository(forge="local", name=str(copy.path)), options)
    judge = Judge(case, set_up(runtime, forge, lambda line: err().print(text(f"  {line}", "dim"))))

    started = start_local(services, str(copy.path), *split_report(case.report), options)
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


def _totals(fixer: str, results: list[Result]) -> dict[str, Any]:
    resolved = sum(result.outcome == "resolved" for result in results)
    costs = [result.cost_usd for result in results if result.input_tokens]
    return {
        "fixer": fixer,
        "cases": len(results),
        "resolved": resolved,
        "errors": sum(result.outcome == "error" for result in results),
        "resolve_rate": round(resolved / len(results), 4),
        "proven_but_unresolved": sum(r.verdict == "proven" and r.outcome == "unresolved" for r in results),
        "input_tokens": sum(result.input_tokens for result in results),
        "output_tokens": sum(result.output_tokens for result in results),
        "cost_usd": round(sum(filter(None, costs)), 6) if costs and None not in costs else None,
        "seconds": round(sum(result.seconds for result in results), 1),
        "median_seconds": round(statistics.median([r.seconds for r in results if r.run] or [0]), 1),
    }


def _print(results: list[Result], totals: dict[str, Any]) -> None:
    table = Table("Case", "Outcome", "Verdict", "Cost", "Time", "Run", box=None, pad_edge=False)
    for result in results:
        outcome = text(result.outcome, "green" if result.outcome == "resolved" else "red")
        cost = _cost(result.cost_usd, result.input_tokens + result.output_tokens)
        verdict = (result.verdict or "") + (WEAKLY if result.strength == "weak" else "")
        table.add_row(text(result.case), outcome, verdict, cost, f"{result.seconds:.0f} s", result.run)
    console = out()
    console.print(table)
    console.print()
    for result in results:
        if result.reason:
            console.print(text(f"{result.case}: {result.reason}", "dim"))
    cost = _cost(totals["cost_usd"], totals["input_tokens"] + totals["output_tokens"])
    line = (
        f"{totals['fixer']} resolved {totals['resolved']} of {totals['cases']} ({totals['resolve_rate']:.0%})"
    )
    console.print(
        text(f"{line}; cost {cost}; {totals['median_seconds']:.0f} s a case at the median.", "bold")
    )
    if totals["errors"]:
        console.print(f"{totals['errors']} could not be judged, and count as not resolved.")


def _cost(usd: float | None, tokens: int) -> str:
    return f"${usd or 0:.2f}" if usd is not None or not tokens else f"{tokens:,} tokens"
