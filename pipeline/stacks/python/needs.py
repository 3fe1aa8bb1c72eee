"""Picks, out of all that a Python project declares, what its tests and checks need."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from pipeline.stacks.python.declared import Declared, name_of

_FOR_TESTS = re.compile(r"(^|[\W_])(tests?|testing|pytest|unittests?|tox)($|[\W_])")
_FOR_DEVELOPMENT = re.compile(r"(^|[\W_])(dev|devel|develop|development|ci|local)($|[\W_])")
_FOR_A_VARIANT = re.compile(
    r"(^|[\W_])(min\w*|old\w*|py\d+|pypy\d*|docs?|lint\w*|typ\w+|e2e|integration)($|[\W_])"
)
_RUNTIME_FILE = re.compile(
    r"requirements\.txt|(requirements|reqs)/(base|common|main|default|requirements)\.txt"
)
NOT_FOR_TESTS = re.compile(
    r"(sphinx|mkdocs|flake8|types-|pre-commit|pylint|tox|myst|jupyter|bump|pdoc|portray).*|.*-(sphinx-themes?|stubs)"
    r"|black|ruff|isort|mypy|pyright|ty|twine|build|hatch|nox|furo|pip-tools|coveralls|codecov|towncrier|prek"
)
_PYTEST_PLUGINS = {
    "pytest-cov": r"--cov\b",
    "pytest-xdist": r"--numprocesses|[\s\"']-n ?(auto|logical|\d)",
    "pytest-asyncio": r"asyncio_mode|mark\.asyncio",
    "pytest-timeout": r"--timeout\b",
    "pytest-mock": r"def test\w*\([^)]*\bmocker\b",
}


@dataclass
class Needs:
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """Requirements from the groups, and single ones from elsewhere."""
    names: set[str] = field(default_factory=set)
    """Every package that the above names."""


def needs_of(declared: Declared, wanted: Collection[str], imported: Callable[[], Iterable[str]]) -> Needs:
    """`wanted` is what tests import and settings run, and `imported` what the code does, as package names."""
    needs = _lists_for(_FOR_TESTS, declared)
    # A group named for tox holds tox itself.
    needs.groups = [name for name in needs.groups if name != "tox"]
    needs.lines = [line for name in needs.groups for line in declared.groups[name]]
    runtime = list(filter(_RUNTIME_FILE.fullmatch, declared.files))
    # A package declares what it runs on elsewhere, so its requirements.txt is often its developers' list.
    broad_files = [path for path in runtime if declared.name and _can_be_thinned(declared.files[path])]
    task = declared.task
    if not (needs.extras or needs.groups or needs.files or (task.is_whole and (task.groups or task.extras))):
        _add_development_lists(needs, declared, broad_files)
    groups = [name for name in task.groups if name not in needs.groups]
    needs.lines += [line for name in groups for line in declared.groups[name] if not _has_other_tools([line])]
    needs.groups, needs.extras = [*needs.groups, *groups], list(dict.fromkeys([*needs.extras, *task.extras]))
    needs.files = [path for path in runtime if path not in broad_files] + needs.files

    included = [path for path in declared.files if any(line.endswith(path) for line in needs.lines)]
    needs.files = [path for path in needs.files if path not in included]
    chosen = [*declared.runtime, *needs.lines]
    chosen += [line for name in needs.extras for line in declared.extras[name]]
    chosen += [line for path in (*needs.files, *included) for line in declared.files[path]]
    needs.names = set(map(name_of, chosen))
    used = set(imported()) if broad_files else set()
    for line in (line for path in broad_files for line in declared.files[path]):
        name = name_of(line)
        if name not in ("", declared.name, *needs.names) and (name in used or not _has_other_tools([line])):
            needs.lines.append(line)
    needs.names |= set(map(name_of, needs.lines))
    # Only what the project itself declares: an import's name may belong to a stranger on the registry.
    for line in declared.everything():
        name = name_of(line)
        spellings = {name, re.sub(r"^py(thon-)?", "", name)}
        if name != declared.name and name not in needs.names and not spellings.isdisjoint(wanted):
            needs.lines.append(line.partition(" --hash")[0].rstrip(" \\"))
            needs.names.add(name)
    return needs


def _add_development_lists(needs: Needs, declared: Declared, files: list[str]) -> None:
    """Without their documentation and release tools, which are slow to install and often break."""
    broad = _lists_for(_FOR_DEVELOPMENT, declared)
    lines = [line for name in broad.extras for line in declared.extras[name]]
    lines += [line for name in broad.groups for line in declared.groups[name]]
    for path in (*files, *broad.files):
        if _can_be_thinned(declared.files[path]):
            lines += [line for line in declared.files[path] if name_of(line) not in ("", declared.name)]
        else:
            needs.files.append(path)
    needs.groups = broad.groups
    needs.lines = [line for line in lines if not _has_other_tools([line])]


def _can_be_thinned(lines: list[str]) -> bool:
    """A file with options, includes or hashes works only as a whole."""
    plain = all(name_of(line) and not re.search(r"\\$|\s--", line) for line in lines if line != "-e .")
    return plain and _has_other_tools(lines)


def _has_other_tools(lines: Iterable[str]) -> bool:
    return any(NOT_FOR_TESTS.fullmatch(name_of(line)) for line in lines)


def pytest_and_plugins(configuration: str, tests: str) -> Iterable[str]:
    yield "pytest"
    yield from (name for name, sign in _PYTEST_PLUGINS.items() if re.search(sign, configuration + tests))


def _lists_for(purpose: re.Pattern[str], declared: Declared) -> Needs:
    def chosen(names: Iterable[str]) -> list[str]:
        fitting = [name for name in names if purpose.search(name.lower()) and not _FOR_A_VARIANT.search(name)]
        # `test` beats `test-extra` and `test-mysql`.
        plain = [
            n
            for n in fitting
            if re.fullmatch(r"[a-z]+", re.sub(r"requirements|\.txt|[\W_]$", "", n).strip("-_/."))
        ]
        return plain or fitting

    return Needs(chosen(declared.extras), chosen(declared.groups), chosen(declared.files))
