"""The tool `test`: chosen tests, run as the proof will run them."""

import posixpath
from collections.abc import Mapping, Sequence

from pipeline.environment.workspace import Workspace
from pipeline.fixers.model.prompts import prompt
from pipeline.proof.baseline import tally
from pipeline.proof.suite import run_suite
from pipeline.runs.evidence import CaseKind, CaseResult, Outcome, SuiteResult


class ChosenTests:
    def __init__(self, workspace: Workspace, baseline: SuiteResult) -> None:
        self._workspace = workspace
        self._failed_before = set(baseline.ids(Outcome.FAILED))
        self._known = dict(baseline.cases)

    def run(self, chosen: Sequence[str], seconds: float, room: int) -> tuple[str, str]:
        """A tally, and the account for the model."""
        names = [name.strip().removeprefix("/workspace/").removeprefix("./") for name in chosen]
        files, tests = _selection([name for name in names if name not in ("", ".")], self._known)
        result = run_suite(self._workspace, files=files, tests=tests, timeout=seconds)
        self._known |= result.cases
        failed = {test: result.cases[test].failure for test in result.ids(Outcome.FAILED)}
        before = self._failed_before
        account = prompt(
            "tested",
            tally=tally(result.model_copy(update={"problem": None})),
            result=result,
            failed=sorted(failed.items(), key=lambda each: each[0] in before),
            before=before,
            room=room,
        )
        return tally(result), account


def _selection(
    names: list[str], known: Mapping[str, CaseResult]
) -> tuple[list[str] | None, list[str] | None]:
    """The files to run, and the tests in them. None is all."""
    files = [known[name].file if name in known else name.partition("::")[0] for name in names]
    if not files or None in files:
        return None, None
    only_tests = all(name in known and known[name].kind is CaseKind.TEST for name in names)
    return list(
        dict.fromkeys(posixpath.normpath(file) for file in files if file)
    ), names if only_tests else None
