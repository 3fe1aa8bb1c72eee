"""The tests that `go test ./...` passes over without a word."""

import posixpath
import re

from pipeline.environment.detection.folder import Folder

_IGNORED = re.compile(r"(^|/)(_[^/]*|testdata)/")
_PLATFORMS = re.compile(
    r"aix|android|darwin|\w+bsd|dragonfly|illumos|ios|js|linux|plan9|solaris|unix|wasip1|windows|zos"
    r"|386|amd64|arm(64)?|loong64|mips\w*|ppc64\w*|riscv64|s390x|wasm|cgo|gc|gccgo|ignore|race|go\d.*|goexperiment.*"
)


def inner_modules(folder: Folder) -> list[str]:
    """Those below this module that have tests of their own."""
    modules = {posixpath.dirname(path) for path in folder.matching(r".*/go\.mod")}
    owners = {
        max((one for one in modules if path.startswith(f"{one}/")), key=len, default="")
        for path in _test_files(folder)
    }
    return sorted(owners - {""})


def tags_needed(folder: Folder) -> dict[str, list[str]]:
    """The test files that are built only with a tag, by that tag."""
    files, found = _test_files(folder), dict[str, list[str]]()
    folder.sample(files)  # one read for them all
    for path in files:
        line = re.search(r"(?m)^//go:build (.*)", folder.sample([path]).partition("\npackage ")[0])
        wanted = re.findall(r"(?<![!\w.])[\w.]+", re.sub(r"!\([^)]*\)", "", line[1])) if line else []
        # `extra || linux` and `extra || !windows` hold without the tag.
        if line and re.search(r"(^|\|\| )(linux|unix|!\w+)\s*($|\|\|)", line[1]):
            continue
        for tag in [tag for tag in wanted if not _PLATFORMS.fullmatch(tag)][:1]:
            found.setdefault(tag, []).append(path)
    return found


def _test_files(folder: Folder) -> list[str]:
    return [path for path in folder.matching(r".*_test\.go") if not _IGNORED.search(path)]
