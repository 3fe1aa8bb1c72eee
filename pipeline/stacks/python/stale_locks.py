"""Whether a lock file still covers pyproject.toml. A patch is written offline, so it cannot relock."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from packaging.requirements import Requirement

from pipeline.environment.detection.folder import Folder, at, string, strings, table
from pipeline.stacks.python.declared import name_of


def uv_lock_is_stale(folder: Folder) -> bool:
    for package in _tables(at(folder.toml("uv.lock"), "package")):
        path = string(package, "source", "editable") or string(package, "source", "virtual")
        if not path:
            continue
        metadata = table(package, "metadata")
        lists = [metadata.get("requires-dist"), *table(metadata, "requires-dev").values()]
        recorded = {
            _parsed(f"{string(one, 'name')}[{','.join(strings(one, 'extras'))}]{string(one, 'specifier')}")
            for entries in (lists if metadata else [package.get("dependencies")])
            for one in _tables(entries)
        }
        declared = map(_parsed, _requirements((folder / path).toml("pyproject.toml")))
        own = name_of(string(package, "name"))
        if any(one and one.name != own and one not in recorded for one in declared):
            return True
    return False


def poetry_lock_is_stale(folder: Folder) -> bool:
    if not folder.has("poetry.lock"):
        return False
    pyproject = folder.toml("pyproject.toml")
    locked: dict[str, set[str]] = {}
    for package in _tables(at(folder.toml("poetry.lock"), "package")):
        locked.setdefault(name_of(string(package, "name")), set()).add(string(package, "version"))
    lines = [*_requirements(pyproject), *_poetry_requirements(table(pyproject, "tool", "poetry"))]
    for wanted in filter(None, map(_parsed, lines)):
        versions = sorted(locked.get(wanted.name, ()))
        with suppress(ValueError):
            if not any(wanted.specifier.contains(version, prereleases=True) for version in versions):
                return True
    return False


def _requirements(pyproject: dict[str, Any]) -> list[str]:
    lists = [
        at(pyproject, "project", "dependencies"),
        at(pyproject, "tool", "uv", "dev-dependencies"),
        *table(pyproject, "project", "optional-dependencies").values(),
        *table(pyproject, "dependency-groups").values(),
    ]
    return [line for lines in lists for line in strings(lines)]


def _poetry_requirements(poetry: dict[str, Any]) -> Iterator[str]:
    groups = [table(group, "dependencies") for group in (poetry, *table(poetry, "group").values())]
    for group in (*groups, table(poetry, "dev-dependencies")):
        for name in group.keys() - {"python"}:
            version = string(group, name) or string(group, name, "version")
            # Of a caret or a tilde, only the lower bound is compared.
            line = name + re.sub(r"^(?=\d)", "==", re.sub(r"^(\^|~(?!=))", ">=", version))
            yield line if _parsed(line) else name


def _parsed(line: str) -> Requirement | None:
    """Without its marker and address, which lock files spell their own way."""
    try:
        found = Requirement(line)
    except (ValueError, RecursionError):  # a marker's brackets are read by recursion
        return None
    found.name, found.extras = name_of(found.name), set(map(name_of, found.extras))
    found.marker = found.url = None
    return found


def _tables(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
