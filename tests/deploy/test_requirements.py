"""What the source imports, what the package declares and what a deployment installs all agree."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
DECLARED = [Requirement(line) for line in PROJECT["project"]["dependencies"]]
# These run in a sandbox, with the repository's own packages.
GUEST_FOLDERS = {"sample", "guest"}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def pins(name):
    return dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", (ROOT / "requirements" / name).read_text()))


def test_every_import_is_declared():
    declared = {canonicalize_name(each.name) for each in DECLARED}
    available = {*PACKAGES, *sys.stdlib_module_names} | {
        module
        for module, distributions in packages_distributions().items()
        if declared & set(map(canonicalize_name, distributions))
    }
    files = [file.relative_to(ROOT) for package in PACKAGES for file in (ROOT / package).rglob("*.py")]
    on_the_host = [file for file in files if GUEST_FOLDERS.isdisjoint(file.parts)]
    imports = {(module, str(file)) for file in on_the_host for module in imported_by(ROOT / file)}
    assert ("pydantic", "pipeline/config/settings.py") in imports
    assert {(module, file) for module, file in imports if module not in available} == set()


@pytest.mark.parametrize("lock", ["runtime.txt", "dev.txt"])
def test_the_lock_meets_every_declaration(lock):
    pinned = pins(lock)
    versions = {each: pinned.get(canonicalize_name(each.name)) for each in DECLARED}
    assert [
        str(each) for each, version in versions.items() if not (version and version in each.specifier)
    ] == []


def test_a_deployment_gets_the_versions_that_were_tested_and_no_development_tool():
    runtime = pins("runtime.txt")
    assert runtime.items() <= pins("dev.txt").items()
    assert not {"pytest", "mypy", "ruff"} & runtime.keys()
