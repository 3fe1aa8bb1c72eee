"""Tries a repository's merged fixes, the newest first, until enough have made valid cases."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from cli.cases import Case
from cli.contender import Contender
from cli.merged_fixes import FixHistory
from cli.terminal import err, text
from pipeline.errors import FixboxError, TryLater
from pipeline.runs.change import Options, Repository
from pipeline.wiring import stacks

MOST_FAILURES_IN_A_ROW = 15
"""By then the history is likely too old for today's tools."""


@dataclass
class Harvest:
    cases: list[Case] = field(default_factory=list)
    skipped: list[dict[str, str]] = field(default_factory=list)
    commits_read: int = 0
    stopped: str | None = None


def harvest(
    contender: Contender,
    repository: Path,
    options: Options,
    limit: int,
    since: datetime | None,
    progress: Callable[[str], None],
) -> Harvest:
    forge = contender.services.open_forge(Repository(forge="local", name=str(repository)), options)
    tip = forge.fetch_branch(forge.default_branch())
    # Older commits lack today's .fixbox.toml, whose commands are the best guess for them too.
    policy = forge.policy_at(tip).policy
    stated = {"setup": policy.setup, "test": policy.test}
    commands = {key: value for key, value in stated.items() if value is not None}
    history, found, failures = FixHistory(repository, forge.mirror, stacks(), commands), Harvest(), 0
    for fix in history.fixes(tip, int(since.replace(tzinfo=UTC).timestamp()) if since else 0):
        err().print(text(f"{fix.commit[:8]} {fix.subject}", "bold"))
        reason = fix.case if isinstance(fix.case, str) else why_invalid(contender, fix.case, progress)
        if reason:
            found.skipped.append({"commit": fix.commit, "subject": fix.subject, "reason": reason})
            failures += isinstance(fix.case, Case)
        elif isinstance(fix.case, Case):
            found.cases.append(fix.case)
            failures = 0
        err().print(text(f"  skipped: {reason}" if reason else f"  case {len(found.cases)} of {limit}"))
        if failures == MOST_FAILURES_IN_A_ROW:
            found.stopped = f"{failures} fixes in a row made no valid case, so older ones were not tried."
        if found.stopped or len(found.cases) == limit:
            break
    found.commits_read = history.commits_read
    return found


def why_invalid(contender: Contender, case: Case, progress: Callable[[str], None]) -> str | None:
    forge = contender.forge_of(case)
    try:
        reason = contender.judge_of(case, forge, progress).flaw()
    except TryLater:
        raise
    except FixboxError as error:
        reason = str(error)
    if reason and case.fixed_at:
        for folder in (forge.mirror.path, forge.repository.name):
            shutil.rmtree(folder, ignore_errors=True)
    return reason
