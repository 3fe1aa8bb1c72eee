"""The files that decide what setup installs, and whether a change alters their dependencies."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from pipeline.config.files import as_text
from pipeline.environment.detection.folder import (
    Folder,
    at,
)
from pipeline.environment.lock_files import LockFile, edited_declarations
from pipeline.environment.stack import Stacks
from pipeline.git.mirror import SUBMODULE, Mirror

# Languages that have no stack, which a `setup` command may still install for.
_OTHERS = {r"(Gemfile|composer)\.lock|Gemfile": str.strip}
_SAMPLE_DATA = re.compile(r"(^|/)(fixtures?|__fixtures__|testdata|node_modules)/")


def picked(document: dict[str, Any], paths: str) -> dict[str, Any]:
    """The values that are set at these paths, which are written as `a/b c`."""
    found = {path: at(document, *path.split("/")) for path in paths.split()}
    return {path: value for path, value in found.items() if value}


def manifests_in(root: Folder, stacks: Stacks) -> list[str]:
    return manifests_among((path for path, entry in root.entries.items() if entry.mode != SUBMODULE), stacks)


def dependency_changes(mirror: Mirror, old: str, new: str, stacks: Stacks) -> list[str]:
    """The files whose dependencies differ. A new version number, script or tool option is no difference."""
    paths = manifests_among(mirror.changed_entries(old, new), stacks)
    return [path for path in paths if _read(mirror, old, path, stacks) != _read(mirror, new, path, stacks)]


def locks_touched(mirror: Mirror, old: str, new: str, stacks: Stacks) -> list[LockFile]:
    """The lock files of `new` that differ from `old`, or whose manifests' dependencies do."""
    changed = set(dependency_changes(mirror, old, new, stacks))
    before, after = (
        {lock.path: lock for stack in stacks for lock in stack.lock_files(root)}
        for root in (Folder.of(mirror, old), Folder.of(mirror, new))
    )
    # A workspace's lock also depends on a member that the change removes.
    locks = [
        replace(lock, manifests=lock.manifests | before.get(path, lock).manifests)
        for path, lock in sorted(after.items())
    ]
    return [lock for lock in locks if changed & {lock.path, *lock.manifests}]


def declarations_edited(mirror: Mirror, old: str, new: str, lock: LockFile, stacks: Stacks) -> set[str]:
    return {
        text
        for path in lock.manifests.intersection(dependency_changes(mirror, old, new, stacks))
        for text in edited_declarations(_read(mirror, old, path, stacks), _read(mirror, new, path, stacks))
    }


def _read(mirror: Mirror, rev: str, path: str, stacks: Stacks) -> object:
    read = next(read for names, read in _readers(stacks).items() if re.search(rf"(?:^|/)(?:{names})$", path))
    return _declared(read, mirror.read(rev, path) or b"")


def _readers(stacks: Stacks) -> dict[str, Callable[[str], object]]:
    return {**{names: read for stack in stacks for names, read in stack.dependency_files.items()}, **_OTHERS}


def manifests_among(paths: Iterable[str], stacks: Stacks) -> list[str]:
    manifest = re.compile(rf"(?:^|/)(?:{'|'.join(_readers(stacks))})$")
    return [path for path in paths if manifest.search(path) and not _SAMPLE_DATA.search(path)]


def _declared(read: Callable[[str], object], data: bytes) -> object:
    text = as_text(data)
    # A client may read a file that we take for binary, so there any edit counts.
    return data if b"\0" in data and not text else read(text)
