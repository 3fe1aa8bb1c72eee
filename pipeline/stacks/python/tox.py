"""The commands that a call of tox comes to."""

import re
import shlex
from typing import Any

from pipeline.environment.detection.folder import Folder, at, strings
from pipeline.stacks.python.tox_envs import tox_env

_MAX_ENVIRONMENTS = 20
_FOR_A_PYTHON = re.compile(r"py(py)?[\d.]*t?(-.*)?|[\d.]+t?")


def tox_scripts(words: list[str], folder: Folder) -> list[str]:
    """Empty if they depend on the environment's factors, folder or variables."""
    line = " ".join(words).removesuffix(" --")
    if words[:1] != ["tox"] or re.search(r" (--|-c|--notest|--version)( |$)", line):
        return []
    chosen = re.search(r" -e ?(\S+)", line)
    names = chosen[1].split(",") if chosen else ["py"]
    if len(names) > _MAX_ENVIRONMENTS:
        return []
    scripts = [script for name in names for script in _commands(name, folder) or [""]]
    return [] if any(not script or re.search(r"[{}]|^[\w!,.-]+: ", script) for script in scripts) else scripts


def _commands(name: str, folder: Folder) -> list[str]:
    env = tox_env(folder, name)
    settings = env.settings
    if not env.has_its_own_settings and not _FOR_A_PYTHON.fullmatch(name):
        return []
    if {"changedir", "change_dir"} & settings.keys():
        return []
    commands = settings.get("commands")
    if isinstance(commands, list):
        lines = [shlex.join(_words(command)) for command in commands if isinstance(command, list)]
    else:
        lines = strings(str(commands or "").replace("\\\n", " "))
    lines = [
        re.sub(r"'?\{(?:posargs|tty)(?::([^{}]*))?\}'?", lambda match: match[1] or "", line) for line in lines
    ]
    return [
        re.sub(r"\{env_?python\}", "python", re.sub(r"\{(toxinidir|tox_root)\}", ".", line)) for line in lines
    ]


def _words(command: list[Any]) -> list[str]:
    """A table stands for the arguments given to tox, of which CI gives none, or for something unknown."""
    words = []
    for word in command:
        posargs = at(word, "replace") == "posargs"
        words += strings(word, "default") if posargs else [word if isinstance(word, str) else "{}"]
    return words
