"""The crates of a workspace, and the tests that `cargo test` passes over without a word."""

import posixpath
import re
from fnmatch import fnmatchcase

from pipeline.environment.detection.folder import Folder, at, parse_toml, string, strings, table

_MAX_CRATES = 200
_SAMPLES = re.compile(r"(^|/)(tests?|testdata|fixtures|examples?|fuzz|templates?|bench\w*)(/|$)")


def members(folder: Folder) -> list[str]:
    """Those that the workspace lists, and those that join it as the root's dependencies."""
    manifest = folder.toml("Cargo.toml")
    if "workspace" not in manifest:
        return []
    tables = ("dependencies",), ("dev-dependencies",), ("build-dependencies",), ("workspace", "dependencies")
    listed = [string(one, "path") for keys in tables for one in table(manifest, *keys).values()]
    listed += strings(manifest, "workspace", "members")
    excluded = {posixpath.normpath(path) for path in strings(manifest, "workspace", "exclude")}
    globs = [posixpath.normpath(glob) for glob in listed]
    return [
        path
        for path in _crates(folder)
        if path not in excluded
        and any(fnmatchcase(path, one) and path.count("/") == one.count("/") for one in globs)
    ]


def untested_crates(folder: Folder) -> list[str]:
    """Those with tests that belong to no workspace here."""
    inside = set(members(folder))
    apart = [path for path in _crates(folder) if path not in inside and not _SAMPLES.search(path)]
    return [
        path for path in apart if "#[test]" in folder.sample(folder.matching(rf"{re.escape(path)}/.*\.rs"))
    ]


def features_needed(folder: Folder) -> dict[str, list[str]]:
    """The features that each test target requires, where they are not on by default."""
    paths = [posixpath.normpath(f"{path}/Cargo.toml") for path in (".", *members(folder))]
    found = {}
    for manifest in (parse_toml(folder.sample([path])) for path in paths if path in folder.entries):
        on = ["default"]
        for feature in on:
            on += [one for one in strings(manifest, "features", feature) if one not in on]
        targets = at(manifest, "test")
        for target in targets if isinstance(targets, list) else ():
            if off := [one for one in strings(target, "required-features") if one not in on]:
                found[string(target, "name")] = off
    return found


def _crates(folder: Folder) -> list[str]:
    return [posixpath.dirname(path) for path in folder.matching(r".*/Cargo\.toml")][:_MAX_CRATES]
