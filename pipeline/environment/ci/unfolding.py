"""Turns a job into commands, looking through make, pre-commit and each stack's task runners."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

from pipeline.environment.ci.commands import CiCommand, commands_in, looks_like_a_check, needs_a_shell
from pipeline.environment.ci.makefiles import make_scripts
from pipeline.environment.ci.pre_commit import hook_scripts
from pipeline.environment.ci.testing import stack_tested_by
from pipeline.environment.ci_jobs import CiJob, CiStep
from pipeline.environment.detection.folder import Folder
from pipeline.environment.stack import Stacks

_MAX_NESTING = 3
_MAX_PARTS = 40
_MAX_CALLS = 500
_MAX_CHARACTERS = 1_500_000
_A_COMMAND = 100
"""Telling what a command is takes about as long as reading this many characters."""


class Unfolder:
    def __init__(self, root: Folder, stacks: Stacks) -> None:
        self._root, self._stacks = root, stacks
        self.folder_at = cache(root.__truediv__)
        self._scripts: dict[tuple[str, str], list[str]] = {}
        self._room = _MAX_CHARACTERS

    @property
    def is_exhausted(self) -> bool:
        """Then the last job's commands are not all there, and later jobs have none."""
        return self._room < 0

    def commands_of(self, job: CiJob) -> list[CiCommand]:
        """A step that comes to no command gives one with no words."""
        found = []
        for step in job.steps:
            commands = self._commands(step) or [CiCommand(step, "", (), ".", {}, plain=False)] * (
                not step.script
            )
            found += [part for command in commands for part in self._unfolded(command, 0)]
        return found

    def _commands(self, step: CiStep) -> list[CiCommand]:
        if self.is_exhausted:
            return []
        script = next(filter(None, (stack.ci.command_of(step) for stack in self._stacks)), step.script)
        commands = list(commands_in(step, script))
        self._room -= len(script) + sum(_A_COMMAND + len(command.variables) for command in commands)
        return commands

    def _unfolded(self, command: CiCommand, depth: int) -> list[CiCommand]:
        scripts = self._scripts_of(command) if depth < _MAX_NESTING else []
        parts = list(islice(self._parts(command, scripts, depth), _MAX_PARTS + 1))
        if not parts or len(parts) > _MAX_PARTS:
            return [command]
        tests = [one for one in parts if stack_tested_by(one, self._stacks) is not None]
        checks = [part for part in parts if looks_like_a_check(part) and part not in tests]
        clear = checks == parts or any(one.plain or not command.plain for one in tests)
        # If it is not clear which of its commands tests, the call stays the test.
        return parts if clear or stack_tested_by(command, self._stacks) is None else [*checks, command]

    def _parts(self, command: CiCommand, scripts: list[str], depth: int) -> Iterator[CiCommand]:
        for script in scripts:
            inner = replace(command.step, script=script, folder=command.folder, variables=command.variables)
            for part in self._commands(inner):
                plain, via = part.plain and command.plain, command.via or command.text
                yield from self._unfolded(replace(part, step=command.step, plain=plain, via=via), depth + 1)

    def _scripts_of(self, command: CiCommand) -> list[str]:
        """The rows of a matrix repeat their calls, so each is read once."""
        key = command.folder, command.text
        if key not in self._scripts and len(self._scripts) < _MAX_CALLS:
            known = any(command.matches(f"{one.ci.installs}|{one.ci.prepares}") for one in self._stacks)
            readable = command.text and not known and not needs_a_shell(command.text)
            self._scripts[key] = self._read(command) if readable and not self.is_exhausted else []
        return self._scripts.get(key, [])

    def _read(self, command: CiCommand) -> list[str]:
        folder = self.folder_at(command.folder)
        own = (stack.ci.unfolded(command.text, folder) for stack in self._stacks)
        return (
            make_scripts(command.words, folder, command.variables)
            or hook_scripts(command.text, folder, self._stacks)
            or next(filter(None, own), [])
        )
