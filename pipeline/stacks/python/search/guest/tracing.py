"""Which lines each test runs, and where each failing one crashes or hangs."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
import traceback
import types
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from .loading import LOADING, Tests
from .observing import VALUES, Observer, constants
from .processes import allow, forked, tell

ISOLATED = 12
"""So many failing tests get a process each, where no cache hides their lines."""
REPEAT_SECONDS = 0.3
WITH_TYPES = 3
"""Of every so many, one has its types noted too."""
LOOKS_AT_A_LINE = 4


class Tracer:
    def __init__(self, job: Any) -> None:
        self.job, self.tests = job, Tests(job)
        self.files, self.locate = set(job["files"]), lru_cache(None)(os.path.realpath)
        self.ran: dict[tuple[str, int], int] = {}
        self.name, self.isolated, self.began = LOADING, True, time.monotonic()
        self.observer: Observer | None = Observer(with_types=True) if job["unloadable"] else None
        self.raised: Any = None
        self.deadline = self.began + job["time"]

    def run(self) -> None:
        for number in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(number, self.hung)
        threading.settrace(self.trace)
        sys.settrace(self.trace)
        self.tests.load(self.each)

    def trace(self, frame: types.FrameType, event: str, detail: Any) -> Any:
        path = self.locate(frame.f_code.co_filename)
        if path not in self.files:
            return None
        if event == "line":
            place = (path, frame.f_lineno)
            times = self.ran[place] = self.ran.get(place, 0) + 1
            if self.observer and times <= LOOKS_AT_A_LINE:
                self.observer.look(path, frame)
        elif event == "exception" and self.name == LOADING:
            self.raised = detail[2]  # No runner hands over what stopped an import.
        return self.trace

    def each(self) -> None:
        sys.settrace(None)
        clean = LOADING in self.tests.by_name
        self.record(clean, [] if clean else list(traceback.walk_tb(self.raised)))
        self.deadline = time.monotonic() + self.job["time"]
        wanted, failing = set(self.job["wanted"]), set(self.job["failing"])
        names = [name for name in self.tests.by_name if name != LOADING]
        targets = [name for name in names if name in wanted] or [name for name in names if name in failing]
        first = targets[:: -(-len(targets) // ISOLATED) or 1]
        # Failing tests go first, since a long suite may be cut short.
        left = sorted((name for name in names if name not in first), key=lambda name: name not in failing)
        hangs = 0
        while (first or left) and time.monotonic() < self.deadline:
            self.isolated = bool(first)
            self.observer = Observer(with_types=len(first) % WITH_TYPES == 1) if first else None
            done = forked(partial(self.run_tests, first[:1] or left, hangs))
            if done and "repeats" in done[-1]:
                done[0].update(done.pop())
            for record in done:
                hangs += record["hung"]
                tell(record)
            killed = not (done and done[-1]["hung"])
            first, left = (first[1:], left) if first else ([], left[len(done) + killed :])

    def run_tests(self, names: list[str], hangs: int) -> None:
        for self.name in names:
            # Once a few tests have hung, the next slow one most likely does too.
            allow(self.job["seconds"].get(self.name) or self.job["patience"] / min(1 + hangs, 10))
            self.began = time.monotonic()
            sys.settrace(self.trace)
            passed = self.tests.passes(self.name)
            sys.settrace(None)
            allow(0)
            errors, lines = [] if passed else self.tests.errors[:1], set(self.ran)
            self.record(passed, [step for error in errors for step in traceback.walk_tb(error.__traceback__)])
            if self.isolated and not passed:
                self.repeat(lines)
            if time.monotonic() > self.deadline:
                return

    def repeat(self, lines: set[tuple[str, int]]) -> None:
        """A test that runs other lines the second time leaves something behind, such as a cache."""
        self.observer = None
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        allow(REPEAT_SECONDS)
        sys.settrace(self.trace)
        passed = self.tests.passes(self.name)
        sys.settrace(None)
        tell({"repeats": not passed and set(self.ran) == lines})

    def hung(self, _: int, frame: types.FrameType | None) -> None:
        """Exits instead of raising, since the loop that hangs may catch anything."""
        try:
            sys.settrace(None)
            self.record(False, list(traceback.walk_stack(frame))[::-1], hung=True)
        finally:
            os._exit(0)

    def record(self, passed: bool, stack: list[tuple[types.FrameType, int]], hung: bool = False) -> None:
        lines: dict[str, list[int]] = {}
        for path, line in list(self.ran):
            lines.setdefault(path, []).append(line)
        self.ran.clear()
        places = [(self.locate(frame.f_code.co_filename), line) for frame, line in stack[-60:]]
        record = {"test": self.name, "passed": passed, "hung": hung, "isolated": self.isolated}
        record.update(seconds=time.monotonic() - self.began, lines=lines)
        modules = (
            frame.f_globals.get("__name__") for frame, _ in stack if frame.f_code.co_name == "<module>"
        )
        record["modules"] = [name for name in modules if name != "__main__"] if self.name == LOADING else []
        record["stack"] = [place for place in places if place[0] in self.files]
        if not passed and self.isolated:
            record["values"] = self.values(stack)
        if not passed and self.observer:
            record.update(observed=self.observer.lines, members=self.observer.members)
        tell(record)

    def values(self, stack: list[tuple[types.FrameType, int]]) -> list[Any]:
        """What the test compared, and the constants and variables of its own frames."""
        found = list(constants(self.tests.compared[-2:]))
        for frame, _ in reversed(stack[-60:]):
            path = self.locate(frame.f_code.co_filename)
            is_tests_own = path.startswith("/workspace/") and path not in self.files
            if is_tests_own or frame.f_code.co_name.startswith("assert"):
                found += constants([*frame.f_locals.values(), *frame.f_code.co_consts * is_tests_own])
        with suppress(Exception):
            found += constants(str(error) for error in self.tests.errors[:1])
        return list(dict.fromkeys(found))[:VALUES]
