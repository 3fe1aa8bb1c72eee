"""Splits a CI step into commands, each with its folder and variables."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pipeline.environment.ci_jobs import CiStep
from pipeline.environment.detection.shell import ASSIGNMENT, split_commands, words_of

_OPENS = re.compile(r"(?:(?:then|else|do) )?(if|for|while|until|case)\s|.*\{$")
_CLOSES = re.compile(r"(fi|done|esac|\})(\W|$)")
_ASSIGNMENTS = re.compile(rf"(?:export\s+|(?:cross-)?env\s+)?((?:{ASSIGNMENT}(?:\s+|$))+)")
_NEEDS_A_SHELL = re.compile(r"[$`|&<>(){}\n]")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`]*\"""")
# These print, steer the shell, or report on coverage.
_NO_EFFECT = (
    r"(set|ls|pwd|env|printenv|sleep|which|true|uname|df|exit|then|else|fi|do|done|esac|\})( [^>]*)?"
    r"|(echo|cat|printf) [^>]*|echo .*>> ?\S*[A-Z]_(ENV|OUTPUT|STEP_SUMMARY)\}?"
    r"|(\S+ ){1,3}(--version|-VV?)|\S+ (version|-v)"
    r"|(el)?if (\[|test ).*|(source|\.) \S*(activate|VENV)|(sudo )?apt(-get)? (-\S+ )*update( .*)?"
    r"|(python[\d.]* -m )?(coverage (combine|report|xml|html|lcov|erase)|codecov|coveralls)( .*)?"
    r"|\{|(for|while|case) .*|git config( --global)? core\.autocrlf false"
)
_CHECKS = re.compile(
    r"(?i)lint|pre-commit|prek|type.?check|fmt|clippy|prettier"
    r"|\b(format(ting)?|style|types|mypy|pyright|ruff|black|isort|flake8|tsc|tsd|xo|biome|vet|staticcheck)\b"
)
_NO_CHECK = re.compile(r"(?<![\w-])(install|git|fix|deploy|publish\w*|go get)\b|/setup-|/lite-action")
_HERE_DOCUMENT = re.compile(r"""<<-? ?["']?(\w+)""")
_COMMENT = re.compile(r"""(?m)^[ \t]*+#.*|^((?>.*['"])?+.*?)[ \t]#.*""")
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
    assignments: str = ""
    """Those that stood before `text`, as written."""
    via: str = ""
    """The call of a task runner that it is part of."""

    def matches(self, pattern: str) -> bool:
        return re.fullmatch(pattern, " ".join(self.words)) is not None


def needs_a_shell(text: str) -> bool:
    return bool(_NEEDS_A_SHELL.search(_QUOTED.sub("", text))) or "${{" in text


def has_no_effect(command: CiCommand) -> bool:
    return bool(command.text) and command.matches(_NO_EFFECT)


def may_check(command: CiCommand) -> bool:
    """False for what installs, mends or publishes."""
    said = " ".join([*command.words[:6], command.via, command.step.action])
    return not has_no_effect(command) and not _NO_CHECK.search(said)


def looks_like_a_check(command: CiCommand) -> bool:
    """By the command's own words, or by the name of a step that is nothing else."""
    step, called = command.step, [word for word in command.words[:8] if not word.startswith("-")]
    alone = not command.via and step.script in ("", command.text)
    said = " ".join([*called[:6], command.via, step.action, step.name if alone else ""])
    return may_check(command) and bool(_CHECKS.search(said))


def from_folder(here: str, there: str, command: str) -> str:
    way = posixpath.relpath(f"/{there}", f"/{here}")
    return command if way == "." else f"cd {shlex.quote(way)} && {command}"


def commands_in(step: CiStep, script: str) -> Iterator[CiCommand]:
    script = _without_here_documents(_COMMENT.sub(r"\1", script[:_MAX_SCRIPT]).replace("\\\n", " "))
    folder, exported, depth = step.folder, dict(step.variables), 0
    sure = not step.doubt and "<<" not in script and len(step.script) <= _MAX_SCRIPT
    for whole in split_commands(script, ("&&", ";", "\n"))[:_MAX_COMMANDS]:
        # A file can be given to psql with no shell.
        text, own = re.sub(r"(\bpsql [^<]*)< ?(?=[\w.])", r"\1-f ", whole[:_MAX_COMMAND_LENGTH]), {}
        depth = max(0, depth + bool(_OPENS.match(text)) - bool(_CLOSES.match(text)))
        if assigned := _ASSIGNMENTS.match(text):
            text, own = text[assigned.end() :], _assigned(assigned[1])
        plain = sure and not depth and len(whole) <= _MAX_COMMAND_LENGTH
        plain = plain and not needs_a_shell(text)
        words = tuple(words_of(re.sub(r"^(then|else|do) ", "", text)))
        if sure and not depth and (inner := re.fullmatch(r"\(([^()]*)\)", whole)):
            within = commands_in(replace(step, folder=folder, variables=exported), inner[1])
            yield from (replace(command, step=step) for command in within)
        elif not text and whole.startswith("export"):
            exported |= dict.fromkeys(own) if depth else own
        elif words[:1] in (("cd",), ("pushd",), ("popd",)):
            sure = plain and len(words) == 2 and words[1][:1] not in "/~-"
            folder = posixpath.normpath(posixpath.join(folder, words[1])) if sure else folder
            sure = sure and not folder.startswith("..")
        elif text:
            yield CiCommand(step, text, words, folder, exported | own, plain, assigned[1] if assigned else "")


def _without_here_documents(script: str) -> str:
    lines, kept = script.split("\n"), []
    last = {line.lstrip(): number for number, line in enumerate(lines)}
    end: str | None = None
    for number, line in enumerate(lines):
        if end is None:
            kept.append(line)
            end = next((word for word in _HERE_DOCUMENT.findall(line) if last.get(word, 0) > number), None)
        elif line.lstrip() == end:
            end = None
    return "\n".join(kept)


def _assigned(text: str) -> dict[str, str | None]:
    pairs = (assignment.partition("=") for assignment in re.findall(ASSIGNMENT, text))
    return {
        name: None if re.search(r"[$`\\]", value) else "".join(shlex.split(value)) for name, _, value in pairs
    }
