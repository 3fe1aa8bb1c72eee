"""What the tests say before any change, kept on disk beside the checkout and pruned with it."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from pydantic import ValidationError

from pipeline.environment.cache import Held
from pipeline.environment.environment import Environment
from pipeline.proof.compiled import WORTH_KEEPING, collect_compiled, let_compile
from pipeline.proof.suite import can_stop, run_suite
from pipeline.runs.evidence import Outcome, SuiteResult

_FORMAT = 4  # raise it when ids or readers change, so that old results are not compared with new

_UNFINISHED: WeakKeyDictionary[Held, dict[str, SuiteResult]] = WeakKeyDictionary()
"""Results with a problem last only as long as their environment: a timeout may be a busy machine's."""


def baseline(
    environment: Environment, tree: str | None = None, *, progress: Callable[[str], None]
) -> SuiteResult:
    tree = tree or environment.mirror.tree(environment.base)
    name = _name(environment, tree)
    if unfinished := _UNFINISHED.get(environment.checkout, {}).get(name):
        return unfinished
    with suppress(ValidationError):
        result = SuiteResult.model_validate_json(environment.checkout.recall(name) or b"")
        progress(f"Baseline, from the cache: {tally(result)}")
        return result

    progress("Running the tests before any change")
    result = _run(environment, tree)
    if result.problem and any(can_stop(result.cases[test], environment) for test in result.hanging):
        progress(f"{result.problem} Running the other tests")
        result = _run(environment, tree, result.hanging)
    if result.problem:
        _UNFINISHED.setdefault(environment.checkout, {})[name] = result
    else:
        environment.checkout.remember(name, result.model_dump_json(exclude_defaults=True).encode())
    progress(f"Baseline: {tally(result)}")
    return result


def compiled_by_baseline(environment: Environment) -> bytes:
    name = _name(environment, environment.mirror.tree(environment.base))
    return environment.checkout.recall(f"{name}-compiled") or b""


def _name(environment: Environment, tree: str) -> str:
    key = repr(
        (_FORMAT, environment.key, environment.backend, environment.recipe, environment.policy.caps, tree)
    )
    return f"baseline-{hashlib.sha256(key.encode()).hexdigest()}"


def _run(environment: Environment, tree: str, hanging: Sequence[str] = ()) -> SuiteResult:
    with environment.open() as workspace:
        if tree != environment.mirror.tree(environment.base):
            workspace.show(tree)
            return run_suite(workspace, hanging=hanging)
        let_compile(workspace)
        result = run_suite(workspace, hanging=hanging)
        worth_it = result.seconds > WORTH_KEEPING and not result.problem
        compiled = collect_compiled(workspace) if worth_it else b""
    if compiled:  # only now is it known that the sandbox was sound
        environment.checkout.remember(f"{_name(environment, tree)}-compiled", compiled)
    return result


def tally(result: SuiteResult) -> str:
    counts = [f"{len(tests)} {outcome}" for outcome in Outcome if (tests := result.ids(outcome))]
    return (", ".join(counts) or "no tests") + (f". {result.problem}" if result.problem else "")
