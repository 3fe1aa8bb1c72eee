"""Runs in the sandbox, on the project's Python, with the standard library alone: `python guest.py JOB`.

It either traces the tests or screens edits, and writes its findings to JOB.out as JSON. The tests
are loaded once; each edit is tried in a forked copy, by swapping the code of the functions that it changes.
"""

from __future__ import annotations
import __future__

import ast
import gc
import importlib.machinery
import importlib.util
import json
import os
import resource
import signal
import sys
import threading
import time
import types
import unittest
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

LOADING = "<loading>"
PROBES = 4
ALONE = {"xdist": "-n0", "pytest_cov": "--no-cov"}
"""Plugins that would take the tests to other processes, or replace the tracer."""


def forked(work: Callable[[], Iterator[Any]]) -> list[Any]:
    """What `work` yields in a child process, until it ends or is killed."""
    with open(f"/tmp/.fixbox-search-{os.getpid()}", "w+") as found:
        child = os.fork()
        if not child:
            try:
                for item in work():
                    print(json.dumps(item), file=found, flush=True)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        found.seek(0)
        return [json.loads(line) for line in found if line.endswith("\n")]


def allow(seconds: float) -> None:
    """Kills an endless loop by its CPU time, which a busy machine does not stretch, and an endless wait."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds and 5 + 4 * seconds)


def with_tests(job: Any, work: Callable[[dict[str, Callable[[], bool]]], Iterator[Any]]) -> Iterator[Any]:
    """Loads the tests as the project's runner does, and hands `work` a way to run each."""
    results: list[Any] = []
    failures: list[object] = []

    def loaded(tests: dict[str, Callable[[], bool]]) -> None:
        allow(0)
        clean = not failures
        results.extend(work({LOADING: lambda: clean, **tests}))

    class Plugin:
        def pytest_collectreport(self, report: Any) -> None:
            failures.extend([report] * report.failed)

        def pytest_runtest_logreport(self, report: Any) -> None:
            self.pytest_collectreport(report)

        def pytest_runtestloop(self, session: Any) -> bool:
            def passes(item: Any) -> bool:
                failures.clear()
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                return not failures

            def name(item: Any) -> str:
                return "::".join([os.path.relpath(item.fspath, "/workspace"), *item.nodeid.split("::")[1:]])

            loaded({name(item): partial(passes, item) for item in session.items})
            return True

    class Runner(unittest.TextTestRunner):
        def run(self, test: Any) -> Any:
            def passes(case: unittest.TestCase) -> bool:
                return unittest.TestSuite([case]).run(unittest.TestResult()).wasSuccessful()

            failures.extend(loader.errors)
            loaded({case.id(): partial(passes, case) for case in flatten(test)})
            return unittest.TestResult()

    allow(job["seconds"].get(LOADING, 60))
    with suppress(Exception, SystemExit):
        if job["runner"] == "pytest":
            alone = [flag for name, flag in ALONE.items() if importlib.util.find_spec(name)]
            arguments = [*job["arguments"], *alone, "--tb=no", "--maxfail=0"]
            importlib.import_module("pytest").main(arguments, plugins=[Plugin()])
        else:
            loader = unittest.TestLoader()
            unittest.main(None, argv=["unittest", *job["arguments"]], testRunner=Runner, testLoader=loader)
    yield from results or work({LOADING: lambda: False})


def flatten(suite: Any) -> list[unittest.TestCase]:
    return (
        [case for part in suite for case in flatten(part)]
        if isinstance(suite, unittest.TestSuite)
        else [suite]
    )


def trace(job: Any) -> Iterator[Any]:
    files, ran, started = set(job["files"]), set(), time.process_time()
    deadline = time.monotonic() + job["time"]
    locate = lru_cache(None)(os.path.realpath)

    def tracer(frame: types.FrameType, event: str, _: object) -> Any:
        path = locate(frame.f_code.co_filename)
        if path not in files:
            return None
        if event == "line":
            ran.add((path, frame.f_lineno))
        return tracer

    def record(test: str, passed: bool, seconds: float) -> Any:
        lines: dict[str, list[int]] = {}
        for path, line in list(ran):
            lines.setdefault(path, []).append(line)
        ran.clear()
        return {"test": test, "passed": passed, "seconds": seconds, "lines": lines}

    def run(tests: dict[str, Callable[[], bool]], names: list[str]) -> Iterator[Any]:
        for name in names:
            began = time.monotonic()
            allow(30)
            sys.settrace(tracer)
            passed = tests[name]()
            sys.settrace(None)
            yield record(name, passed, time.monotonic() - began)
            if time.monotonic() > deadline:
                return

    def work(tests: dict[str, Callable[[], bool]]) -> Iterator[Any]:
        sys.settrace(None)
        yield record(LOADING, tests.pop(LOADING)(), time.process_time() - started)
        # Failing tests go first: no cache hides their lines yet, and a long suite may be cut short.
        failing = set(job["failing"])
        left = sorted(tests, key=lambda name: name not in failing)
        while left and time.monotonic() < deadline:
            done = forked(partial(run, tests, left))
            yield from done
            left = left[len(done) + 1 :]

    threading.settrace(tracer)
    sys.settrace(tracer)
    yield from with_tests(job, work)


def codes(code: types.CodeType) -> list[types.CodeType]:
    inner = [const for const in code.co_consts if isinstance(const, types.CodeType)]
    return [code, *(found for const in inner for found in codes(const))]


