"""Finds out whether a red build fails here too, and whose fault it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pipeline.environment.environment import Environment
from pipeline.proof.baseline import baseline
from pipeline.proof.compare import counterparts, failed
from pipeline.proof.tidy import as_text, new_complaints, run_lint
from pipeline.proof.trials import Trials, files_of
from pipeline.runs.evidence import Outcome, SuiteResult

Kind = Literal["caused_by_change", "already_broken", "flaky", "not_reproducible"]
_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class Reproduction:
    kind: Kind
    tests: tuple[str, ...] = ()
    """The tests of that kind, named as `prove` takes them for `must_fix`."""
    lint: str | None = None
    output: str = ""


def reproduce(
    head: Environment, base: Environment | None, *, progress: Callable[[str], None]
) -> Reproduction:
    """With no `base` (the default branch is red), whatever fails steadily is `caused_by_change`."""
    first = baseline(head, progress=progress)
    suspects = first.ids(Outcome.FAILED)
    tree = head.mirror.tree(head.base)
    with head.open() as workspace:
        lint = run_lint(workspace, head.recipe.projects, progress)
        trials = Trials(workspace, head.recipe.projects, progress, first.hanging)
        if not suspects and not lint and not first.problem:
            progress("Nothing failed; running the tests once more")
            second = trials.run(tree)
            return _found(
                "flaky" if second.ids(Outcome.FAILED) else "not_reproducible",
                second,
                second.ids(Outcome.FAILED),
            )
        progress("Running the failed tests again")
        steady = trials.steady(tree, first, suspects, Outcome.FAILED)
        if suspects and not steady and files_of(first, suspects) is not None:
            steady = trials.steady(tree, first, suspects, Outcome.FAILED, whole=True)
        crashes = bool(first.problem and (steady or trials.run(tree).problem))
    tests = [test for test in suspects if test in steady]
    if not tests and not lint and not crashes:
        return _found("flaky", first, suspects)
    if base is None:
        return _found("caused_by_change", first, tests, lint)

    progress("Looking for the same failures on the base")
    earlier = baseline(base, progress=progress)
    before = counterparts(first, earlier)
    new_tests = [test for test in tests if not failed(before, test)]
    new_lint = {}
    if lint:
        with base.open() as workspace:
            lint_before = run_lint(workspace, base.recipe.projects, progress)
        new_lint = new_complaints(
            lint, lint_before, [change.path for change in head.mirror.changes(base.base, tree)]
        )
    if new_tests or new_lint or (crashes and not earlier.problem):
        return _found("caused_by_change", first, new_tests, new_lint)
    return _found("already_broken", first, tests, lint)


def _found(
    kind: Kind,
    run: SuiteResult,
    tests: list[str],
    lint: dict[str, str] | None = None,
) -> Reproduction:
    parts = [f"{test}\n{run.cases[test].failure}" for test in tests[:_FAILURES_SHOWN]]
    if run.problem:
        parts += [run.problem, run.output]
    return Reproduction(kind, tuple(tests), as_text(lint or {}), "\n\n".join(parts))
