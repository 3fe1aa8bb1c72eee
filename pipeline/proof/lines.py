"""Which lines of a file a patch changed."""

import re
from collections.abc import Sequence

from pipeline.git.mirror import Mirror
from pipeline.runs.evidence import ChangedExpectation

_HUNK = re.compile(rb"(?m)^@@ -\d+(?:,(\d+))? \+(\d+)")
_LAYOUT = re.compile(r"""[\n"',;]""")
_IMPORT = re.compile(r"(?:import|from|use) |.{0,80}\brequire\(")
_MOST_FILES = 20
_MOST_BYTES = 1_000_000


def edited_line(mirror: Mirror, base: str, tree: str, path: str) -> int | None:
    """The first place where old lines were changed or removed, else where new ones were added.

    None for a file that is deleted or binary.
    """
    options = ("-r", "--patch", "--unified=0", "--diff-filter=d", "--no-renames")
    hunks = _HUNK.findall(mirror.git("diff-tree", *options, base, tree, "--", path))
    removing = [hunk for hunk in hunks if hunk[0] != b"0"]
    return max(int((removing or hunks)[0][1]), 1) if hunks else None


def replaced_lines(mirror: Mirror, base: str, tree: str, paths: Sequence[str]) -> list[ChangedExpectation]:
    """Each place in these files where lines gave way to others that say something else."""
    found = []
    for path in paths[:_MOST_FILES]:
        patch = mirror.git("diff-tree", "-r", "--patch", "--unified=0", base, tree, "--", path)
        for hunk in patch[:_MOST_BYTES].decode(errors="replace").split("\n@@ -")[1:]:
            head, *lines = hunk.split("\n")
            old, new = ([line[1:].strip() for line in lines if line[:1] == sign] for sign in "-+")
            start = re.search(r"\+(\d+)", head)
            pairs = zip(old, new, strict=True) if len(old) == len(new) else [("\n".join(old), "\n".join(new))]
            found += [
                ChangedExpectation(path=path, line=max(int(start[1]), 1) + offset, before=was, after=now)
                for offset, (was, now) in enumerate(pairs)
                if start and _LAYOUT.sub("", was) != _LAYOUT.sub("", now) and not _IMPORT.match(was or now)
            ]
    return found
