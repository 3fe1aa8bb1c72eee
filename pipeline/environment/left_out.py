"""What changed in a workspace and will not be in its patch, so that the fixer and the reviewer are told."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from pipeline.environment.leftovers import cache_patterns
from pipeline.environment.prepared import Prepared
from pipeline.git.mirror import SUBMODULE
from pipeline.runs.left_out import LeftOut, Reason

_LONGEST_PATH = 300
_Found = tuple[str, Reason]


def read_left_out(listing: bytes, environment: Prepared) -> list[LeftOut]:
    """`listing` is what left_out.sh wrote. Tools' caches are not worth naming."""
    paths: defaultdict[str, set[str]] = defaultdict(set)
    for record in os.fsdecode(listing).split("\0")[:-1]:
        paths[record[:1]].add(record[1:])
    found = {(path, Reason.LFS) for path in paths["L"]}
    found |= {(path, Reason.UNFILTERED) for path in paths["U"]}
    found |= {(f"{path}/", Reason.SUBMODULE) for path in paths["S"]}
    found |= {(f"{path}/", Reason.REPOSITORY) for path in paths["R"]}
    if changed := set(_without_caches(paths["F"] | paths["E"], environment)):
        found |= set(_explained(changed, paths["E"], paths["R"], environment))
    return [LeftOut(path=_printable(path), reason=reason) for path, reason in sorted(found)]


def _without_caches(paths: Collection[str], environment: Prepared) -> Iterator[str]:
    if not paths:
        return
    from pathspec import GitIgnoreSpec

    caches = GitIgnoreSpec.from_lines(cache_patterns(environment.stacks))
    for path in paths:
        # Installed dependencies match a cache's pattern, yet an edit to one matters. Tools keep their own
        # caches among them under hidden names.
        installed = _innermost(path, environment.written)
        inside = path.rpartition(f"{PurePosixPath(installed).name}/")[2] if installed else path
        if not (installed and inside.startswith(".")) and not caches.match_file(inside):
            yield path


def _explained(
    changed: Iterable[str], empty: Collection[str], repositories: Collection[str], environment: Prepared
) -> Iterator[_Found]:
    from pathspec import GitIgnoreSpec

    entries = environment.mirror.entries(environment.base)
    submodules = {path for path, entry in entries.items() if entry.mode == SUBMODULE}
    tracked = {folder for path in entries for folder in _folders(path)}
    output = GitIgnoreSpec.from_lines(os.fsdecode(environment.ignored).split("\n"))
    groups: defaultdict[tuple[str, Reason], list[str]] = defaultdict(list)
    for path in changed:
        if submodule := _innermost(path, submodules):
            yield (f"{submodule}/", Reason.SUBMODULE)
        elif not (path.rstrip("/") in tracked or _innermost(path, repositories)):
            other = Reason.EMPTY if path in empty else Reason.IGNORED
            new_folder = next((folder for folder in _folders(path) if folder not in tracked), path)
            groups[new_folder, Reason.OUTPUT if output.match_file(path) else other].append(path)
    for (_, reason), group in groups.items():
        yield (group[0] if len(group) == 1 else f"{os.path.commonpath(group)}/", reason)


def _folders(path: str) -> list[str]:
    """Those that hold the path, outermost first."""
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def _innermost(path: str, folders: Collection[str]) -> str | None:
    return next((folder for folder in reversed(_folders(path)) if folder in folders), None)


def _printable(path: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in path[:_LONGEST_PATH])
