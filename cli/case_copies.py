"""A case's own repository: its commit, that commit's past, and nothing that came later."""

import glob
import hashlib
import json
import os
import shutil
from pathlib import Path

from cli.cases import Case
from pipeline.config.files import merge
from pipeline.config.settings import Settings
from pipeline.config.tightening import matches
from pipeline.git.local import LocalRepository
from pipeline.git.mirror import Mirror, Remote


def copy_of(case: Case, settings: Settings) -> Mirror:
    """It takes the run's branch, so the case stays as it was. Its steady name keeps the caches warm.

    No two cases share one, since what setup installed for a later commit could hold an earlier case's fix.
    """
    return _copy(case, Path(f"{_prefix(case.repository, settings)}{case.commit[:12]}.git"))


def with_settings_of(repository: Path, settings: Settings, *, keep_model: bool) -> Settings:
    """What the operator set for a repository holds for the copies of it. A typed model wins."""
    merged: dict[str, object] = {}
    for pattern, table in settings.repositories.items():
        if matches(str(repository), pattern):
            merged = merge(merged, table)
    merged.pop("model", None)
    copies = {glob.escape(_prefix(repository, settings)) + "*": merged}
    own = settings.for_repository(str(repository)) if keep_model else settings
    return own.model_copy(update={"repositories": copies})


def save_case(case: Case, folder: Path) -> None:
    """In the layout that `read_cases` reads. One that is there already may have been edited, and stays."""
    target, unfinished = folder / case.name, folder / f".{case.name}"
    if target.exists():
        return
    shutil.rmtree(unfinished, ignore_errors=True)
    _copy(case, unfinished / "repo")
    (unfinished / "issue.md").write_text(case.report, encoding="utf-8")
    (unfinished / "tests.patch").write_bytes(case.tests)
    (unfinished / "fix.patch").write_bytes(case.reference_fix or b"")
    if case.commands:
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in case.commands.items())
        (unfinished / "case.toml").write_text("".join(lines), encoding="utf-8")
    unfinished.rename(target)


def _prefix(repository: Path, settings: Settings) -> str:
    return str(settings.home.resolve() / "cases" / hashlib.sha256(os.fsencode(repository)).hexdigest()[:20])


def _copy(case: Case, path: Path) -> Mirror:
    copy, remote = Mirror(path), Remote(str(case.repository))
    copy.recover()  # runs fetch from it, and cannot tell its damage from the case's
    copy.fetch(remote, case.commit)
    copy.git("update-ref", "refs/heads/main", case.commit)
    copy.git("symbolic-ref", "HEAD", "refs/heads/main")
    # Builds read their version from tags. One made after the fix could tell of it, wherever it points.
    fields = "--format=%(objectname) %(refname) %(taggerdate:unix)"
    listing = LocalRepository(case.repository).ask(
        "for-each-ref", "--merged", case.commit, fields, "refs/tags"
    )
    rows = (line.split(" ") for line in (listing or "").splitlines())
    tags = {ref: sha for sha, ref, when in rows if not case.fixed_at or int(when or 0) < case.fixed_at}
    if missing := [sha for sha in tags.values() if not copy.has(sha)]:
        copy.fetch_objects(remote, missing, check=lambda: None)
    updates = "".join(f"update {ref} {sha}\n" for ref, sha in tags.items())
    copy.git("update-ref", "--stdin", stdin=os.fsencode(updates))
    return copy
