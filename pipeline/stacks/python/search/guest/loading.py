"""Loads the tests by starting the project's own runner, and takes over where that would run them."""

from __future__ import annotations

import importlib.util
import os
import runpy
import sys
import unittest
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from .processes import allow

LOADING = "<loading>"
ALONE = {"xdist": "-n0", "pytest_cov": "--no-cov"}
"""Plugins that would take the tests to other processes, or replace the tracer."""


class Tests:
    def __init__(self, job: Any) -> None:
        self.job = job
        self.by_name: dict[str, Callable[[], object]] = {}
        self.failed = False
        self.errors: list[BaseException] = []
        self.compared: list[object] = []
        """The two sides of each assertion that failed under pytest."""

    def passes(self, name: str) -> bool:
        self.failed, self.errors, self.compared = name not in self.by_name, [], []
        self.by_name.get(name, bool)()
        return not self.failed

    def load(self, then: Callable[[], object], only: set[str] | None = None) -> None:
        """Calls `then` while the runner's databases and plugins stand, and ends the process.

        With `only`, pytest loads no other test file.
        """

        def loaded(tests: dict[str, Callable[[], object]]) -> None:
            try:
                allow(0)
                self.by_name = tests if self.failed else {LOADING: bool, **tests}
                then()
            finally:
                os._exit(0)

        allow(self.job["seconds"][LOADING])
        with suppress(Exception, SystemExit):
            if self.job["runner"] == "pytest":
                self._start_pytest(loaded, only)
            else:
                self._start_unittest(loaded)
        self.failed = True
        loaded({})

    def _start_pytest(self, loaded: Callable[[Any], None], only: set[str] | None) -> None:
        tests = self

        class Plugin:
            def pytest_collectreport(self, report: Any) -> None:
                tests.failed |= report.failed

            def pytest_runtest_logreport(self, report: Any) -> None:
                tests.failed |= report.failed

            def pytest_exception_interact(self, call: Any) -> None:
                tests.errors.append(call.excinfo.value)

            def pytest_assertrepr_compare(self, left: object, right: object) -> None:
                tests.compared += [left, right]

            def pytest_runtestloop(self, session: Any) -> None:
                def name(item: Any) -> str:
                    path = os.path.relpath(item.fspath, "/workspace")
                    return "::".join([path, *item.nodeid.split("::")[1:]])

                for item in session.items:  # Describing a failure takes longer than most tests.
                    item.repr_failure = item._repr_failure_py = lambda *_, **__: ""
                named: dict[str, list[Any]] = {}
                for item in session.items:  # A plugin's tests can share an id.
                    named.setdefault(name(item), []).append(item)

                def run_all(items: list[Any]) -> None:
                    for item in items:
                        session.config.hook.pytest_runtest_protocol(item=item, nextitem=None)

                loaded({id: partial(run_all, items) for id, items in named.items()})

        class Narrowing:
            def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
                path = os.path.relpath(collection_path, "/workspace")
                is_module = path.endswith(".py") and collection_path.name != "__init__.py"
                return (is_module and path not in (only or ())) or None

        pytest = importlib.import_module("pytest")
        narrow = only and int(pytest.__version__.split(".")[0]) >= 7
        options = [flag for name, flag in ALONE.items() if importlib.util.find_spec(name)]
        options += ["--tb=no", "--maxfail=0", *["--assert=plain"] * ("candidates" in self.job)]
        pytest.main(
            [*self.job["arguments"], *options], plugins=[Plugin(), *([Narrowing()] if narrow else [])]
        )

    def _start_unittest(self, loaded: Callable[[Any], None]) -> None:
        tests, usual = self, unittest.TextTestRunner.run

        class Result(unittest.TestResult):
            def _exc_info_to_string(self, error: Any, test: object) -> str:
                tests.errors.append(error[1])
                return ""

        def run_one(case: unittest.TestCase) -> None:
            tests.failed = not unittest.TestSuite([case]).run(Result()).wasSuccessful()

        def run(_: object, suite: Any) -> None:
            unittest.TextTestRunner.run = usual  # type: ignore[method-assign]
            cases = _flatten(suite)
            # The loader stands in for a module that it could not import with a test of its own.
            real = [case for case in cases if type(case).__module__ != "unittest.loader"]
            tests.failed = any(type(case).__name__ == "_FailedTest" for case in cases)
            loaded({case.id(): partial(run_one, case) for case in real})

        unittest.TextTestRunner.run = run  # type: ignore[method-assign, assignment]
        program = self.job["program"]
        sys.argv = [program, *self.job["arguments"]]
        if program.endswith(".py"):
            sys.path[0] = os.path.dirname(os.path.abspath(program))
            runpy.run_path(program, run_name="__main__")
        else:
            runpy.run_module(program, run_name="__main__", alter_sys=True)


def _flatten(suite: Any) -> list[unittest.TestCase]:
    if isinstance(suite, unittest.TestSuite):
        return [case for part in suite for case in _flatten(part)]
    return [suite]
