"""A pytest plugin that selects tests as the plan beside it says, and writes the ledger."""

from __future__ import annotations

import json
import os
import re
import signal
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pytest

HERE = os.path.dirname(os.path.abspath(__file__))


def pytest_configure(config: Any) -> None:
    if "PYTEST_CURRENT_TEST" not in os.environ:  # else a test has started a pytest of its own
        config.pluginmanager.register(Probe(config))


class Probe:
    def __init__(self, config: Any) -> None:
        with open(os.path.join(HERE, "plan.json"), encoding="utf-8") as file:
            self.plan = json.load(file)
        config.option.continue_on_collection_errors = True
        config.option.maxfail = 0
        self.rootdir = str(config.rootdir)
        # Under xdist, the controller hears every worker's reports.
        ledger = os.devnull if hasattr(config, "workerinput") else os.path.join(HERE, "ledger")
        self.ledger = os.open(ledger, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        self.encode, self.send = json.JSONEncoder().encode, os.write  # tests may mock either
        self.files: dict[str, str] = {}
        self.write(event="begin")

    def write(self, **entry: Any) -> None:
        self.send(self.ledger, (self.encode(entry) + "\n").encode())

    def name(self, nodeid: str) -> dict[str, str]:
        """pytest counts paths from its rootdir; we count from the repository's root."""
        path, separator, rest = nodeid.partition("::")
        if path not in self.files:
            self.files[path] = os.path.relpath(os.path.join(self.rootdir, path), self.plan["root"])
        return {"id": self.files[path] + separator + rest, "file": self.files[path]}

    def unwanted(self, path: str) -> bool | None:
        files = self.plan["files"]
        if files is None or os.path.basename(path) == "__init__.py":
            return None
        path = os.path.relpath(path, self.plan["root"])
        if any(
            path == "." or f"{file}/".startswith(f"{path}/") or path.startswith(f"{file}/") for file in files
        ):
            return None
        return True

    if int(pytest.__version__.split(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
            return self.unwanted(str(collection_path))

    def pytest_collection(self) -> None:
        options = os.environ.get("PYTEST_ADDOPTS", "")
        os.environ["PYTEST_ADDOPTS"] = re.sub(f"-p {__name__}( --assert=plain)?", "", options).strip()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.plan["files"] is not None:
            items[:] = [item for item in items if not self.unwanted(str(item.fspath))]
        # With all of its cases, since their ids may differ from run to run.
        chosen = {test.partition("[")[0] for test in self.plan["tests"]}
        if chosen:
            items[:] = [item for item in items if self.name(item.nodeid)["id"].partition("[")[0] in chosen]

    def pytest_collection_finish(self, session: Any) -> None:
        self.write(event="planned", count=len({item.nodeid for item in session.items}))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.write(event="unloadable", failure=report.longreprtext[-4000:], **self.name(report.nodeid))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        hangs = self.name(item.nodeid)["id"] in self.plan["hanging"]
        if hangs:
            with suppress(ValueError):  # only the main thread can
                signal.signal(signal.SIGALRM, lambda *_: pytest.fail("The test hangs, and was stopped."))
                signal.setitimer(signal.ITIMER_REAL, self.plan["patience"])
        yield
        if hangs:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.write(event="started", **self.name(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.write(event="failed", failure=report.longreprtext[-4000:], **self.name(report.nodeid))
        elif hasattr(report, "context"):  # a subtest that passed or skipped says nothing of its parent
            return
        elif report.skipped or hasattr(report, "wasxfail"):
            self.write(event="skipped", **self.name(report.nodeid))
        elif report.when == "call" and report.passed:
            self.write(event="passed", **self.name(report.nodeid))

    def pytest_sessionfinish(self) -> None:
        self.write(event="end")
