"""Picks the dependencies out of each file that can declare some."""

import re
from collections.abc import Callable

from pipeline.environment.detection.folder import parse_ini, parse_toml, table
from pipeline.environment.manifests import picked
from pipeline.stacks.python.declared import setup_arguments

_REQUIREMENTS = r"[^/]*(requirements|constraints)[^/]*\.(txt|in|pip)|(requirements|reqs)/[^/]+\.(txt|in|pip)"


def _lines(text: str) -> object:
    lines = (re.split(r"(?:^|\s)#", line)[0].strip() for line in text.split("\n"))
    return sorted(line for line in lines if line)


def _pyproject(text: str) -> object:
    return picked(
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
    return picked(parse_ini(text), f"{keys} testenv/deps testenv/extras testenv/dependency_groups")


DEPENDENCY_FILES: dict[str, Callable[[str], object]] = {
    _REQUIREMENTS: _lines,
    r"(uv|poetry|pdm|Pipfile)\.lock|pylock(\.\w+)?\.toml|Pipfile|(uv|poetry)\.toml": str.strip,
    r"pyproject\.toml": _pyproject,
    r"setup\.py": _setup_py,
    r"setup\.cfg|tox\.ini": _ini,
    r"tox\.toml": lambda text: picked(parse_toml(text), "env_run_base/deps env_run_base/dependency_groups"),
}
