"""The host's side of guest/. What comes back was made beside the repository's code, so it only advises."""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from pipeline.environment.recipe import Project
from pipeline.environment.workspace import Workspace
from pipeline.runs.evidence import CaseKind, Outcome, SuiteResult
from pipeline.stacks.python.search.command import runner_call
from pipeline.stacks.python.search.ranking import Candidate
from pipeline.stacks.python.search.spectrum import FileLine, Observed, Spectrum, Value
from pipeline.stacks.python.search.suspects import Suspect

FOLDER = "/tmp/.fixbox-search"
LOADING = "<loading>"
LARGEST_ANSWER = 64 << 20
_START = f"import sys; sys.path.append('{FOLDER}'); from fixbox_guest.main import main; main('{FOLDER}/job')"


class Traced(BaseModel):
    test: str
    passed: bool
    hung: bool
    isolated: bool
    seconds: float
    lines: dict[str, list[int]]
    stack: list[FileLine]
    modules: list[str]
    """Those whose import was under way when the tests failed to load."""
    repeats: bool = False
    """Whether it runs the same lines a second time in one process."""
    values: list[Value] = []
    observed: dict[str, dict[int, Observed]] = {}
    members: dict[str, dict[str, bool]] = {}


class Screened(BaseModel):
    near: bool = False
    """Whether a failing test passed, whatever else happened."""
    writes: bool = False
    """Whether this edit or one that shared its process changed a file, so that none was judged."""
    broken: str | None = None
    fixed: int = 0
    """How many failing tests pass, if that is more than was to be beaten and no other test broke."""
    whole: bool = False
    lines: list[int] | None = None
    """The lines of the edited file that the failing tests run with the edit."""


Answer = TypeVar("Answer", Traced, Screened)


