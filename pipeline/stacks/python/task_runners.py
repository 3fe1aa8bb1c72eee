"""What a project's task runner says that its tests install and run, whether or not CI calls it."""

import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise

from pipeline.environment.ci.makefiles import make_scripts
from pipeline.environment.detection.folder import Folder, strings
from pipeline.environment.detection.shell import ASSIGNMENT, split_commands, words_of
from pipeline.stacks.python.tasks import hatch_env, hatch_envs, task_scripts
from pipeline.stacks.python.tox import tox_scripts
from pipeline.stacks.python.tox_envs import tox_env

_CALLS = ("nox", "hatch run test", "hatch run test:run", "hatch run test:test", "poe test", "pdm run test")
_TESTS = re.compile(r"\b(py\.?test|unittest|run_?tests\.py|(manage(\.py)?|django(-admin)?) test)\b")
_CHOSEN = re.compile(r" (?:--(extras?|group|with)|-(G|E))[ =]([\w,.-]+)")


@dataclass
class TestTask:
    requirements: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    is_whole: bool = False
    """Whether the tests get nothing else, as under tox."""
    command: str = ""
    """Empty unless exactly one command tests."""


def task_for_tests(folder: Folder) -> TestTask:
    env = tox_env(folder)
    name = next((name for name in ("hatch-test", "test", "tests") if name in hatch_envs(folder)), "default")
    hatch = hatch_env(folder, name)
    task = TestTask(
        requirements=env.requirements(),
        extras=[*_names(env.lines("extras")), *strings(hatch, "features")],
        groups=[*_names(env.lines("dependency_groups")), *strings(hatch, "dependency-groups")],
        variables=env.variables(),
    )
    task.is_whole = bool(task.requirements or env.lines("extras", "dependency_groups"))
    if name != "default":
        lines = [*strings(hatch, "dependencies"), *strings(hatch, "extra-dependencies")]
        task.requirements += [line for line in lines if "{" not in line]
    for scripts in (
        tox_scripts(["tox"], folder),
        *(task_scripts(call.split(), folder) for call in _CALLS),
        make_scripts(("make", "test"), folder, {}),
    ):
        commands = [command for script in scripts for command in split_commands(script)]
        if tests := [one for one in commands if _TESTS.search(one) and " install " not in one]:
            _add_installs(task, commands)
            if len(tests) == 1 and not any(one.startswith("cd ") for one in commands):
                _add_command(task, tests[0])
            break
    return task


def _names(lines: list[str]) -> list[str]:
    return re.findall(r"[\w.-]+", " ".join(lines))


def _add_installs(task: TestTask, commands: list[str]) -> None:
    for command in commands:
        if re.match(r"(uv (sync|run)|poetry install|pdm (install|sync))\b", command):
            for long, short, names in _CHOSEN.findall(command):
                chosen = task.extras if long.startswith("extra") or short == "E" else task.groups
                chosen += names.split(",")
        elif pip := re.match(r"(python[\d.]* -m |uv )?pip3? install ", command):
            words = words_of(f"pip {command[pip.end() :]}")
            for option, word in pairwise(words):
                if own := re.fullmatch(r"(?:-e)?\.\[(.*)\]", word):
                    task.extras += _names([own[1]])
                elif option in ("-r", "--requirement"):
                    task.requirements.append(f"-r {word}")
                elif option == "--group":
                    task.groups.append(word)
                elif re.fullmatch(r"[A-Za-z][\w.-]*(\[.*\])?([<>=~!][^/$]*)?", word):
                    takes_a_value = re.fullmatch(
                        r"-[cfit]|--(constraint|target|\w+-binary|upgrade-\w+)", option
                    )
                    task.requirements += [] if takes_a_value else [word]


def _add_command(task: TestTask, command: str) -> None:
    while assigned := re.match(rf"({ASSIGNMENT})\s+", command):
        name, _, value = assigned[1].partition("=")
        if not re.search(r"[$`\\]", value):
            task.variables[name] = "".join(shlex.split(value))
        command = command[assigned.end() :]
    if settings := re.search(r" --(?:settings|ds)[= ]([\w.]+)( |$)", command):
        task.variables["DJANGO_SETTINGS_MODULE"] = settings[1]
    task.command = command
