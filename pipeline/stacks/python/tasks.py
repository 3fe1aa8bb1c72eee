"""The commands that a call of nox, Hatch, Poe or PDM comes to."""

import ast
import re
import shlex
import warnings
from typing import Any

from pipeline.environment.detection.folder import Folder, at, storable, string, strings, table

_TEST_SESSION = r"(run_)?(unit_?)?(py)?tests?|unit"
_MAX_STEPS = 40


def task_scripts(words: list[str], folder: Folder) -> list[str]:
    """Empty if any part of the task cannot be read."""
    if not words or words[0] not in ("nox", "hatch", "poe", "pdm"):
        return []
    tool = table(folder.toml("pyproject.toml"), "tool")
    match words:
        case ["nox", *options]:
            chosen = re.search(r"(?:-[se]|--sessions?)[ =](\w+)", " ".join(options))
            scripts = _nox(folder.text("noxfile.py"), chosen[1] if chosen else _TEST_SESSION)
        case ["hatch", "run", task]:
            env, _, name = task.rpartition(":")
            scripts = _steps(name, table(hatch_env(folder, env or "default"), "scripts"), [])
        case ["poe", name]:
            scripts = _steps(name, table(tool, "poe", "tasks"), [])
        case ["pdm", "run", name] | ["pdm", name]:
            scripts = _steps(name, table(tool, "pdm", "scripts"), [])
        case _:
            return []
    return scripts if all(scripts) else []


def hatch_envs(folder: Folder) -> dict[str, Any]:
    own = table(folder.toml("hatch.toml"), "envs")
    return own or table(folder.toml("pyproject.toml"), "tool", "hatch", "envs")


def hatch_env(folder: Folder, name: str) -> dict[str, Any]:
    envs = hatch_envs(folder)
    inherited = {} if name == "hatch-test" else table(envs, string(envs, name, "template") or "default")
    return inherited | table(envs, name)


def _steps(name: str, tasks: dict[str, Any], called: list[str]) -> list[str]:
    """All three write a task as a command, a list of commands and other tasks, or a table with either."""
    if name not in tasks or len(called) > _MAX_STEPS:
        return [""]
    called.append(name)
    task = tasks[name]
    body = next((task[key] for key in ("sequence", "composite") if at(task, key)), task)
    stated = table(task, "env").items()
    variables = "".join(f"{key}={shlex.quote(value)} " for key, value in stated if isinstance(value, str))
    found = []
    for step in body if isinstance(body, list) else [body]:
        command = string(step) or string(step, "shell") or string(step, "ref") or string(step, "cmd")
        command = command or shlex.join(strings(step, "cmd"))
        command = re.sub(r"\{args(?::([^{}]*))?\}", lambda match: match[1] or "", command).strip()
        first, _, arguments = command.partition(" ")
        if first in tasks and first != name:
            found += [part and f"{part} {arguments}".strip() for part in _steps(first, tasks, called)]
        else:
            found.append("" if "{" in command or at(task, "cwd") or at(task, "working_dir") else command)
    return [command and variables + command for command in found[:_MAX_STEPS]]


def _nox(source: str, session: str) -> list[str]:
    """A session's unconditional calls, with the arguments that are written out."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.decorator_list]
    body = next((one.body for one in functions if re.fullmatch(session, one.name)), [])
    found = []
    for call in (node.value for node in body if isinstance(node, ast.Expr)):
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
            continue
        words = [word for argument in call.args for word in _written(argument)]
        if call.func.attr == "install":
            found += [shlex.join(["pip", "install", *filter(None, words)])] * any(words)
        elif call.func.attr in ("run", "run_install", "chdir", "cd"):
            found.append(shlex.join(words) if all(words) and call.func.attr.startswith("run") else "")
    return found


def _written(argument: ast.expr) -> list[str]:
    """An empty word stands for one that is worked out. Nobody passes nox any arguments here."""
    if isinstance(argument, ast.Starred) and getattr(argument.value, "attr", "") == "posargs":
        return []
    return [storable(string(argument.value)) if isinstance(argument, ast.Constant) else ""]
