"""How Go adds the hashes that go.mod calls for to go.sum."""

import posixpath
import re
from collections.abc import Iterator

from pipeline.environment.detection.folder import Folder
from pipeline.environment.lock_files import LockedPackage, LockFile, files_named

# Not `go mod tidy`, which would also make changes that nobody asked for.
# go.mod was approved as it is, so what Go would add to it goes back to the fixer.
_COMMAND = r"""
set -e
required() {
  go mod edit -json | sed -n '/^\t"Require": \[/,/^\t\]/s/.*"\(Path\|Version\)": "\(.*\)".*/\2/p' |
    paste -d ' ' - - | sort
}
approved=$(required)
go list -mod=mod -e -deps -test ./... >/dev/null
[[ -z $approved ]] || go mod download $(required | cut -d ' ' -f 1)
missing=$(comm -13 <(echo "$approved") <(required))
[[ -z $missing ]] || { printf 'go.mod must also require:\n%s\n' "$missing"; exit 1; }
"""


def lock_files(root: Folder) -> Iterator[LockFile]:
    for manifest in files_named(root, r"go\.mod"):
        folder = root / posixpath.dirname(manifest)
        # A workspace spreads its hashes over several files, and a vendor folder would have to follow too.
        plain = not folder.has("vendor/modules.txt") and not any(
            one.has("go.work") for one in (folder, *folder.parents())
        )
        yield LockFile(
            manifest.removesuffix("mod") + "sum",
            "go",
            frozenset([manifest]),
            by_hand="go mod download" if plain else "go mod tidy",
            command=_COMMAND if plain else None,
            tool="go",
            packages=_packages,
            decides_versions=False,
        )


def _packages(text: str) -> Iterator[LockedPackage]:
    return (LockedPackage(*found) for found in re.findall(r"(?m)^(\S+) ([^\s/]+) h1:", text))