class Screen:
    def __init__(self, job: Any) -> None:
        self.job = job
        self.tests: dict[str, Callable[[], bool]] = {}
        self.trees = {path: ast.parse(text) for path, text in job["sources"].items()}
        self.functions: dict[str, list[types.FunctionType]] = {path: [] for path in self.trees}
        self.unreliable: set[str] = set()
        self.catchers: list[str] = []

    def run(self) -> Iterator[Any]:
        if self.job["candidates"][0]["reload"]:
            if self.job["runner"] == "pytest":
                importlib.import_module("pytest")
            return self.each({})
        return with_tests(self.job, self.each)

    def each(self, tests: dict[str, Callable[[], bool]]) -> Iterator[Any]:
        self.tests, locate = tests, lru_cache(None)(os.path.realpath)
        for found in gc.get_objects():
            if type(found) is types.FunctionType:
                self.functions.get(locate(found.__code__.co_filename), []).append(found)
        gc.freeze()
        deadline, files = time.monotonic() + self.job["time"], snapshot()
        for candidate in self.job["candidates"]:
            fixed = self.fixes(candidate)
            yield {"fixed": fixed}
            # The host resets the sandbox between batches, so no edit meets what another left behind.
            if fixed or time.monotonic() > deadline or snapshot() != files:
                return

    def fixes(self, candidate: Any) -> int:
        """How many failing tests pass with the edit; none if it breaks a test that passed."""
        affected = int(candidate["tests"], 16)
        failing, wanted = int(self.job["failing"], 16), int(self.job["wanted"], 16)
        targets = self.named(affected & wanted)
        probes = targets[:: -(-len(targets) // PROBES)]
        if not any(self.outcomes(candidate, probes, until=True)):
            return 0
        guards = [name for name in self.named(affected & ~failing) if name not in self.unreliable]
        guards.sort(key=lambda name: name not in self.catchers)
        while (held := sum(self.outcomes(candidate, guards, until=False))) < len(guards):
            broken = guards[held]
            if broken in self.catchers or any(self.outcomes(None, [broken])):
                self.catchers.append(broken)
                return 0
            self.unreliable.add(broken)  # Run alone, it fails with no edit too.
            guards = guards[held + 1 :]
        return sum(self.outcomes(candidate, self.named(affected & failing)))

    def named(self, mask: int) -> list[str]:
        return [name for place, name in enumerate(self.job["tests"]) if mask >> place & 1]

    def outcomes(self, candidate: Any, names: list[str], until: bool | None = None) -> list[bool]:
        def run(tests: dict[str, Callable[[], bool]]) -> Iterator[bool]:
            for name in names:
                allow(self.job["seconds"][name])
                passed = name in tests and tests[name]()
                yield passed
                if passed is until:
                    return

        def work() -> Iterator[bool]:
            if candidate:
                (self.swap if self.tests else self.intercept)(candidate)
            return run(self.tests) if self.tests else with_tests(self.job, run)

        return forked(work) if names else []

    def edited(self, candidate: Any) -> str:
        text: str = self.job["sources"][candidate["path"]]
        return text[: candidate["start"]] + str(candidate["text"]) + text[candidate["end"] :]

    def swap(self, candidate: Any) -> None:
        """Compiles only the top-level statement around the edit, since a whole module takes far longer."""
        path, added = candidate["path"], candidate["text"].count("\n")
        ends = [0, *(statement.end_lineno or 0 for statement in self.trees[path].body)]
        before = max(end for end in ends if end < candidate["line"])
        last = min(end for end in ends if end >= candidate["line"])
        added -= self.job["sources"][path].count("\n", candidate["start"], candidate["end"])
        flags = sum(
            {f.__code__.co_flags & __future__.annotations.compiler_flag for f in self.functions[path]}
        )

        def compiled(text: str, last: int) -> list[types.CodeType]:
            part = "\n" * before + "\n".join(text.split("\n")[before:last]) + "\n"
            return codes(compile(part, path, "exec", flags, dont_inherit=True))

        pairs = zip(compiled(self.job["sources"][path], last), compiled(self.edited(candidate), last + added))  # noqa: B905
        changed = {(old.co_name, old.co_firstlineno): new for old, new in pairs if old != new}
        for function in self.functions[path]:
            old = function.__code__
            new = changed.get((old.co_name, old.co_firstlineno))
            if new and (new.co_name, new.co_freevars) == (old.co_name, old.co_freevars):
                function.__code__ = new

    def intercept(self, candidate: Any) -> None:
        code = compile(self.edited(candidate), candidate["path"], "exec", dont_inherit=True)
        loader: Any = importlib.machinery.SourceFileLoader
        usual = loader.get_code
        loader.get_code = lambda own, name: (
            code if os.path.realpath(own.path) == candidate["path"] else usual(own, name)
        )


def snapshot() -> set[tuple[str, int]]:
    found = set()
    for folder, folders, names in os.walk("/workspace"):
        folders[:] = [
            name for name in folders if name[0] != "." and name not in ("__pycache__", "node_modules")
        ]
        found |= {(folder, 0), *((f"{folder}/{n}", os.lstat(f"{folder}/{n}").st_mtime_ns) for n in names)}
    return found


def main(path: str) -> None:
    with open(path) as file:
        job = json.load(file)
    sys.path[0] = os.getcwd()
    resource.setrlimit(resource.RLIMIT_DATA, (job["memory"], job["memory"]))
    results = list(Screen(job).run() if "candidates" in job else trace(job))
    with open(f"{path}.out", "w") as out:
        json.dump(results, out)
    os._exit(0)  # A thread that a test left must not keep the sandbox waiting.


if __name__ == "__main__":
    main(sys.argv[1])
