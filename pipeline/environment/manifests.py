"""The files that decide what setup installs, and whether a change alters their dependencies."""

import re
from collections.abc import Callable
from typing import Any

from pipeline.config.files import as_text
from pipeline.environment.detection.folder import (
    Folder,
    at,
    parse_ini,
    parse_json,
    parse_toml,
    table,
)
from pipeline.environment.detection.python_declared import setup_arguments
from pipeline.git.mirror import Mirror

_REQUIREMENTS = r"[^/]*(requirements|constraints)[^/]*\.(txt|in|pip)|(requirements|reqs)/[^/]+\.(txt|in|pip)"
_OPAQUE = (
    r"(uv|poetry|pdm|Pipfile|yarn|Cargo|Gemfile|composer)\.lock|pylock(\.\w+)?\.toml|Pipfile|(uv|poetry)\.toml"
    r"|package-lock\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|\.pnpmfile\.cjs|\.npmrc"
    r"|\.yarnrc(\.yml)?|\.cargo/config(\.toml)?|go\.(mod|sum|work|work\.sum)|Gemfile"
)
_SAMPLE_DATA = re.compile(r"(^|/)(fixtures?|__fixtures__|testdata|node_modules)/")


def _lines(text: str) -> object:
    lines = (re.split(r"(?:^|\s)#", line)[0].strip() for line in text.split("\n"))
    return sorted(line for line in lines if line)


def _picked(document: dict[str, Any], paths: str) -> dict[str, Any]:
    found = {path: at(document, *path.split("/")) for path in paths.split()}
    return {path: value for path, value in found.items() if value}


def _pyproject(text: str) -> object:
    return _picked(
        parse_toml(text),
        "build-system/requires dependency-groups project/dependencies project/optional-dependencies tool/uv "
        "tool/poetry/dependencies tool/poetry/dev-dependencies tool/poetry/group tool/poetry/source tool/pdm "
        "tool/hatch/envs tool/flit/metadata tool/tox/env_run_base/deps tool/setuptools/dynamic/dependencies",
    )


def _setup_py(text: str) -> object:
    call = setup_arguments(text)
    found = {
        key: value for key, value in call.items() if "require" in key or key in ("**", "dependency_links")
    }
    found.pop("python_requires", None)
    computed = None in (*found.values(), *table(found, "extras_require").values())
    # Where code works out the list, any edit may change it.
    return text if computed else {key: value for key, value in found.items() if value}


def _ini(text: str) -> object:
    keys = "options/install_requires options/setup_requires options/tests_require options.extras_require"
    return _picked(parse_ini(text), f"{keys} testenv/deps testenv/extras testenv/dependency_groups")


def _package_json(text: str) -> object:
    return _picked(
        parse_json(text),
        "dependencies devDependencies optionalDependencies peerDependencies overrides resolutions pnpm "
        "workspaces packageManager scripts/preinstall scripts/install scripts/postinstall",
    )


def _cargo(text: str) -> object:
    keys = "dependencies dev-dependencies build-dependencies target patch replace"
    return _picked(parse_toml(text), f"{keys} workspace/dependencies workspace/members")


_DEPENDENCIES: dict[str, Callable[[str], object]] = {
    _REQUIREMENTS: _lines,
    _OPAQUE: str.strip,
    r"pyproject\.toml": _pyproject,
    r"setup\.py": _setup_py,
    r"setup\.cfg|tox\.ini": _ini,
    r"tox\.toml": lambda text: _picked(parse_toml(text), "env_run_base/deps env_run_base/dependency_groups"),
    r"package\.json": _package_json,
    r"Cargo\.toml": _cargo,
}
_MANIFEST = re.compile(rf"(?:^|/)(?:{'|'.join(_DEPENDENCIES)})$")


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path)) and not _SAMPLE_DATA.search(path)


def manifests_in(root: Folder) -> list[str]:
    return [path for path, entry in root.entries.items() if entry.mode != "160000" and is_manifest(path)]


def dependency_changes(mirror: Mirror, old: str, new: str) -> list[str]:
    """The files whose dependencies differ. A new version number, script or tool option is no difference."""
    changed = []
    for path in filter(is_manifest, mirror.changed_entries(old, new)):
        read = next(read for names, read in _DEPENDENCIES.items() if re.search(rf"(?:^|/)(?:{names})$", path))
        before, after = (_declared(read, mirror.read(rev, path) or b"") for rev in (old, new))
        if before != after:
            changed.append(path)
    return changed


def _declared(read: Callable[[str], object], data: bytes) -> object:
    text = as_text(data)
    # A client may read a file that we take for binary, so there any edit counts.
    return data if b"\0" in data and not text else read(text)
