"""Where a Node package is installed from, and which other packages share that install."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from pipeline.environment.detection.folder import Folder, string, strings, table
from pipeline.environment.detection.yaml_documents import UnreadableYaml, load_yaml

LOCKS = ("pnpm-lock.yaml", "yarn.lock", "npm-shrinkwrap.json", "package-lock.json", "bun.lock", "bun.lockb")
_MAX_PATTERN = 1000


def dependencies_of(package: dict[str, Any]) -> set[str]:
    kinds = ("dependencies", "devDependencies", "optionalDependencies")
    return {name for kind in kinds for name in table(package, kind)}


def member_paths(root: Folder) -> list[str]:
    package = root.json("package.json")
    patterns = [*strings(package, "workspaces"), *strings(package, "workspaces", "packages")]
    with suppress(UnreadableYaml):
        patterns += strings(load_yaml(root.text("pnpm-workspace.yaml")), "packages")
    patterns = patterns or strings(root.json("lerna.json"), "packages")
    paths = [path.removesuffix("/package.json") for path in root.matching(r".+/package\.json")]
    return [
        path
        for path in sorted(paths)
        if any(_matches(path, pattern) for pattern in patterns)
        and not any(_matches(path, pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    ]


def _matches(path: str, pattern: str) -> bool:
    if len(pattern) > _MAX_PATTERN:  # fnmatch takes quadratic time over brackets that never close
        return False
    pattern = pattern.removeprefix("./").rstrip("/")
    if choice := re.fullmatch(r"([^{]*)\{([^{}]*)\}([^{]*)", pattern):
        return any(_matches(path, choice[1] + one + choice[3]) for one in choice[2].split(","))
    if "**" in pattern:
        return fnmatchcase(path, pattern.replace("**/", "*"))
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)


def workspace_root(folder: Folder) -> Folder | None:
    """The folder above whose install covers this package."""
    return next((above for above in folder.parents() if above.way_to(folder) in member_paths(above)), None)


class Members:
    """A root's member packages, by their paths from it."""

    def __init__(self, root: Folder) -> None:
        self.root = root
        self.members = {path: root / path for path in member_paths(root)}
        self._packages = {path: member.json("package.json") for path, member in self.members.items()}
        self._paths = {string(package, "name"): path for path, package in self._packages.items()}

    def selected(self, selector: str) -> list[str]:
        """By name, by name without its scope, or by folder."""
        selector = selector.strip("{}")
        return [
            path
            for path, package in self._packages.items()
            if any(fnmatchcase(n, selector) for n in _names(package))
            or _matches(path, selector)
            or _matches(path, f"{selector}/*")
        ]

    def used_by(self, path: str) -> list[str]:
        """The members that one depends on, however indirectly, each after those that it depends on."""
        seen, ordered = {path}, []

        def visit(current: str) -> None:
            package = self._packages.get(current, {})
            for name in sorted({*dependencies_of(package), *table(package, "peerDependencies")}):
                if (other := self._paths.get(name)) and other not in seen:
                    seen.add(other)
                    visit(other)
                    ordered.append(other)

        visit(path)
        return ordered


def _names(package: dict[str, Any]) -> tuple[str, str]:
    name = string(package, "name")
    return name, name.rpartition("/")[2]
