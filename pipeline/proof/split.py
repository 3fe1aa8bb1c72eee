"""Splits a patch into its source change and its change to the tests."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.config.files import as_text
from pipeline.environment.detection.folder import at, parse_ini, parse_json, parse_toml
from pipeline.environment.recipe import Project
from pipeline.git.mirror import Mirror
from pipeline.proof.layout import is_test_configuration, is_test_path

# Files that hold both source settings and test settings, and where the test settings are.
_TEST_SETTINGS = {
    "pyproject.toml": ("tool.pytest", "tool.tox", "project.entry-points.pytest11"),
    "setup.cfg": ("tool:pytest", "pytest"),
    "package.json": ("scripts", "jest", "mocha", "tap", "ava"),
    "Cargo.toml": ("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "profile.test"),
}


@dataclass(frozen=True)
class Split:
    source: tuple[str, ...]
    tests: tuple[str, ...]
    """Every changed test, helper, data file and piece of test configuration."""
    added: frozenset[str]
    deleted: frozenset[str]
    configuration: frozenset[str]
    """Those of `tests` that can change the result of any test."""
    commands: tuple[str, ...]
    """Files whose test command changed. The run keeps the one detected, so no result would show this."""
    renamed: Mapping[str, str]


def split_patch(mirror: Mirror, base: str, tree: str, projects: Sequence[Project]) -> Split:
    changes = mirror.changes(base, tree)
    renamed = {
        change.old_path: change.path for change in changes if change.old_path not in (None, change.path)
    }
    paths = sorted({change.path for change in changes} | {old for old in renamed if old})
    before, after = set(mirror.files(base)), set(mirror.files(tree))
    scripts = {path for project in projects for path in _test_scripts(project)}
    configuration = {
        path
        for path in paths
        if is_test_configuration(path)
        or (path in scripts and not is_test_path(path))
        or _test_settings(mirror, base, path) != _test_settings(mirror, tree, path)
    }
    tests = tuple(path for path in paths if path in configuration or is_test_path(path))
    return Split(
        source=tuple(path for path in paths if path not in tests),
        tests=tests,
        added=frozenset(set(paths) - before),
        deleted=frozenset(set(paths) - after),
        configuration=frozenset(configuration),
        commands=tuple(
            path for path in paths if _test_commands(mirror, base, path) - _test_commands(mirror, tree, path)
        ),
        renamed={old: new for old, new in renamed.items() if old},
    )


def _test_scripts(project: Project) -> list[str]:
    """The scripts that the test command starts. Other files that it names may be the source under test."""
    command = project.test or ""
    start = r"(?:^|[;&|(]\s*)(?:\w+=\S* +)*(?:(?:bash|sh|python[\d.]*|node|ruby|perl) +)?"
    names = re.findall(rf"{start}([\w./-]+)", command)
    if "make" in names:
        names += ["Makefile", "makefile", "GNUmakefile"]
    return [posixpath.normpath(posixpath.join(project.path, name)) for name in names]


def _test_commands(mirror: Mirror, rev: str, path: str) -> set[str]:
    name = posixpath.basename(path)
    if name == "package.json":
        scripts = _test_settings(mirror, rev, path)[0]
        return set(map(str, scripts.items())) if isinstance(scripts, dict) else set()
    if name == "tox.ini":
        commands = at(_document(mirror, rev, path), "testenv", "commands") or ""
        return set(commands.splitlines()) - {""}
    return set()


def _test_settings(mirror: Mirror, rev: str, path: str) -> list[Any]:
    name = posixpath.basename(path)
    if name.startswith("vite.config."):
        text = (mirror.read(rev, path) or b"").decode(errors="replace")
        return re.findall(r"\btest\s*:.*", text, re.DOTALL)
    if name not in _TEST_SETTINGS:
        return []
    document = _document(mirror, rev, path)
    found = []
    for key in _TEST_SETTINGS[name]:
        value = at(document, *key.split("."))
        if key == "scripts" and isinstance(value, dict):
            value = {script: command for script, command in value.items() if "test" in script}
        found.append(None if value == {} else value)
    return found


def _document(mirror: Mirror, rev: str, path: str) -> dict[str, Any]:
    parse = {".toml": parse_toml, ".json": parse_json}.get(posixpath.splitext(path)[1], parse_ini)
    return parse(as_text(mirror.read(rev, path) or b""))
