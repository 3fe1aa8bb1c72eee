"""What a reply cost, and whether the run may make another call."""

from dataclasses import replace

from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from pipeline.config.policy import Budgets
from pipeline.runs.evidence import Usage


def tokens(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens


def charge(usage: Usage, reply: ModelResponse, *, estimate: Usage, whole: bool = True) -> Usage:
    """What a server did not count is charged the estimate, so that the caps still hold."""
    counted = reply.usage
    if not counted.input_tokens:
        counted = RequestUsage(input_tokens=estimate.input_tokens, output_tokens=estimate.output_tokens)
    elif not whole and counted.output_tokens < estimate.output_tokens:
        counted = counted + RequestUsage(output_tokens=estimate.output_tokens - counted.output_tokens)
    price = _price(replace(reply, usage=counted))
    known = _known_cost(usage) + (price or 0)
    # One reply of unknown price makes the run's total unknown, though the rest still counts against the caps.
    is_total = price is not None and (usage.cost_usd is not None or not tokens(usage))
    return Usage(
        input_tokens=usage.input_tokens + counted.input_tokens,
        output_tokens=usage.output_tokens + counted.output_tokens,
        cost_usd=known if is_total else None,
        priced_usd=0 if is_total else known,
    )


def _known_cost(usage: Usage) -> float:
    return usage.cost_usd or usage.priced_usd


def _price(reply: ModelResponse) -> float | None:
    try:
        return float(reply.cost().total_price)
    except (LookupError, ValueError):
        return None


def spent(budgets: Budgets, *, steps: int, run: Usage) -> str | None:
    """A sentence naming the run's own budget that is used up, if one is."""
    if _known_cost(run) >= budgets.run_usd:
        return f"The run has spent its ${budgets.run_usd:g}; raise budgets.run_usd to allow more."
    if run.cost_usd is None and tokens(run) >= budgets.run_tokens:
        return f"The run has used its {budgets.run_tokens:,} tokens; raise budgets.run_tokens to allow more."
    if steps >= budgets.steps:
        return f"The run has taken its {budgets.steps} steps; raise budgets.steps to allow more."
    return None
