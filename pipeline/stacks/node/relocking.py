"""How npm, pnpm, Yarn and Bun bring their lock files up to date."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pipeline.environment.detection.folder import Folder, string, table
from pipeline.environment.lock_files import LockedPackage, LockFile, files_named, names_in, text_of
from pipeline.stacks.node.workspaces import member_paths

_NEEDS = ("dependencies", "optionalDependencies", "peerDependencies")


def lock_files(root: Folder) -> Iterator[LockFile]:
    for path in files_named(root, "|".join(map(re.escape, _TOOLS))):
        folder, name = root / posixpath.dirname(path), posixpath.basename(path)
        if folder.has("package.json", "pnpm-workspace.yaml"):
            names = [f"{member}/package.json" for member in (".", *member_paths(folder))]
            names += ["pnpm-workspace.yaml"] if name == "pnpm-lock.yaml" else []
            manifests = frozenset(posixpath.normpath(f"{folder.path}/{one}") for one in names)
            manager, completed = _TOOLS[name]
            lock = LockFile(path, "node", manifests, by_hand=f"{manager} install", tool=manager)
            yield completed(lock, folder, text_of(folder, name))


def _npm(lock: LockFile, folder: Folder, old: str) -> LockFile:
    command = "npm install --package-lock-only --ignore-scripts"
    if version := re.search(r'"lockfileVersion":\s*([123])', old):
        command += f" --lockfile-version {version[1]}" + " --legacy-peer-deps" * (version[1] == "1")
    if '"integrity"' in old and not re.search(r'"resolved":\s*"http', old):
        command += " --omit-lockfile-registry-resolved"  # as its authors do
    name = re.match(r'\W*name":\s*"[^"\\]*"', old)
    unnamed = not string(folder.json("package.json"), "name")

    def finish(text: str, _gateway: str) -> str:
        # A package with no name is called after the folder that it was cloned into.
        return re.sub(r'\A\W*name":\s*"[^"]*"', name[0], text) if name and unnamed else text

    return replace(lock, command=command, packages=_npm_packages, finish=finish)


def _npm_packages(text: str) -> Iterator[LockedPackage]:
    document = json.loads(text)
    for place, entry in table(document, "packages").items():
        if "node_modules/" in place and not entry.get("link"):
            yield LockedPackage(place.rpartition("node_modules/")[2], string(entry, "version"), _needs(entry))
    pending = [] if "packages" in document else list(table(document, "dependencies").items())
    for name, entry in pending:
        pending += table(entry, "dependencies").items()
        yield LockedPackage(name, string(entry, "version"), tuple(table(entry, "requires")))


def _needs(entry: Any) -> tuple[str, ...]:
    """With the name behind each alias."""
    pairs = (pair for kind in _NEEDS for pair in table(entry, kind).items())
    return tuple(name for pair in pairs for text in pair for name in names_in(str(text)))


def _pnpm(lock: LockFile, folder: Folder, old: str) -> LockFile:
    command = "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts"
    return replace(lock, command=command, packages=_pnpm_packages)


def _pnpm_packages(text: str) -> Iterator[LockedPackage]:
    for section in re.findall(r"(?m)^(?:packages|snapshots):\n((?:(?:  .*)?\n)*)", text):
        for key, body in re.findall(r"(?m)^  ['\"]?/?(\S.*)\n((?:   .*\n)*)", section):
            if match := re.match(r"((?:@[^/]+/)?[^/@]+)[@/](.+?)(?:[(_'\"]|:(?: |$))", key):
                yield LockedPackage(match[1], match[2], _nested_names(body, 6))


def _nested_names(body: str, indent: int) -> tuple[str, ...]:
    """The names in the lists of an entry whose own fields are indented less."""
    return tuple(names_in(" ".join(re.findall(rf"(?m)^ {{{indent}}}(.*)", body))))


def _yarn(lock: LockFile, folder: Folder, old: str) -> LockFile:
    modern = "\n__metadata:" in old
    options = "--mode=update-lockfile" if modern else "--ignore-scripts --ignore-engines --non-interactive"
    return replace(lock, command=f"yarn install {options}", packages=_yarn_packages)


def _yarn_packages(text: str) -> Iterator[LockedPackage]:
    for name, wanted, body in re.findall(r'(?m)^"?(@?[^@"\s#]+)@(.*):\n((?: .*\n)*)', text):
        version = re.search(r'(?m)^  version:? "?([^"\n]+)', body)
        if version and "workspace:" not in wanted:
            yield LockedPackage(name, version[1], _nested_names(body, 4))


def _bun(lock: LockFile, folder: Folder, old: str) -> LockFile:
    def finish(text: str, gateway: str) -> str:
        # Bun leaves the address out for its default registry.
        if re.search(r'\["[^"]+", "https?:', old) and not re.search(r'\["[^"]+", "",', old):
            return text
        return re.sub(rf'(\["[^"]+", "){re.escape(gateway)}/npm/default/[^"]*', r"\1", text)

    command = "bun install --lockfile-only --ignore-scripts"
    return replace(lock, command=command, packages=_bun_packages, finish=finish)


def _bun_packages(text: str) -> Iterator[LockedPackage]:
    for entry in table(json.loads(re.sub(r",(?=\s*[}\]])", "", text)), "packages").values():
        match = re.fullmatch(r"(@?[^@]+)@(.+)", entry[0])
        if match and not match[2].startswith("workspace:"):
            yield LockedPackage(match[1], match[2], tuple(name for part in entry for name in _needs(part)))


_TOOLS: dict[str, tuple[str, Callable[[LockFile, Folder, str], LockFile]]] = {
    "package-lock.json": ("npm", _npm),
    "npm-shrinkwrap.json": ("npm", _npm),
    "pnpm-lock.yaml": ("pnpm", _pnpm),
    "yarn.lock": ("yarn", _yarn),
    "bun.lock": ("bun", _bun),
    "bun.lockb": ("bun", lambda lock, _folder, _old: lock),  # binary, so it could not be checked or read
}
