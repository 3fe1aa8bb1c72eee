"""Where in a patched file a flag should point."""

import re

from pipeline.git.mirror import Mirror

_HUNK = re.compile(rb"(?m)^@@ -\d+(?:,(\d+))? \+(\d+)")


def edited_line(mirror: Mirror, base: str, tree: str, path: str) -> int | None:
    """The first place where old lines were changed or removed, else where new ones were added.

    None for a file that is deleted or binary.
    """
    options = ("-r", "--patch", "--unified=0", "--diff-filter=d", "--no-renames")
    hunks = _HUNK.findall(mirror.git("diff-tree", *options, base, tree, "--", path))
    removing = [hunk for hunk in hunks if hunk[0] != b"0"]
    return max(int((removing or hunks)[0][1]), 1) if hunks else None
