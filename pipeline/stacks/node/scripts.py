"""Unfolds a package script into the commands that it comes to, each with its folder and variables."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from pipeline.environment.detection.folder import Folder, table
from pipeline.environment.detection.shell import ASSIGNMENT, VARIABLES, split_commands
from pipeline.stacks.node.calls import Call, call_in

BUILD_SCRIPT = re.compile(r"(build|compile|bundle)\b.*")

_STATE = re.compile(rf"(cd|pushd|export|unset|set|source|\.|ulimit|umask)\s.*|popd|({ASSIGNMENT}\s*)+")
_CONTROL = re.compile(r"(if|for|while|until|case|\{)\s")
_COVERAGE = re.compile(
    r"(?<!\S)(?:nyc|c8)\s+(?:\S+\s+){0,50}?(?=(?:node|npm|yarn|pnpm|bun|_?mocha|tape?|ava|jest|uvu|jasmine|vitest)(?:\s|$))"
)
# At most two repetitions, and none of a group, so that no pattern takes long.
_SIMPLE_REGEX = re.compile(r"/(?=.{1,60}/$)((?:[\w:^$.|()\\-]*(?:(?<!\))[*+])?){2}[\w:^$.|()\\-]*)/")
_MAX_NAME = 100
_MAX_NESTING = 8
_MAX_COMMANDS = 500


@dataclass(frozen=True)
class Step:
    command: str = ""
    scripts: tuple[str, ...] = ()
    """The scripts that led here, outermost first."""
    state: tuple[str, ...] = ()
    """The `cd` and `export` commands in effect."""
    variables: str = ""
    """What stands before the command to set its environment."""
    elsewhere: Call | None = None
    """Set if the command runs scripts of other packages."""

    def written(self) -> str:
        command = self.variables + self.command
        grouped = len(split_commands(command)) > 1
        return " && ".join([*self.state, f"({command})" if grouped else command])

    def enclosed(self) -> str:
        """Safe to put before another step."""
        return f"({self.written()})" if self.state else self.written()


class _Tangled(Exception):
    pass


def scripts_of(folder: Folder) -> dict[str, str]:
    scripts = table(folder.json("package.json"), "scripts")
    return {
        name: text
        for name, text in scripts.items()
        if isinstance(text, str) and "no test specified" not in text.lower()
    }


def steps_of(scripts: dict[str, str], name: str, outer: Step | None = None) -> list[Step] | None:
    """With its `pre` and `post` scripts. None if it has loops or conditions, or is too long to follow."""
    try:
        return list(_Unfolding(scripts).script(name, "", outer or Step()))
    except _Tangled:
        return None


class _Unfolding:
    def __init__(self, scripts: dict[str, str]) -> None:
        self._scripts = scripts
        self._left = _MAX_COMMANDS

    def script(self, name: str, arguments: str, outer: Step) -> Iterator[Step]:
        if name not in self._scripts or name in outer.scripts:
            return
        for part, extra in ((f"pre{name}", ""), (name, arguments), (f"post{name}", "")):
            if part in self._scripts:
                inner = replace(outer, scripts=(*outer.scripts, part))
                yield from self._commands(self._scripts[part] + extra, inner)

    def _commands(self, text: str, outer: Step) -> Iterator[Step]:
        for command in split_commands(text, ("&&", ";", "\n")):
            self._left -= 1
            if self._left < 0 or len(outer.scripts) > _MAX_NESTING or _CONTROL.match(command):
                raise _Tangled
            if _STATE.fullmatch(command):
                outer = replace(outer, state=(*outer.state, split_commands(command)[0]))
            elif command[0] + command[-1] == "()" and len(split_commands(command, ("||", "|", "&"))) == 1:
                yield from self._commands(command[1:-1], replace(outer, scripts=(*outer.scripts, "")))
            else:
                yield from self._command(command, outer)

    def _command(self, command: str, outer: Step) -> Iterator[Step]:
        command = _COVERAGE.sub("", command, count=1)
        bare = re.sub(rf"^{VARIABLES}", "", command)
        variables = re.sub(r"(?<!\S)cross-env\s+", "", command.removesuffix(bare))
        step = replace(outer, command=bare, variables=outer.variables + variables)
        call = call_in(bare)
        if call is None or all(map(BUILD_SCRIPT.fullmatch, call.scripts)):
            yield step
            return
        call.folder = posixpath.normpath(posixpath.join(_folder_after(step.state), call.folder))
        if call.members or call.folder != ".":
            yield replace(step, elsewhere=call)
        elif names := [name for pattern in call.scripts for name in named(self._scripts, pattern)]:
            for name in names:
                yield from self.script(name, call.arguments, step)
        else:
            yield step


def named(scripts: dict[str, str], pattern: str) -> list[str]:
    """As npm-run-all has it, `*` stops at a colon and `**` does not. pnpm's patterns are `/regular/`."""
    if regular := _SIMPLE_REGEX.fullmatch(pattern):
        with suppress(re.error):
            return [name for name in scripts if re.search(regular[1], name[:_MAX_NAME])]
    fitting = [name for name in scripts if fnmatchcase(name, pattern)]
    return [name for name in fitting if "**" in pattern or name.count(":") == pattern.count(":")]


def _folder_after(state: tuple[str, ...]) -> str:
    moves = [command for command in state if command.startswith("cd ")]
    try:
        return posixpath.join(".", *(shlex.split(move)[-1] for move in moves))
    except ValueError:
        raise _Tangled from None
