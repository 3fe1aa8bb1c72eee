"""What CI installs beyond the detected setup."""

import re
import shlex
from dataclasses import replace

from pipeline.environment.ci_habits import sifted
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import split_commands, words_of
from pipeline.environment.recipe import Project
from pipeline.stacks.python.declared import declared_in, name_of
from pipeline.stacks.python.needs import NOT_FOR_TESTS

_PIP = re.compile(r"(?:python[\d.]* -I?m |uv )?pip3? install ")
_INSTALLERS = re.compile(r"pip|setuptools|wheel|virtualenv|uv|poetry|pdm|pipenv|coverage")
_TOOLING = re.compile(r"dev|tox|nox|docs?|lint\w*|typ\w+|pre-commit")
_CHOICES = re.compile(r" (--all-extras|--all-groups)|(?: (--extras?|-E|--group|--with)[= ]([\w,.-]+))")


def installing_too(command: str, project: Project, folder: Folder) -> Project | None:
    if "setup" in project.given:
        return None
    if pip := _PIP.match(command):
        added = _with_pip(words_of(f"pip {command[pip.end() :]}")[1:], project, folder)
    elif manager := re.match(r"uv (sync|run(?=.*\b(pytest|test|unittest)\b))\b|poetry install\b", command):
        added = _with_manager(command, manager[0].partition(" ")[0], project)
    else:
        return None
    if added is None:
        return None
    return replace(project, extra_setup=tuple(dict.fromkeys(filter(None, [*project.extra_setup, added]))))


def _with_pip(arguments: list[str], project: Project, folder: Folder) -> str | None:
    wanted = sifted(
        arguments,
        kept=r"-r|--requirement|--group",
        dropped=r"-[Uqve]+|--(upgrade|editable|user|system|quiet|no-cache-dir|disable-pip-version-check)",
        valued=r"-r|--requirement|--group",
    )
    if wanted is None:
        return None
    declared, have = declared_in(folder), words_of(f"setup {project.setup or ''}")
    known = {*map(name_of, have), *(name_of(line) for path in have for line in declared.files.get(path, ()))}
    files, lines, words = (
        [],
        [],
        iter(word for one in wanted for word in re.split(r"(?<=^--group)=|(?<=^--requirement)=", one)),
    )
    for word in words:
        if word in ("-r", "--requirement"):
            files.append(next(words, ""))
        elif word == "--group":
            lines += declared.groups.get(next(words, ""), [])
        elif extras := re.fullmatch(r"\./?(?:\[([\w, .-]*)\])?", word):
            lines += [
                line
                for name in re.findall(r"[\w.-]+", extras[1] or "")
                for line in declared.extras.get(name, [])
            ]
        elif re.search(r"[/*]", word):
            return None
        else:
            lines.append(word)
    own = [name for word in have if word.startswith(".[") for name in re.findall(r"[\w-]+", word)]
    known |= {declared.name, *(name_of(line) for name in own for line in declared.extras.get(name, ()))}
    needed = [line for line in lines if name_of(line) not in known and not _is_a_tool(name_of(line))]
    missing = [word for path in files if path not in have for word in ("-r", path)] + needed
    return f"python -m pip install {shlex.join(missing)}" if missing else ""


def _is_a_tool(name: str) -> bool:
    return bool(NOT_FOR_TESTS.fullmatch(name) or _INSTALLERS.fullmatch(name))


def _with_manager(command: str, manager: str, project: Project) -> str | None:
    """The detected call again, with the extras and groups that it lacks."""
    steps = split_commands(project.setup or "")
    call = next((step for step in steps if re.match(rf"{manager} (sync|install)\b", step)), None)
    if call is None:
        return None
    choices = [
        every or f"{option} {name}"
        for every, option, name in _CHOICES.findall(command)
        if (manager, option) != ("uv", "--with") and name not in call.split()
        if option not in ("--group", "--with") or not _TOOLING.fullmatch(name)
    ]
    if "--all-extras" in choices:  # Neither manager takes it beside a named one.
        call = re.sub(r" --extras? \S+", "", call)
    return " ".join([call, *choices]) if choices else ""
