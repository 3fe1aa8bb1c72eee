"""Reads from a project's test command how its runner is started."""

import posixpath
import re
import shlex
from dataclasses import dataclass

from pipeline.environment.recipe import Project


@dataclass(frozen=True)
class RunnerCall:
    folder: str
    program: str
    """A module, or the path of a script such as manage.py."""
    arguments: list[str]


def runner_call(project: Project) -> RunnerCall:
    lexer = shlex.shlex(project.test or "", posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = []
    programs = (
        r"py\.?test" if project.runner == "pytest" else r"unittest|django(-admin)?|manage\.py|run_?tests\.py"
    )
    folder = "."
    for start, word in enumerate(words):
        following = words[start + 1 :]
        if word == "cd" and following:
            folder = posixpath.join(folder, following[0])
        name = posixpath.basename(word)
        is_django = name in ("django", "django-admin", "manage.py")
        if re.fullmatch(programs, name) and (not is_django or following[:1] == ["test"]):
            program = word if name.endswith(".py") else name.removesuffix("-admin")
            # A test database that a killed run left behind would make Django ask a question.
            return RunnerCall(folder, program, _arguments(following) + ["--noinput"] * is_django)
    return RunnerCall(".", project.runner, [])


def _arguments(words: list[str]) -> list[str]:
    end = next((n for n, word in enumerate(words) if re.fullmatch(r"[;&|<>()]+", word)), len(words))
    redirected = 0 < end < len(words) and words[end][0] in "<>" and words[end - 1] in ("1", "2")
    return words[: end - redirected]
