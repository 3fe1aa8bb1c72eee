"""Splits a CI step into commands, each with its folder and variables."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pipeline.environment.ci_jobs import CiJob, CiStep
from pipeline.environment.detection.shell import ASSIGNMENT, split_commands, words_of
from pipeline.environment.stack import Stacks

_OPENS = re.compile(r"(?:(?:then|else|do) )?(if|for|while|until|case)\s|.*\{$")
_CLOSES = re.compile(r"(fi|done|esac|\})(\W|$)")
_ASSIGNMENTS = re.compile(rf"(?:export\s+|env\s+)?((?:{ASSIGNMENT}(?:\s+|$))+)")
_NEEDS_A_SHELL = re.compile(r"[$`|&<>(){}\n]")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`]*\"""")
_MAX_SCRIPT = 20_000
_MAX_COMMANDS = 100
_MAX_COMMAND_LENGTH = 1000


@dataclass(frozen=True)
class CiCommand:
    step: CiStep
    text: str
    words: tuple[str, ...]
    folder: str
    variables: Mapping[str, str | None]
    plain: bool
    """Whether it is sure to run, and means the same when it is run by itself."""

    def matches(self, pattern: str) -> bool:
        return re.fullmatch(pattern, " ".join(self.words)) is not None


def commands_of(job: CiJob, stacks: Stacks) -> list[CiCommand]:
    """A step that comes to no command gives one with no words."""
    found = []
    for step in job.steps:
        script = next(filter(None, (stack.ci.command_of(step) for stack in stacks)), step.script)
        found += list(_commands(step, script)) if script else [CiCommand(step, "", (), ".", {}, plain=False)]
    return found


def from_folder(here: str, there: str, command: str) -> str:
    way = posixpath.relpath(f"/{there}", f"/{here}")
    return command if way == "." else f"cd {shlex.quote(way)} && {command}"


def _commands(step: CiStep, script: str) -> Iterator[CiCommand]:
    script = re.sub(r"(?m)^[ \t]*#.*|[ \t]#[^'\"\n]*$", "", script[:_MAX_SCRIPT]).replace("\\\n", " ")
    folder, exported, depth = step.folder, dict(step.variables), 0
    sure = not step.doubt and "<<" not in script and len(step.script) <= _MAX_SCRIPT
    for whole in split_commands(script, ("&&", ";", "\n"))[:_MAX_COMMANDS]:
        text, own = whole[:_MAX_COMMAND_LENGTH], {}
        depth = max(0, depth + bool(_OPENS.match(text)) - bool(_CLOSES.match(text)))
        if assigned := _ASSIGNMENTS.match(text):
            text, own = text[assigned.end() :], _assigned(assigned[1])
        plain = sure and not depth and len(whole) <= _MAX_COMMAND_LENGTH
        plain = plain and not _NEEDS_A_SHELL.search(_QUOTED.sub("", text)) and "${{" not in text
        words = tuple(words_of(re.sub(r"^(then|else|do) ", "", text)))
        if not text and whole.startswith("export"):
            exported |= dict.fromkeys(own) if depth else own
        elif words[:1] in (("cd",), ("pushd",), ("popd",)):
            sure = plain and len(words) == 2 and words[1][:1] not in "/~-"
            folder = posixpath.normpath(posixpath.join(folder, words[1])) if sure else folder
            sure = sure and not folder.startswith("..")
        elif text:
            yield CiCommand(step, text, words, folder, exported | own, plain)


def _assigned(text: str) -> dict[str, str | None]:
    pairs = (assignment.partition("=") for assignment in re.findall(ASSIGNMENT, text))
    return {
        name: None if re.search(r"[$`\\]", value) else "".join(shlex.split(value)) for name, _, value in pairs
    }
