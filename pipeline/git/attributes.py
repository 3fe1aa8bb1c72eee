"""What `.gitattributes` makes of a file when it is checked out.

Only git's built-in conversions apply: line endings, `ident` and `working-tree-encoding`. A `filter` needs a
command from git's configuration, and the host has none.
"""

import os
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from pipeline.git.mirror import Mirror

_CONVERSIONS = ("text", "eol", "crlf", "ident", "working-tree-encoding")


def has_attributes(paths: Iterable[str]) -> bool:
    return any(path.rpartition("/")[2] == ".gitattributes" for path in paths)


def as_checked_out(mirror: Mirror, tree: str, paths: Collection[str]) -> dict[str, bytes]:
    """These files as a clone of `tree` has them. None may be a link, so nothing is written through one."""
    if not paths:
        return {}
    with mirror.index(tree) as env:
        folder = Path(tempfile.mkdtemp(dir=Path(env["GIT_INDEX_FILE"]).parent))
        env |= {"GIT_WORK_TREE": str(folder)}
        mirror.git("checkout-index", "-z", "--stdin", stdin=nul_separated(paths), env=env)
        return {path: (folder / path).read_bytes() for path in paths}


def converted_differently(mirror: Mirror, old: str, new: str, paths: Collection[str]) -> list[str]:
    """Those of `paths` that the two trees' attributes convert differently, LFS files aside."""
    before, after = (_attributes(mirror, tree, paths) for tree in (old, new))
    return [
        path
        for path in paths
        if before[path, "filter"] != "lfs" and any(before[path, n] != after[path, n] for n in _CONVERSIONS)
    ]


def nul_separated(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def _attributes(mirror: Mirror, tree: str, paths: Collection[str]) -> dict[tuple[str, str], str]:
    command = ("check-attr", "--cached", "-z", "--stdin", "filter", *_CONVERSIONS)
    with mirror.index(tree) as env:
        fields = os.fsdecode(mirror.git(*command, stdin=nul_separated(paths), env=env)).split("\0")[:-1]
    return dict(zip(zip(fields[::3], fields[1::3], strict=True), fields[2::3], strict=True))
