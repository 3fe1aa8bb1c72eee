"""What a repository's commits say, for writing one more like them."""

import re

from pipeline.git.mirror import Mirror

SUBJECTS = 30

_DEFINED = re.compile(
    r"^@@ [^@]*@@ .*?(?:\b(?:class|struct|impl|interface) +(\w+)|(\w+) *\((?![^)]*\) *\w+ *\())", re.M
)


def recent_subjects(mirror: Mirror, commit: str) -> list[str]:
    """Newest first, less merges, and less bots' commits, which follow a style of their own."""
    log = mirror.git("log", "--no-merges", f"--max-count={4 * SUBJECTS}", "--format=%an%x00%s", commit)
    commits = (line.partition("\0") for line in log.decode(errors="replace").split("\n"))
    return [subject[:200] for author, _, subject in commits if subject and "[bot]" not in author][:SUBJECTS]


def changed_functions(mirror: Mirror, old: str, new: str, path: str) -> list[str]:
    """As git's hunk headers name them."""
    diff = mirror.git("diff-tree", "-p", "-U0", "--no-ext-diff", old, new, "--", path)
    return list(dict.fromkeys("".join(names) for names in _DEFINED.findall(diff.decode(errors="replace"))))
