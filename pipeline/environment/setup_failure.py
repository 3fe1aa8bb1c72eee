"""Turns a failed setup into one sentence: its likeliest cause, and the setting that mends it."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipeline.environment.git_sources import https_form
from pipeline.environment.recipe import Project
from pipeline.errors import FixboxError, TryLater

if TYPE_CHECKING:
    from pipeline.environment.gateway.server import Session
    from pipeline.sandbox.sandbox import CommandResult

_OUTSIDE_URL = re.compile(
    r"(?:git\+)?(?:https?|ssh|git)://(?:[\w.%-]+@)?(?!127\.0\.0\.1:\d+/\w+/(?:default|[0-9a-f]{16})/)"
    r"[\w.-]+(?::\d+)?/[\w./~+-]+"
)
_UNREACHED = re.compile(
    r"resolve host|name resolution|EAI_AGAIN|ENOTFOUND|ENETUNREACH|unable to access|git (clone|fetch)"
)
_TRIED = re.compile(r"ls-remote|git clone|git fetch|unable to access|request to|url")
_COMPLAINT = re.compile(r"error|not found|no such|cannot|could not|fail", re.IGNORECASE)
_BOILERPLATE = re.compile(r"complete log|subprocess-exited|originates from|See above|hint:|note:|error code")


class SetupFailed(FixboxError):
    pass


def setup_failure(
    project: Project, result: "CommandResult", session: "Session | None", notes: Sequence[str], said: str = ""
) -> FixboxError:
    if session and session.problems:
        return SetupFailed(session.problems[0])
    if session and session.failures:
        return (TryLater if session.outage else SetupFailed)(session.failures[0])
    if result.cap:
        return SetupFailed(f"Setup was stopped: {result.cap}")
    verb = "correct" if "setup" in project.given else "set"
    remedy = f"{verb} {project.setting('setup')}"
    text = re.sub(r"\x1b\[[\d;]*m", "", result.output)
    lines = ["".join(filter(str.isprintable, line)).strip() for line in text.split("\n") if line.strip()]

    tried = (match[0] for line in lines if _TRIED.search(line) for match in _OUTSIDE_URL.finditer(line))
    if _UNREACHED.search(text) and (url := next(tried, None)):
        url = https_form(url).removesuffix(".git")
        host = url.split("/")[2]
        return SetupFailed(
            f"Setup needs {url}, and {host} is refused because it is no package registry; {remedy} to do "
            "without it or, for a git repository, pin it in a lock file and add it to `git_dependencies`."
        )
    complaints = [line for line in lines if _COMPLAINT.search(line) and not _BOILERPLATE.search(line)]
    said = said or "; ".join((complaints or lines)[-2:])[:400].rstrip(".") or "it printed nothing"
    return SetupFailed(" ".join([f"Setup exited with status {result.status} ({said}); {remedy}.", *notes]))
