"""The other folders of a repository that a Python project installs."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.environment.detection.folder import Folder, at, table
from pipeline.environment.recipe import Project
from pipeline.stacks.python.declared import declared_in, name_of

_MANIFESTS = (
    r"pyproject\.toml|setup\.(py|cfg)|tox\.ini|Pipfile|(requirements/[^/]+|[^/]*requirements[^/]*)\.(txt|in)"
)
# As in `-e ../core`, `path = "../core"` and `core @ file:///${PROJECT_ROOT}/../core`.
_PATH = re.compile(r"""(?m)(?:^|[\s"'=:]|\}/)(\.\.?/[\w./-]+)|\bpath\s*=\s*["']([\w./-]+)""")


def local_dependencies(folder: Folder) -> Iterator[str]:
    text = re.sub(r"(?m)(?:^|\s)#.*", "", folder.sample(folder.matching(_MANIFESTS)))
    for way in (outward or plain for outward, plain in _PATH.findall(text)):
        if (folder / way).matching(r"pyproject\.toml|setup\.py|[^/]+/__init__\.py|[^/]+\.py"):
            yield way
    # A member takes its workspace's sources for those that it does not give itself.
    sources = {
        name_of(name): (one, source)
        for one in (*reversed(folder.parents()), folder)
        for name, source in table(one.toml("pyproject.toml"), "tool", "uv", "sources").items()
    }
    named = {name_of(word) for word in re.findall(r"""["']([\w.-]+)""", folder.text("pyproject.toml"))}
    for name, (owner, source) in sources.items():
        if name in named and at(source, "workspace"):
            top = next((one for one in (folder, *folder.parents()) if _is_workspace(one)), owner)
            members = (top / posixpath.dirname(path) for path in top.matching(r"(.+/)?pyproject\.toml"))
            yield from (folder.way_to(one) for one in members if name_of(declared_in(one).name) == name)
        elif name in named and isinstance(path := at(source, "path"), str):
            yield folder.way_to(owner / path)


def _is_workspace(folder: Folder) -> bool:
    return "workspace" in table(folder.toml("pyproject.toml"), "tool", "uv")


def against_source(project: Project, folder: Folder, needed: Sequence[Folder]) -> Project:
    """However setup installed a package, its folder is searched first."""
    packages = [one for one in needed if one.has("pyproject.toml", "setup.py")]
    roots = [
        one / "src" if one.matching(r"src/.*\.py") and not one.has("src/__init__.py") else one
        for one in packages
    ]
    ways = dict.fromkeys((*project.import_roots, *map(folder.way_to, roots)))
    return replace(project, import_roots=tuple(ways))
