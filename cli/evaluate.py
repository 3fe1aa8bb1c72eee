"""`fixbox eval`: how often a fixer resolves a set of cases, at what cost, in what time."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from cli import options as shared
from cli.case_copies import save_case
from cli.cases import Case, read_cases
from cli.commanding import require_unpaused
from cli.contender import Contender
from cli.history_cases import Harvest, harvest, why_invalid
from cli.scores import Result, compare, print_comparison, print_score, score
from cli.terminal import err, out, print_json, text
from pipeline.errors import FixboxError, UsageError
from pipeline.git.local import LocalRepository
from pipeline.runs.change import Options
from pipeline.runs.status import Failed

USUAL_LIMIT = 20


def evaluate(
    cases: Annotated[
        Path, typer.Argument(help="A folder of cases, or one case. With --history, a git repository.")
    ],
    history: Annotated[
        bool, typer.Option("--history", help="Make the cases from the repository's merged fixes.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"Make so many cases (default {USUAL_LIMIT}).")
    ] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Take no fix from before this day.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Read this branch's history, not the current one's.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write the cases there, to edit and rerun.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Validate the cases, and run no fixer.")] = False,
    setup: shared.Setup = None,
    test: shared.Test = None,
    sandbox: shared.Sandbox = None,
    model: shared.Model = None,
    model_url: shared.ModelUrl = None,
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="A second model, to compare on the same cases.")
    ] = None,
    against_url: Annotated[str | None, typer.Option(metavar="URL", help="The second model's server.")] = None,
    json: shared.Json = False,
) -> None:
    """Measure resolve rate, cost and time, on a repository's own merged fixes or on a folder of cases.

    A case is a folder with repo/, issue.md and tests.patch: judging tests that the fixer never sees.
    """
    for name, value in {"--limit": limit, "--since": since, "--base": base, "--save": save}.items():
        if value and not history:
            raise UsageError(f"{name} is for cases made from a repository's history; add --history.")
    if against_url and not against:
        raise UsageError("--against-url names a server but no model; add --against NAME.")
    repository = LocalRepository.find(str(cases)).path if history else None
    options = Options(base=base, setup=setup, test=test, sandbox=sandbox, model=model, model_url=model_url)
    first = Contender(options, repository)
    contenders = [first]
    if against:
        contenders.append(Contender(replace(options, model=against, model_url=against_url), repository))
    require_unpaused(first.services)

    facts: dict[str, Any] = {}
    if repository:
        _make_folder(save)
        found = harvest(first, repository, options, limit or USUAL_LIMIT, since, _progress)
        listed, facts = found.cases, {"history": _account(found)}
        for case in listed:
            if save:
                save_case(case, save)
    else:
        listed = read_cases(cases)
    if dry_run:
        flaws = {case.name: None if history else why_invalid(first, case, _progress) for case in listed}
        raise typer.Exit(_report_validity(flaws, facts, json))
    if history and first.label == "search":
        err().print("No model is set, and the search fixer needs a test that fails already; add --model.")
    status = _try_all(contenders, listed)
    _report(contenders, facts, json)
    errors = any(result.outcome == "error" for each in contenders for result in each.results)
    raise typer.Exit(status or (4 if errors else 0))


def _make_folder(folder: Path | None) -> None:
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{folder} cannot hold the cases ({error.strerror}); change --save.") from None


def _account(found: Harvest) -> dict[str, Any]:
    if found.stopped:
        err().print(found.stopped)
    if not found.cases:
        cause = (
            f"None of {len(found.skipped)} merged fixes made a valid case; see the reasons above"
            if found.skipped
            else f"None of {found.commits_read:,} commits says it is a fix and changes source and tests"
        )
        raise UsageError(f"{cause}. Check --base and --since, and that the clone is not shallow.")
    fixes = len(found.cases) + len(found.skipped)
    err().print(f"{len(found.cases)} cases, from {fixes} fixes with tests in {found.commits_read:,} commits.")
    return {"commits": found.commits_read, "skipped": found.skipped, "stopped": found.stopped}


def _try_all(contenders: list[Contender], cases: list[Case]) -> int:
    """Case by case, so that an evaluation that is cut short still compares like with like."""
    for contender in contenders:
        contender.results = [Result(case.name, reason="It was not tried.") for case in cases]
    for place, case in enumerate(cases):
        err().print(text(f"[{place + 1}/{len(cases)}] {case.name}", "bold"))
        for contender in contenders:
            result = contender.results[place]
            try:
                ending = contender.attempt(case, result, _progress).status
                if isinstance(ending, Failed) and ending.misconfigured:
                    return 2  # A rejected key would fail every other case too.
            except FixboxError as error:
                result.reason = str(error)
            except (KeyboardInterrupt, typer.Exit):
                result.reason = "It was interrupted."
                return 130
            who = f"{contender.label} " if contenders[1:] else ""
            err().print(text(f"  {who}{result.outcome}{f': {result.reason}' if result.reason else ''}"))
    return 0


def _report(contenders: list[Contender], facts: dict[str, Any], json: bool) -> None:
    first, *others = contenders
    scores = [score(each.label, each.results) for each in contenders]
    if others:
        facts = facts | {"against": scores[1], "comparison": compare(first.results, others[0].results)}
    if json:
        print_json(scores[0] | facts)
        return
    for contender, totals in zip(contenders, scores, strict=True):
        print_score(contender.results, totals)
        if others:
            out().print()
    if others:
        print_comparison(first.label, others[0].label, facts["comparison"])


def _report_validity(flaws: dict[str, str | None], facts: dict[str, Any], json: bool) -> int:
    valid = sum(flaw is None for flaw in flaws.values())
    if json:
        rows = [{"case": name, "valid": not flaw, "reason": flaw} for name, flaw in flaws.items()]
        print_json({"cases": len(flaws), "valid": valid, "results": rows} | facts)
    else:
        for name, flaw in flaws.items():
            out().print(text(f"{name}: {flaw or 'valid'}"))
        out().print(text(f"{valid} of {len(flaws)} cases are valid. No fixer was run.", "bold"))
    return 0 if valid == len(flaws) else 4


def _progress(line: str) -> None:
    err().print(text(f"  {line}", "dim"))
