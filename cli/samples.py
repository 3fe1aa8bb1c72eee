"""`demo/` holds the sample repository of each `fixbox demo`. The newest few are kept."""

import os
from pathlib import Path

from pipeline.errors import FixboxError
from pipeline.git.command import run_git
from pipeline.git.locks import try_lock
from pipeline.runs.change import Options, Repository
from pipeline.runs.states import HELD, State
from pipeline.runs.status import closed
from pipeline.sandbox.folders import remove_tree
from pipeline.services import Services

KEPT = 3
COMMITTER = "demo@localhost"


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

    try:
        if ask("status", "--porcelain"):
            return True
        commits = ask("log", "--all", "--reflog", "-z", "--format=%ce%n%B").split(b"\0")[:-1]
    except FixboxError:
        return True
    # The demo's one fix is committed under the user's own address.
    others = [commit for commit in commits if not commit.startswith(f"{COMMITTER}\n".encode())]
    return len(others) > 1 or any(b"\nFixbox-Run: " not in commit for commit in others)


def _close_runs(services: Services, sample: Path) -> None:
    """Retention spares what is in review, and nobody can review these any more."""
    for run, change in services.store.runs.newest(repositories=[str(sample)]):
        if run.state in (*HELD, State.IN_REVIEW):
            with services.store.edit(change.id) as edit:
                edit.move(run, closed("Newer demos have replaced its sample repository."))
