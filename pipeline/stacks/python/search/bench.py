"""The host's side of guest.py. What comes back was made beside the repository's code, so it only advises."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from importlib.resources import files
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from pipeline.environment.recipe import Project
from pipeline.environment.workspace import Workspace
from pipeline.stacks.python.search.ranking import Candidate, Spectrum

FOLDER = "/tmp/.fixbox-search"
LARGEST_ANSWER = 64 << 20


class Traced(BaseModel):
    test: str
    passed: bool
    seconds: float
    lines: dict[str, list[int]]


class Screened(BaseModel):
    fixed: int


Answer = TypeVar("Answer", Traced, Screened)


class Bench:
    def __init__(self, workspace: Workspace, project: Project) -> None:
        self._workspace, self._project = workspace, project
        self._seconds: dict[str, float] = {}

    def trace(self, paths: Sequence[str], failing: Sequence[str], seconds: float) -> Spectrum:
        known = {posixpath.join("/workspace", path): path for path in paths}
        traced = self._run(Traced, seconds, files=list(known), failing=failing)
        lines: dict[str, dict[int, int]] = {}
        for place, test in enumerate(traced):
            self._seconds[test.test] = 0.25 + 3 * test.seconds
            for path in known.keys() & test.lines.keys():
                ran = lines.setdefault(known[path], {})
                for line in test.lines[path]:
                    ran[line] = ran.get(line, 0) | 1 << place
        failed = sum(1 << place for place, test in enumerate(traced) if not test.passed)
        return Spectrum([test.test for test in traced], failed, dict(sorted(lines.items())))

    def screen(
        self, batch: Sequence[Candidate], spectrum: Spectrum, wanted: int, seconds: float
    ) -> list[int]:
        """How many tests each of the first few candidates repairs. All must agree on `reload`."""
        screened = self._run(
            Screened,
            seconds,
            tests=spectrum.tests,
            failing=hex(spectrum.failing),
            wanted=hex(wanted),
            sources={f"/workspace/{c.source.path}": c.source.text for c in batch},
            candidates=[
                {
                    "path": f"/workspace/{c.source.path}",
                    "line": c.line,
                    "tests": hex(c.tests),
                    "reload": c.reload,
                }
                | vars(c.edit)
                for c in batch
            ],
        )
        # With no answer, the first candidate counts as tried, so that the search always moves on.
        return [answer.fixed for answer in screened[: len(batch)]] or [0]

    def _run(self, kind: type[Answer], time: float, **job: object) -> list[Answer]:
        workspace, project = self._workspace, self._project
        job |= {"runner": project.runner, "arguments": runner_arguments(project), "seconds": self._seconds}
        job |= {"time": time, "memory": workspace.environment.policy.caps.memory_mb << 19}
        workspace.reset()
        workspace.sandbox.write(f"{FOLDER}/guest.py", files(__package__).joinpath("guest.py").read_bytes())
        workspace.sandbox.write(f"{FOLDER}/job", json.dumps(job).encode())
        variables = " ".join(re.findall(r"(?:^|\s)([A-Z_]+=[^\s'\"]*)(?=\s)", project.test or ""))
        command = (
            f'{variables} "$(command -v python || echo python3)" {FOLDER}/guest.py {FOLDER}/job &>/dev/null'
        )
        if project.build:
            command = f"({project.build}) && {command}"
        workspace.run(command, project=project, timeout=2 * time + 60)
        answer = workspace.sandbox.read(f"{FOLDER}/job.out", limit=LARGEST_ANSWER)
        try:
            return TypeAdapter(list[kind]).validate_json(answer or b"[]")  # type: ignore[valid-type]
        except ValidationError:
            return []


def runner_arguments(project: Project) -> list[str]:
    """What the project's test command passes to its runner."""
    lexer = shlex.shlex(project.test or "", posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return []
    start = next(
        (n for n, word in enumerate(words) if posixpath.basename(word) == project.runner), len(words)
    )
    end = next(
        (n for n, word in enumerate(words) if n > start and re.fullmatch(r"[;&|<>()]+", word)), len(words)
    )
    redirected = end < len(words) and words[end][0] in "<>" and words[end - 1] in ("1", "2")
    return words[start + 1 : end - redirected]
