"""Has a lock file's own tool rewrite it, in a sandbox where none of the project's packages is installed.

So there is no install script to touch it. Only the one file comes out, as data.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.config.files import as_text
from pipeline.environment.installer import Installer
from pipeline.environment.lock_files import MAX_LOCK_BYTES, Difference, LockFile, differences, unrelated
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.setup_failure import setup_failure
from pipeline.errors import FixboxError

if TYPE_CHECKING:
    from pipeline.environment.gateway.session import Session


class CannotLock(FixboxError):
    """The tool turns the manifests down. The message is its output."""


class UnusableLock(FixboxError):
    """What the tool wrote cannot join a patch. The message completes "it is not updated, because"."""


@dataclass(frozen=True)
class Relocked:
    data: bytes
    differences: list[Difference]
    doubts: list[str]
    """Why the approval of the manifests does not cover it. Each completes a sentence about the file."""


def project_for(lock: LockFile, recipe: Recipe) -> Project:
    """A project that only locks, with the tool versions of the one that it locks for."""
    same_stack = tuple(project for project in recipe.projects if project.stack == lock.stack)
    like = Recipe(same_stack).project_of(lock.folder) or next(iter(same_stack), None)
    return Project(lock.folder, lock.stack, setup=lock.tool or "true", wishes=like.wishes if like else ())


def relock(installer: Installer, lock: LockFile, edited: Iterable[str], scratch: Path) -> Relocked:
    """`edited` holds the declarations that the approved change adds, drops or alters."""
    from pipeline.environment.gateway.replies import MALFORMED

    (project,), root = installer.recipe.projects, installer.root
    entry = root.entries.get(lock.path)
    if entry and (not entry.mode.startswith("100") or entry.size > MAX_LOCK_BYTES):
        raise UnusableLock(f"it is a link, or over {MAX_LOCK_BYTES >> 20} MB")
    old = root.mirror.blobs([entry.sha])[0] if entry else b""
    installer.prepare_toolchain(project)
    with installer.gateway_open(scratch) as (session, port):
        installer.stacks.named(lock.stack).install_release(installer, project, lock)
        installer.install_tools(project)
        session.served.clear()
        _run_tool(installer, project, lock, session)
        built = sorted({path.rpartition("/")[2] for path in session.served if re.search(lock.built, path)})
        written = installer.sandbox.read(f"/workspace/{lock.path}", limit=MAX_LOCK_BYTES + 1)
        try:
            text = _as_in_a_clone(lock, written, old, session, port)
            before, after = (list(lock.packages(side)) if side else [] for side in (as_text(old), text))
        except MALFORMED:
            raise UnusableLock("its tool wrote it in a form that Fixbox cannot read") from None
        rehashed = session.rehashed(lock.path, text.encode())
    if rehashed:
        raise UnusableLock(f"the registry now gives another hash for {_some(rehashed)}")
    found, doubts = differences(before, after), []
    if lock.decides_versions and (moved := unrelated(found, [*before, *after], edited)):
        doubts.append(f"also changes packages that the approved ones do not depend on ({_some(moved)})")
    if built:
        doubts.append(f"was written while code from {_some(built)} could run, to say what it depends on")
    if text == as_text(old):
        return Relocked(old, [], [])
    return Relocked((text.replace("\n", "\r\n") if b"\r\n" in old else text).encode(), found, doubts)


def _run_tool(installer: Installer, project: Project, lock: LockFile, session: "Session") -> None:
    result = installer.run(project, lock.command or "")
    if session.problems or (result.status and (session.failures or result.cap)):
        raise setup_failure(project, result, session, ())
    if result.status:
        raise CannotLock(result.output)


def _as_in_a_clone(lock: LockFile, written: bytes | None, old: bytes, session: "Session", port: int) -> str:
    """The text that the tool would have written with no gateway in the way."""
    from pipeline.environment.gateway.session import NoAddress, address_of

    if not written and old:
        raise UnusableLock("its tool removed it")
    if len(written or b"") > MAX_LOCK_BYTES:
        raise UnusableLock(f"it would be over {MAX_LOCK_BYTES >> 20} MB")
    text = (written or b"").decode().replace("\r\n", "\n")
    try:
        return session.restore(lock.path, lock.finish(text, address_of(port)), port)
    except NoAddress as missing:
        raise UnusableLock(str(missing)) from None


def _some(items: Iterable[object]) -> str:
    names = list(map(str, items))
    return "; ".join(names[:5]) + (f"; and {len(names) - 5} more" if len(names) > 5 else "")
