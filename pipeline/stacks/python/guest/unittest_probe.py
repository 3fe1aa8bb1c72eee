"""Installed as `sitecustomize`: makes unittest's text runner follow the plan and write the ledger."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import signal
import sys
import traceback
import unittest
from collections.abc import Iterator
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
OWN_FRAME = f'  File "{os.path.dirname(unittest.__file__)}{os.sep}'
"""The runner's frames say nothing about a failure, and unittest leaves them out too."""
OUTCOMES = {
    "startTest": "started",
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def flatten(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for test in suite:
            yield from flatten(test)
    else:
        yield suite


def prune(suite: Any, wanted: Any) -> None:
    """In place, since a project's own suite class may set things up."""
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            prune(test, wanted)
    suite._tests = [test for test in suite if isinstance(test, unittest.TestSuite) or wanted(test)]


class Hangs(BaseException):
    """Not an Exception, which the loop that hangs may catch."""


def stop(*_: Any) -> None:
    raise Hangs("The test hangs, and was stopped.")


class UnittestProbe:
    def __init__(self) -> None:
        with open(os.path.join(HERE, "plan.json"), encoding="utf-8") as file:
            self.plan = json.load(file)
        self.ledger = os.open(os.path.join(HERE, "ledger"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        self.encode, self.send = json.JSONEncoder().encode, os.write  # tests may mock either
        self.files: dict[str, str | None] = {}

    def write(self, **entry: Any) -> None:
        self.send(self.ledger, (self.encode(entry) + "\n").encode())

    def locate(self, test: Any) -> str | None:
        if hasattr(test, "_dt_test"):
            path = test._dt_test.filename
        elif type(test).__module__ == "unittest.loader":  # stands in for a module that did not load
            stem = os.path.join(*test._testMethodName.split("."))
            guesses = [os.path.join(folder, stem + end) for folder in sys.path for end in (".py", "")]
            path = next(filter(os.path.exists, guesses), None)
        else:
            path = getattr(sys.modules.get(type(test).__module__), "__file__", None)
        return os.path.relpath(path, self.plan["root"]) if path else None

    def wanted(self, test: Any) -> bool:
        file = self.locate(test)
        loaded = type(test).__module__ != "unittest.loader"
        if self.plan["tests"] and loaded and test.id() not in self.plan["tests"]:
            return False
        if self.plan["files"] is None or file is None:
            return True
        return any(
            f"{file}/".startswith(f"{one}/") or one.startswith(f"{file}/") for one in self.plan["files"]
        )

    def record(self, method: str, test: Any, *details: Any) -> None:
        event, failure = OUTCOMES[method], ""
        if method == "addSubTest" and details[-1] is None:
            return
        if test.id() in self.plan["hanging"] and method != "addSubTest":
            with contextlib.suppress(ValueError):  # only the main thread can
                signal.signal(signal.SIGALRM, stop)
                signal.setitimer(signal.ITIMER_REAL, self.plan["patience"] if event == "started" else 0)
        if type(test).__name__ == "_SubTest":  # a skipped subtest says nothing of its parent
            return
        if event == "failed":
            parts = traceback.format_exception(*details[-1]) if details else ["Unexpected success"]
            failure = "".join(part for part in parts if not part.startswith(OWN_FRAME))
        if type(test).__module__ == "unittest.loader":
            if event == "failed":
                name = test._testMethodName
                self.write(
                    event="unloadable", id=name, file=self.files.get(test.id()), failure=failure[-4000:]
                )
            return
        names = [test.id()]
        if test.id() not in self.files:  # "setUpClass (module.Class)" speaks for each of its tests
            owner = test.id().partition("(")[2].rstrip(")")
            names = [name for name in self.files if name.startswith(owner + ".")] or names
        for name in names:
            self.write(event=event, id=name, file=self.files.get(name), failure=failure[-4000:])

    def listen(self, result: Any) -> Any:
        def relay(method: str, original: Any) -> Any:
            def call(test: Any, *details: Any) -> Any:
                self.record(method, test, *details)
                return original(test, *details)

            return call

        for method in OUTCOMES:
            setattr(result, method, relay(method, getattr(result, method)))
        return result


def install() -> None:
    plain_run = unittest.TextTestRunner.run
    running = False

    def run(runner: Any, suite: Any) -> Any:
        nonlocal running
        if running:  # a test has started a runner of its own
            return plain_run(runner, suite)
        probe = UnittestProbe()
        if isinstance(suite, unittest.TestSuite):
            prune(suite, probe.wanted)
        tests = list(flatten(suite))
        probe.files = {test.id(): probe.locate(test) for test in tests}
        probe.write(event="begin")
        probe.write(
            event="planned", count=len({t.id() for t in tests if type(t).__module__ != "unittest.loader"})
        )
        make_result = runner._makeResult
        runner._makeResult = lambda: probe.listen(make_result())
        runner.failfast = False
        folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        os.environ["PYTHONPATH"] = os.pathsep.join(folder for folder in folders if folder != HERE)
        running = True
        try:
            result = plain_run(runner, suite)
        finally:
            running = False
        probe.write(event="end")
        return result

    unittest.TextTestRunner.run = run  # type: ignore[method-assign, assignment]


def load_the_sitecustomize_we_hid() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    ours = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    install()
    load_the_sitecustomize_we_hid()
