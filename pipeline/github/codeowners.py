"""Who should review a change, by the repository's CODEOWNERS file."""

import re
from collections.abc import Iterable

from codeowners import CodeOwners

LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
"""GitHub uses the first of these that exists on the target branch."""


def reviewers(text: str, paths: Iterable[str]) -> list[str]:
    """Logins and ORG/TEAM names, without the @. Owners given by email cannot be asked through the API."""
    owners = CodeOwners("\n".join(map(_as_github_reads, text.removeprefix("\ufeff").splitlines())))
    names = (name for path in paths for kind, name in owners.of(path) if kind != "EMAIL")
    return list(dict.fromkeys(name.removeprefix("@") for name in names))


def _as_github_reads(line: str) -> str:
    """GitHub has comments at the end of a line and no character ranges; the library has the reverse."""
    line = re.sub(r"(^|\s)#.*", "", line)
    return re.sub(r"\\.|[\[\]]", lambda found: found[0] if len(found[0]) == 2 else "\\" + found[0], line)
