"""What the tests say before any change, kept on disk beside the checkout and pruned with it."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakKeyDictionary

from pydantic import ValidationError

from pipeline.environment.cache import Held
from pipeline.environment.environment import Environment
from pipeline.proof.suite import run_suite
from pipeline.runs.evidence import Outcome, SuiteResult

_FORMAT = 3  # raise it when ids or readers change, so that old results are not compared with new

_UNFINISHED: WeakKeyDictionary[Held, dict[str, SuiteResult]] = WeakKeyDictionary()
"""Results with a problem last only as long as their environment: a timeout may be a busy machine's."""


def baseline(
    environment: Environment, tree: str | None = None, *, progress: Callable[[str], None]
) -> SuiteResult:
    tree = tree or environment.mirror.tree(environment.base)
    key = repr(
        (_FORMAT, environment.key, environment.backend, environment.recipe, environment.policy.caps, tree)
    )
    name = f"baseline-{hashlib.sha256(key.encode()).hexdigest()}"
    if unfinished := _UNFINISHED.get(environment.checkout, {}).get(name):
        return unfinished
    with suppress(ValidationError):
        result = SuiteResult.model_validate_json(environment.checkout.recall(name) or b"")
        progress(f"Baseline, from the cache: {tally(result)}")
        return result

    progress("Running the tests before any change")
    with environment.open() as workspace:
        if tree != environment.mirror.tree(environment.base):
            workspace.show(tree)
        result = run_suite(workspace)
    if result.problem:
        _UNFINISHED.setdefault(environment.checkout, {})[name] = result
    else:
        with suppress(OSError):  # a full disk costs only a later rerun
            environment.checkout.remember(name, result.model_dump_json(exclude_defaults=True).encode())
    progress(f"Baseline: {tally(result)}")
    return result


def tally(result: SuiteResult) -> str:
    counts = [f"{len(tests)} {outcome}" for outcome in Outcome if (tests := result.ids(outcome))]
    return (", ".join(counts) or "no tests") + (f". {result.problem}" if result.problem else "")
