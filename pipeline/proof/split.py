"""Splits a patch into its source change and its change to the tests."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.config.files import as_text
from pipeline.environment.detection.folder import at
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Stacks
from pipeline.git.mirror import Mirror
from pipeline.proof.layout import is_test_configuration, is_test_path
from pipeline.proof.stack import with_tests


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


def split_patch(mirror: Mirror, base: str, tree: str, projects: Sequence[Project], stacks: Stacks) -> Split:
    def file_at(rev: str, path: str) -> tuple[str, Callable[[], str]]:
        return posixpath.basename(path), lambda: as_text(mirror.read(rev, path) or b"")

    def settings(rev: str, path: str) -> list[object]:
        return [stack.test_settings(*file_at(rev, path)) for stack in with_tests(stacks)]

    def commands(rev: str, path: str) -> set[str]:
        return {
            command for stack in with_tests(stacks) for command in stack.test_commands(*file_at(rev, path))
        }

    changes = mirror.changes(base, tree)
    renamed = {
        change.old_path: change.path for change in changes if change.old_path not in (None, change.path)
    }
    paths = sorted({change.path for change in changes} | {old for old in renamed if old})
    before, after = set(mirror.files(base)), set(mirror.files(tree))
    scripts = {path for project in projects for path in _test_scripts(project, stacks)}
    configuration = {
        path
        for path in paths
        if is_test_configuration(path, stacks)
        or (path in scripts and not is_test_path(path, stacks))
        or settings(base, path) != settings(tree, path)
    }
    tests = tuple(path for path in paths if path in configuration or is_test_path(path, stacks))
    return Split(
        source=tuple(path for path in paths if path not in tests),
        tests=tests,
        added=frozenset(set(paths) - before),
        deleted=frozenset(set(paths) - after),
        configuration=frozenset(configuration),
        commands=tuple(path for path in paths if commands(base, path) - commands(tree, path)),
        renamed={old: new for old, new in renamed.items() if old},
    )


def _test_scripts(project: Project, stacks: Stacks) -> list[str]:
    """The scripts that the test command starts. Other files that it names may be the source under test."""
    command = project.test or ""
    interpreters = "|".join(["bash|sh|ruby|perl", *(stack.interpreter for stack in with_tests(stacks))])
    start = rf"(?:^|[;&|(]\s*)(?:\w+=\S* +)*(?:(?:{interpreters}) +)?"
    names = re.findall(rf"{start}([\w./-]+)", command)
    if "make" in names:
        names += ["Makefile", "makefile", "GNUmakefile"]
    return [posixpath.normpath(posixpath.join(project.path, name)) for name in names]


def settings_at(document: dict[str, Any], *keys: str) -> list[Any]:
    """The values at these dotted keys. An empty table is the same as none."""
    values = (at(document, *key.split(".")) for key in keys)
    return [None if value == {} else value for value in values]