class Bench:
    def __init__(self, workspace: Workspace, project: Project, baseline: SuiteResult) -> None:
        self._workspace, self._project, self._baseline = workspace, project, baseline
        self._traced: dict[str, Traced] = {}
        self._seconds: dict[str, float] = {}
        self._catchers: list[str] = []
        self._may_share = True

    def own_ids(self, tests: Collection[str]) -> list[str]:
        """Ids as the runner gives them, without the project's path that a monorepo's results add."""
        return [test.removeprefix(f"{self._project.path}: ") for test in tests]

    def trace(self, paths: Sequence[str], wanted: Collection[str], seconds: float) -> Spectrum:
        baseline = self._baseline
        known = {posixpath.join("/workspace", path): path for path in paths}
        failing, passing = baseline.ids(Outcome.FAILED), set(self.own_ids(baseline.ids(Outcome.PASSED)))
        may_hang = bool(baseline.hanging or baseline.problem)
        self._seconds = {LOADING: 60 if baseline.cases and (passing or not may_hang) else 10}
        self._seconds |= dict.fromkeys(self.own_ids(baseline.hanging), 0.5)
        traced = self._run(
            Traced,
            seconds,
            files=list(known),
            wanted=self.own_ids(wanted),
            failing=self.own_ids(failing),
            unloadable=any(baseline.cases[test].kind is CaseKind.LOAD for test in failing),
            patience=2 if may_hang else 30,
        )
        self._traced = {test.test: test for test in traced}
        self.allow_time()
        # A test that fails only here, out of its order or under the tracer, says nothing of an edit.
        return _spectrum([test for test in traced if test.passed or test.test not in passing], known)

    def allow_time(self, stretch: float = 1) -> None:
        """A test that fails early, or hangs, may need as long as the slower of the others once it passes."""
        times = sorted(t.seconds for t in self._traced.values() if t.passed and t.test != LOADING) or [0]
        usual = times[len(times) * 9 // 10]
        for name, test in self._traced.items():
            seconds = usual if test.hung else test.seconds if test.passed else max(usual, test.seconds)
            self._seconds[name] = stretch * (0.05 + 3 * seconds) + test.passed / 4 + 3 * (name == LOADING)

    def screen(
        self, batch: Sequence[Candidate], spectrum: Spectrum, to_beat: int, seconds: float
    ) -> list[Screened]:
        """What became of the first few candidates. All must agree on `reload`."""

        @cache
        def probes(tests: int) -> list[str]:
            """The quickest failing test that runs the line, and one that may fail for another reason."""
            names = sorted(spectrum.named(tests & spectrum.isolated), key=self._seconds.__getitem__)
            first, quick = self._traced[names[0]], 3 * self._seconds[names[0]]
            others = (n for n in names[1:] if self._traced[n].stack != first.stack)
            return [names[0], *[name for name in others if self._seconds[name] < quick][:1]]

        def shares(suspect: Suspect) -> bool:
            in_place = self._may_share and not (suspect.reload or suspect.on_import)
            return in_place and all(self._traced[name].repeats for name in probes(suspect.tests))

        loading = self._traced[LOADING]
        screened = self._run(
            Screened,
            seconds,
            tests=spectrum.tests,
            failing=hex(spectrum.failing),
            to_beat=to_beat,
            catchers=self._catchers,
            modules=loading.modules[::-1] if batch[0].suspect.reload and not loading.hung else [],
            crash=loading.stack[-1] if loading.stack else None,
            sources={f"/workspace/{c.source.path}": c.source.text for c in batch},
            candidates=[
                vars(c.edit)
                | {"path": f"/workspace/{c.source.path}", "line": c.suspect.line, "tests": hex(c.tests)}
                | {"reload": c.suspect.reload, "on_import": c.suspect.on_import}
                | {"probes": probes(c.suspect.tests), "shares": shares(c.suspect)}
                for c in batch
            ],
        )
        self._catchers = list(dict.fromkeys([*(a.broken for a in screened if a.broken), *self._catchers]))
        if self._may_share and screened and screened[-1].writes:
            self._may_share = False
            return screened[:-1][: len(batch)]
        # With no answer, the first candidate counts as tried, so that the search always moves on.
        return screened[: len(batch)] or [Screened()]

    def _run(self, kind: type[Answer], time: float, **job: object) -> list[Answer]:
        workspace, project = self._workspace, self._project
        job |= vars(runner_call(project)) | {"runner": project.runner, "seconds": self._seconds}
        job |= {"time": time, "memory": workspace.environment.policy.caps.memory_mb << 19}
        workspace.reset()
        for file in files(f"{__package__}.guest").iterdir():
            if file.name.endswith(".py"):
                workspace.sandbox.write(f"{FOLDER}/fixbox_guest/{file.name}", file.read_bytes())
        workspace.sandbox.write(f"{FOLDER}/job", json.dumps(job).encode())
        variables = " ".join(re.findall(r"(?:^|\s)([A-Z_]+=[^\s'\"]*)(?=\s)", project.test or ""))
        command = f'{variables} "$(command -v python || echo python3)" -c {shlex.quote(_START)} &>/dev/null'
        if project.build:
            command = f"({project.build}) && {command}"
        workspace.run(command, project=project, timeout=2 * time + 60)
        answers = []
        with suppress(ValidationError):
            for line in (
                workspace.sandbox.read(f"{FOLDER}/job.out", limit=LARGEST_ANSWER) or b""
            ).splitlines():
                answers.append(kind.model_validate_json(line))
        return answers


def _spectrum(traced: Sequence[Traced], known: dict[str, str]) -> Spectrum:
    spectrum = Spectrum([test.test for test in traced])
    if spectrum.tests[:1] != [LOADING]:
        return Spectrum()
    for place, test in enumerate(traced):
        for path in known.keys() & test.lines.keys():
            ran = spectrum.lines.setdefault(known[path], {})
            for line in test.lines[path]:
                ran[line] = ran.get(line, 0) | 1 << place
        spectrum.failing |= (not test.passed) << place
        spectrum.hanging |= test.hung << place
        if test.isolated and not test.passed:
            spectrum.isolated |= 1 << place
            spectrum.stacks.append([(known[path], line) for path, line in test.stack if path in known])
            spectrum.values.append(test.values)
        for path in known.keys() & test.observed.keys():
            for line, seen in test.observed[path].items():
                earlier = spectrum.observed.setdefault((known[path], line), Observed())
                earlier.types, earlier.values = seen.types | earlier.types, earlier.values + seen.values
        for name, members in test.members.items():
            spectrum.members[name] = {key: called for key, called in members.items() if key.isidentifier()}
    return spectrum
