"""`demo/` holds the sample repository of each `fixbox demo`. The newest few are kept."""

import os
from contextlib import suppress
from pathlib import Path

from pipeline.git.command import GitFailed, run_git
from pipeline.git.locks import try_lock
from pipeline.runs.change import Options, Repository
from pipeline.runs.states import HELD, State
from pipeline.runs.status import closed
from pipeline.sandbox.folders import remove_tree
from pipeline.services import Services

KEPT = 3
_OWN_COMMITS = 3
"""The sample, its branch and the fix."""


def prune_samples(services: Services) -> None:
    """One that a demo is still showing stays, and so does one that someone has worked in."""
    samples = [path for path in services.settings.home.glob("demo/sample-*") if path.is_dir()]
    for sample in sorted(samples, key=os.path.getmtime)[:-KEPT]:
        if _has_been_worked_in(sample) or (lock := try_lock(sample)) is None:
            continue
        try:
            _close_runs(services, sample)
            forge = services.open_forge(Repository(forge="local", name=str(sample)), Options())
            for path in (forge.mirror.path, *sample.parent.glob(f"{sample.name}.db*"), sample):
                remove_tree(path)
        finally:
            os.close(lock)


def _has_been_worked_in(sample: Path) -> bool:
    def ask(*command: str) -> bytes:
        return run_git(sample / ".git", command, env={"GIT_WORK_TREE": str(sample)}).stdout

    with suppress(GitFailed):
        return bool(ask("status", "--porcelain")) or int(ask("rev-list", "--all", "--count")) > _OWN_COMMITS
    return False


def _close_runs(services: Services, sample: Path) -> None:
    """Retention spares what is in review, and nobody can review these any more."""
    for run, change in services.store.runs.newest(repositories=[str(sample)]):
        if run.state in (*HELD, State.IN_REVIEW):
            with services.store.edit(change.id) as edit:
                edit.move(run, closed("Newer demos have replaced its sample repository."))
