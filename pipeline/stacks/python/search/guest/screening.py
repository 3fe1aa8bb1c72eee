"""Tries edits, each in a forked copy of this process, on the tests that could tell soonest."""

from __future__ import annotations

import gc
import importlib
import itertools
import os
import sys
import time
import traceback
import types
from contextlib import suppress
from functools import partial
from typing import Any

from .loading import LOADING, Tests
from .patching import LoadedFile, find_loaded, locate
from .processes import allow, forked, tell

NEW_TEST_SECONDS = 2
SHARING = 20
"""Edits to a process. A fork costs more than most tests, and an edit seldom harms the next."""


class Screen:
    def __init__(self, job: Any) -> None:
        self.job, self.tests = job, Tests(job)
        self.files = {path: LoadedFile(path, text) for path, text in job["sources"].items()}
        self.reload: bool = job["candidates"][0]["reload"]
        self.failing = int(job["failing"], 16)
        self.to_beat: int = job["to_beat"]
        self.catchers: list[str] = job["catchers"]
        """Passing tests that earlier edits broke, and so the next is likeliest to."""
        self.unreliable: set[str] = set()
        self.outcomes: dict[str, bool] = {}
        self.unimportable: str | None = None

    def run(self) -> None:
        if not self.reload:
            self.tests.load(self.each)
        if self.job["runner"] == "pytest":
            importlib.import_module("pytest")
        # An import alone takes far less time than starting the runner.
        crashing = (name for name in self.job["modules"] if forked(partial(self.tell_if_crashing, name)))
        self.unimportable = next(crashing, None)
        forked(partial(self.tests.load, bool))  # Leaves the project compiled.
        self.each()

    def tell_if_crashing(self, module: str) -> None:
        allow(self.job["seconds"][LOADING])
        try:
            importlib.import_module(module)
        except Exception as error:
            steps = traceback.walk_tb(error.__traceback__)
            if self.job["crash"] in [[locate(frame.f_code.co_filename), line] for frame, line in steps]:
                tell(True)

    def each(self) -> None:
        find_loaded(self.files)
        gc.freeze()
        deadline, watched = time.monotonic() + self.job["time"], _watched_paths()
        files = _snapshot(watched)
        left = self.job["candidates"]
        while left:
            group = list(itertools.takewhile(lambda each: each["shares"], left[:SHARING]))
            for candidate in [] if self.reload else group or left[:1]:
                with suppress(SyntaxError):  # Here, it is worked out once for every child.
                    self.files[candidate["path"]].definition_at(candidate["line"])
            hopeless, promising = self.sift(group) if group else (0, True)
            # The host resets the sandbox between batches, so no edit meets what another left behind.
            if group and _snapshot(watched) != files:
                tell({"writes": True})
                return
            for _ in range(hopeless):
                tell({})
            answer = self.verdict(left[hopeless]) if promising else {}
            if promising:
                tell(answer)
            left, self.to_beat = left[hopeless + promising :], max(self.to_beat, answer.get("fixed", 0))
            if answer.get("whole") or time.monotonic() > deadline or _snapshot(watched) != files:
                return

    def sift(self, group: list[Any]) -> tuple[int, bool]:
        """How many edits in a row make no probe pass, and whether the next does. They share one process."""

        def work() -> None:
            for candidate in group:
                swapped, self.outcomes = [], {}
                with suppress(SyntaxError):
                    swapped = self.files[candidate["path"]].swap(candidate)
                promising = bool(swapped) and any(map(self.passes, candidate["probes"]))
                tell(promising)
                if promising:
                    return
                for function, code in swapped:
                    function.__code__ = code

        told = forked(work)
        if True in told:
            return len(told) - 1, True
        return min(len(told) + 1, len(group)), False  # The one that did not answer was killed.

    def verdict(self, candidate: Any) -> dict[str, Any]:
        if self.reload and not forked(partial(self.start, candidate, self.probe, candidate["probes"])):
            return {}
        while True:
            told = forked(partial(self.start, candidate, self.examine))
            facts = {key: value for each in told for key, value in each.items()}
            guard = facts.pop("guard", None)
            if not guard:
                return facts
            if guard in self.catchers or forked(partial(self.start, None, partial(self.confirm, guard))):
                self.catchers.insert(0, guard)
                return {"near": True, "broken": guard}
            self.unreliable.add(guard)  # Run alone, it fails with no edit too.

    def start(self, candidate: Any, then: Any, only: list[str] | None = None) -> None:
        if candidate:
            file = self.files[candidate["path"]]
            allow(self.job["seconds"][LOADING])
            (file.intercept if self.reload else file.swap)(candidate)
            if self.unimportable:
                importlib.import_module(self.unimportable)
        if self.reload:
            files = {name.partition("::")[0] for name in only or ()}
            self.tests.load(partial(then, candidate), None if LOADING in files else files)
        then(candidate)

    def confirm(self, name: str, _: None) -> None:
        if self.passes(name):
            tell(True)

    def probe(self, candidate: Any) -> bool:
        promising = any(map(self.passes, candidate["probes"]))
        if promising:
            tell({"near": True})
        return promising

    def examine(self, candidate: Any) -> None:
        if not self.probe(candidate):
            return
        affected = int(candidate["tests"], 16)
        guards = [name for name in self.named(affected & ~self.failing) if name not in self.unreliable]
        if not all(map(self.guard, [name for name in self.catchers if name in guards])):
            return
        tell({"guard": None})
        failing = self.named(self.failing & affected) + self.named(self.failing & ~affected)
        # Tests that could not be loaded without the edit count too.
        failing += [
            name for name in self.tests.by_name if self.failing & 1 and name not in self.job["seconds"]
        ]
        missed = 0
        for name in failing:
            missed += not self.passes(name)
            if len(failing) - missed <= self.to_beat:
                return
        if all(map(self.guard, guards)):
            tell({"guard": None, "fixed": len(failing) - missed, "whole": not missed})
            self.trace(candidate, self.named(self.failing & affected))

    def trace(self, candidate: Any, names: list[str]) -> None:
        """Tells which lines of the edited file the repaired tests run, as numbered before the edit."""
        ran: set[int] = set()

        def tracer(frame: types.FrameType, event: str, _: object) -> Any:
            if locate(frame.f_code.co_filename) != candidate["path"]:
                return None
            ran.add(frame.f_lineno)
            return tracer

        self.outcomes.clear()
        sys.settrace(tracer)
        for name in names:
            self.passes(name)
        sys.settrace(None)
        added = self.files[candidate["path"]].lines_added(candidate)
        tell({"lines": [line - added * (line > candidate["line"]) for line in ran]})

    def guard(self, name: str) -> bool:
        tell({"guard": name})  # Beforehand, since it may never return.
        return self.passes(name)

    def passes(self, name: str) -> bool:
        if name not in self.outcomes:
            allow(self.job["seconds"].get(name, NEW_TEST_SECONDS))
            self.outcomes[name] = self.tests.passes(name)
        return self.outcomes[name]

    def named(self, mask: int) -> list[str]:
        return [name for place, name in enumerate(self.job["tests"]) if mask >> place & 1]


def _watched_paths() -> list[str]:
    found = []
    for folder, folders, names in os.walk("/workspace"):
        folders[:] = [
            name for name in folders if name[0] != "." and name not in ("__pycache__", "node_modules")
        ]
        found += [folder, *(f"{folder}/{name}" for name in names)]
    return found


def _snapshot(paths: list[str]) -> list[object]:
    with suppress(OSError):
        return [
            {name for name in os.listdir(path) if name[0] != "." and name != "__pycache__"}
            if stat.st_mode & 0o170000 == 0o40000
            else stat.st_mtime_ns
            for path, stat in zip(paths, map(os.lstat, paths))  # noqa: B905
        ]
    return []
