"""The other packages of a repository that a Node package installs."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.environment.detection.folder import Folder, at, string, table
from pipeline.environment.recipe import Project
from pipeline.stacks.node.detection import build_of
from pipeline.stacks.node.workspaces import member_paths, workspace_root

_KINDS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_LOCAL = re.compile(r"(?:file|link|portal):(.+)|(?:workspace:)?(\.\.?/.*)")
# pnpm, Yarn and Bun install a `file:` package as a copy, which would hide the patch. A link is left alone.
_REFRESH = (
    'for copy in {places}; do if [ -d "$copy" ] && ! [ "$copy" -ef {source} ]; then '
    'find "$copy/" -mindepth 1 -maxdepth 1 ! -name node_modules -exec rm -rf {{}} + && '
    "find {source} -mindepth 1 -maxdepth 1 ! -name node_modules ! -name .git "
    '-exec cp -R {{}} "$copy/" \\; ; fi; done'
)


def _by_path(folder: Folder) -> Iterator[tuple[str, str]]:
    package = folder.json("package.json")
    for kind in _KINDS:
        for name in table(package, kind):
            if local := _LOCAL.fullmatch(string(package, kind, name)):
                yield name, local[1] or local[2]


def local_dependencies(folder: Folder, others: Sequence[Folder]) -> Iterator[str]:
    yield from (way for _, way in _by_path(folder))
    if root := workspace_root(folder):
        wanted = {name for kind in _KINDS for name in table(folder.json("package.json"), kind)}
        members = set(member_paths(root))
        for other in others:
            if root.way_to(other) in members and string(other.json("package.json"), "name") in wanted:
                yield folder.way_to(other)


def against_source(project: Project, folder: Folder, needed: Sequence[Folder]) -> Project:
    """Before each test run, builds the packages that it names by path and renews any copies of them."""
    holders = [folder, *needed, *filter(None, [workspace_root(folder)])]
    names = {(one / way).path: name for one in holders for name, way in _by_path(one)}
    package = folder.json("package.json")
    steps = []
    for one in needed:
        own = string(one.json("package.json"), "name")
        name = names.get(one.path) or (own if at(package, "dependenciesMeta", own, "injected") else None)
        if name and re.fullmatch(r"(@\w[\w.-]*/)?\w[\w.-]*", name):
            way = shlex.quote(folder.way_to(one))
            steps += [f"(cd {way} && {build})"] if (build := build_of(one)) else []
            places = [
                f"{shlex.quote(folder.way_to(holder))}/node_modules/{store}{name}"
                for holder in holders
                for store in ("", ".pnpm/*file+*/node_modules/")
                if holder is not one
            ]
            if folder.way_to(one).strip("./"):  # A package above this one cannot be copied into it.
                steps.append(_REFRESH.format(places=" ".join(places), source=way))
    return replace(project, build=" && ".join(filter(None, [*steps, project.build])) or None)
