"""What a Python project declares that it depends on, wherever it says so."""

import ast
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from pipeline.environment.detection.folder import Folder, string, strings, table
from pipeline.stacks.python.task_runners import TestTask, task_for_tests
from pipeline.stacks.python.tasks import hatch_envs

TASK = "(task)"
"""The group that holds what a task runner installs for the tests."""
_INSTALLERS = ("pip", "wheel", "uv", "poetry", "pdm")
_REQUIREMENTS_FILE = (
    r"(tests?/|testing/)?[^/]*requirements[^/]*\.(txt|pip)|(requirements|reqs)/[^/]+\.(txt|pip)"
)
_MAX_INCLUDED = 50


@dataclass
class Declared:
    runtime: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    """Named lists that are not extras: dependency groups, tox's, Hatch's and PDM's lists, tests_require."""
    files: dict[str, list[str]] = field(default_factory=dict)
    task: TestTask = field(default_factory=TestTask)
    name: str = ""
    python: str = ""

    def everything(self) -> list[str]:
        lists = (self.runtime, *self.extras.values(), *self.groups.values(), *self.files.values())
        return [line for lines in lists for line in lines]


def name_of(requirement: str) -> str:
    match = re.match(r"[A-Za-z0-9][\w.-]*", requirement)
    return re.sub(r"[-_.]+", "-", match[0]).lower() if match else ""


def declared_in(folder: Folder) -> Declared:
    pyproject, config = folder.toml("pyproject.toml"), folder.ini("setup.cfg")
    call, pipfile = setup_arguments(folder.text("setup.py")), folder.toml("Pipfile")
    tool = table(pyproject, "tool")
    found = Declared(
        runtime=[
            *strings(pyproject, "project", "dependencies"),
            *strings(config, "options", "install_requires"),
            *strings(call, "install_requires"),
            *_from_table(table(pipfile, "packages")),
            *(name for name in table(tool, "poetry", "dependencies") if name != "python"),
        ],
        name=name_of(
            string(pyproject, "project", "name")
            or string(tool, "poetry", "name")
            or string(config, "metadata", "name")
            or string(call, "name")
        ),
        python=string(pyproject, "project", "requires-python")
        or string(config, "options", "python_requires")
        or string(call, "python_requires"),
    )
    for extras in (
        table(call, "extras_require"),
        table(config, "options.extras_require"),
        table(tool, "poetry", "extras"),
        table(tool, "flit", "metadata", "requires-extra"),
        table(pyproject, "project", "optional-dependencies"),
    ):
        found.extras |= {name: strings(extras, name) for name in extras if isinstance(name, str)}

    groups = table(pyproject, "dependency-groups")
    lists = [(name, _group(groups, name)) for name in groups]
    lists += [(name, strings(lines)) for name, lines in table(tool, "pdm", "dev-dependencies").items()]
    for name, group in table(tool, "poetry", "group").items():
        lists.append((name, list(table(group, "dependencies"))))
    for name, env in hatch_envs(folder).items():
        lines = [*strings(env, "dependencies"), *strings(env, "extra-dependencies")]
        lists.append(("dev" if name == "default" else name, [line for line in lines if "{" not in line]))
    lists += [
        ("dev", strings(tool, "uv", "dev-dependencies")),
        ("dev", list(table(tool, "poetry", "dev-dependencies"))),
        ("dev", _from_table(table(pipfile, "dev-packages"))),
        ("test", [*strings(call, "tests_require"), *strings(config, "options", "tests_require")]),
    ]
    for name, lines in lists:
        if lines:
            found.groups.setdefault(name, []).extend(lines)

    for path in folder.matching(_REQUIREMENTS_FILE):
        found.files[path] = strings(folder.sample([path]))
    found.task = task_for_tests(folder)
    _add_task(found)
    return found


def setup_arguments(source: str) -> dict[str, Any]:
    """The keywords of setup.py's `setup()` call. A value is None unless it is a literal or names one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {"**": None}
    names: dict[str, Any] = {}

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return names.get(node.id)
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            return {key.value: value(item) for key, item in pairs if isinstance(key, ast.Constant)}
        with suppress(ValueError, TypeError, RecursionError):
            return ast.literal_eval(node)
        return None

    arguments: dict[str, Any] = {}
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            names[node.targets[0].id] = value(node.value)
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if getattr(call.func, "id", None) == "setup" or getattr(call.func, "attr", None) == "setup":
            arguments |= {keyword.arg or "**": value(keyword.value) for keyword in call.keywords}
    return arguments


def _group(groups: dict[str, Any], name: str) -> list[str]:
    names, lines = [name], []
    for current in islice(names, _MAX_INCLUDED):  # It grows as includes are met.
        lines += strings(groups, current)
        for item in groups[current] if isinstance(groups.get(current), list) else []:
            if (included := string(item, "include-group")) and included not in names[:_MAX_INCLUDED]:
                names.append(included)
    return lines


def _from_table(packages: dict[str, Any]) -> list[str]:
    versions = {name: string(spec) or string(spec, "version") for name, spec in packages.items()}
    return [name + version.removeprefix("*") for name, version in versions.items() if version]


def _add_task(found: Declared) -> None:
    """Package managers stay out of the project's environment, whose versions they would change."""
    task = found.task
    if lines := [line for line in task.requirements if name_of(line) not in _INSTALLERS]:
        found.groups[TASK] = lines
    task.groups = [name for name in (*task.groups, TASK) if name in found.groups]
    task.extras = [name for name in task.extras if name in found.extras]
