"""What `fixbox eval` reports: each case's result, a fixer's totals, and how two fixers compare."""

import math
import statistics
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, Literal

from rich.table import Table

from cli.terminal import out, text
from pipeline.gates.wording import WEAKLY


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


def score(fixer: str, results: list[Result]) -> dict[str, Any]:
    resolved = sum(result.outcome == "resolved" for result in results)
    costs = [result.cost_usd for result in results if result.input_tokens]
    return {
        "fixer": fixer,
        "cases": len(results),
        "resolved": resolved,
        "errors": sum(result.outcome == "error" for result in results),
        "resolve_rate": round(resolved / len(results), 4),
        "resolve_rate_interval": interval(resolved, len(results)),
        "proven_but_unresolved": sum(r.verdict == "proven" and r.outcome == "unresolved" for r in results),
        "input_tokens": sum(result.input_tokens for result in results),
        "output_tokens": sum(result.output_tokens for result in results),
        "cost_usd": round(sum(filter(None, costs)), 6) if costs and None not in costs else None,
        "seconds": round(sum(result.seconds for result in results), 1),
        "median_seconds": round(statistics.median([r.seconds for r in results if r.run] or [0]), 1),
        "results": [asdict(result) for result in results],
    }


def interval(resolved: int, cases: int) -> list[float]:
    """Wilson's 95% interval, which holds for few cases and for rates near 0 or 1."""
    z = statistics.NormalDist().inv_cdf(0.975)
    spread = z * math.sqrt(resolved * (cases - resolved) / cases + z * z / 4)
    return [abs(round((resolved + z * z / 2 + side * spread) / (cases + z * z), 4)) for side in (-1, 1)]


def compare(first: list[Result], second: list[Result]) -> dict[str, Any]:
    """Over the cases that both were judged on. `p_value` is McNemar's exact test, on both sides."""
    pairs = Counter((one.outcome, other.outcome) for one, other in zip(first, second, strict=True))
    ours, theirs = pairs["resolved", "unresolved"], pairs["unresolved", "resolved"]
    tail = sum(math.comb(ours + theirs, count) for count in range(min(ours, theirs) + 1))
    return {
        "both": pairs["resolved", "resolved"],
        "only_first": ours,
        "only_second": theirs,
        "neither": pairs["unresolved", "unresolved"],
        "p_value": round(min(1.0, 2 * tail / 2 ** (ours + theirs)), 4),
    }


def print_comparison(first: str, second: str, found: dict[str, Any]) -> None:
    out().print(
        text(
            f"Both resolved {found['both']}, only {first} {found['only_first']}, "
            f"only {second} {found['only_second']}, and neither {found['neither']}.",
            "bold",
        )
    )
    if found["only_first"] != found["only_second"]:
        likely = "could well be" if found["p_value"] > 0.05 else "is unlikely to be"
        out().print(f"A difference of that size {likely} chance (p = {found['p_value']:.2g}).")


def print_score(results: list[Result], totals: dict[str, Any]) -> None:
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
    low, high = totals["resolve_rate_interval"]
    console.print(f"On cases like these, expect between {low:.0%} and {high:.0%} (95% confidence).")
    if totals["errors"]:
        console.print(f"{totals['errors']} could not be judged, and count as not resolved.")


def _cost(usd: float | None, tokens: int) -> str:
    return f"${usd or 0:.2f}" if usd is not None or not tokens else f"{tokens:,} tokens"
