"""A repository of Fixbox's own, for branches that are pushed nowhere else. It is no cache."""

import logging
import os
import shutil
from functools import partial
from pathlib import Path

from pipeline.git.command import run_git
from pipeline.git.folder import MirrorFolder
from pipeline.git.mirror import Mirror
from pipeline.git.names import is_object_id
from pipeline.git.remote import Remote

log = logging.getLogger(__name__)


def branch_store(path: Path, mirror: Mirror) -> Remote:
    MirrorFolder(path).make()
    return Remote(str(path), mend=partial(_mend, path, mirror))


def _mend(path: Path, mirror: Mirror) -> None:
    """Makes a new store of each branch that the old one and the mirror still hold between them."""
    old, new = MirrorFolder(path), MirrorFolder(path.with_suffix(".new"))
    with old.writing():
        if not old.is_damaged():
            return
        shutil.rmtree(new.path, ignore_errors=True)
        new.make()
        lost = [name for name, commit in _branches(path).items() if not _copy(mirror, old, new, name, commit)]
        aside = path.with_suffix(".damaged.git")
        shutil.rmtree(aside, ignore_errors=True)
        path.rename(aside)
        new.path.rename(path)
    if lost:
        log.warning(
            "%s could not be saved from the damaged %s; `fixbox show RUN --patch` still prints each patch.",
            ", ".join(lost),
            aside,
        )
    else:
        shutil.rmtree(aside)


def _branches(path: Path) -> dict[str, str]:
    """Read from the files, since git will not list a ref whose commit is damaged."""
    packed, heads = path / "packed-refs", path / "refs/heads"
    lines = os.fsdecode(packed.read_bytes()).split("\n") if packed.is_file() else []
    found = {name: commit for commit, _, name in (line.partition(" refs/heads/") for line in lines) if name}
    files = (file for file in heads.rglob("*") if file.is_file())
    return found | {str(file.relative_to(heads)): os.fsdecode(file.read_bytes()).strip() for file in files}


def _copy(mirror: Mirror, old: MirrorFolder, new: MirrorFolder, branch: str, commit: str) -> bool:
    push = ["push", "--quiet", "--", str(new.path), f"{commit}:refs/heads/{branch}"]
    both = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(old.path / "objects")}
    return is_object_id(commit) and run_git(mirror.path, push, env=both, ok=None).returncode == 0
