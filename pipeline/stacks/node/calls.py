"""Reads a command that runs package scripts: which scripts, and in which packages."""

import posixpath
import re
import shlex
from dataclasses import dataclass, field

from pipeline.environment.detection.shell import split_commands

_MANAGERS = ("npm", "pnpm", "yarn")
_OVER_MEMBERS = ("lerna", "turbo", "nx", "wsrun")
_EVERY_MEMBER = ("--workspaces", "-ws", "--ws", "-r", "--recursive", "recursive", "workspaces")
_SELECTS = ("--workspace", "-w", "--filter", "-F", "--scope", "--include", "--projects", "workspace")
_MOVES = ("--prefix", "-C", "--dir", "--cwd")
_TAKES_A_VALUE = ("--concurrency", "--workspace-concurrency", "--jobs", "-j", "--loglevel", "--exclude")
_VERBS = ("run", "run-script", "run-many", "foreach")


@dataclass
class Call:
    scripts: list[str] = field(default_factory=list)
    """Names, or patterns of them."""
    arguments: str = ""
    folder: str = "."
    members: list[str] = field(default_factory=list)
    """Selectors of the workspace members that it runs in. With none, it runs in `folder`."""


def call_in(command: str) -> Call | None:
    command = "".join(split_commands(command, ("|", "||"))[:1])
    head, *tail = re.split(r"\s--(?=\s|$)", command, maxsplit=1)
    head = re.sub(
        rf"^(npx|yarn|pnpm( exec)?) (?=({'|'.join(_OVER_MEMBERS)}|run-[sp]|npm-run-all) )", "", head
    )
    try:
        program, *words = shlex.split(head)
    except ValueError:
        return None
    program = posixpath.basename(program)
    if program in ("run-s", "run-p", "npm-run-all"):
        return Call([word for word in words if not word.startswith("-")])
    if program == "concurrently":
        calls = [re.fullmatch(r"(?:npm|pnpm|yarn)(?::| run | )([\w:.*-]+)", word) for word in words]
        only_calls = all(call or " " not in word for call, word in zip(calls, words, strict=True))
        names = [call[1].replace("*", "**") for call in calls if call]
        return Call(names) if names and only_calls else None
    if program == "node" and words[:1] == ["--run"]:
        return Call(words[1:2], "".join(tail))
    # By itself, `bun test` is Bun's own runner, and no script.
    if program == "bun" and any(word.partition("=")[0] in ("run", "--filter", "-F") for word in words):
        return _manager_call("pnpm", words, "".join(tail))
    if program in (*_MANAGERS, *_OVER_MEMBERS):
        return _manager_call(program, words, "".join(tail))
    return None


def _manager_call(program: str, words: list[str], tail: str) -> Call | None:
    call, every, own = Call(), program in _OVER_MEMBERS, []
    rest = iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        if call.scripts and program in ("pnpm", "yarn"):  # These pass on all that follows the script's name.
            own.append(word)
        elif word in _EVERY_MEMBER:
            every = True
        elif option in _SELECTS and (program, word) != ("pnpm", "-w"):
            call.members += (value or next(rest, "")).split(",")
        elif option in _MOVES:
            call.folder = value or next(rest, ".")
        elif word in _TAKES_A_VALUE:
            next(rest, None)
        elif option in ("--target", "--targets") and value:
            call.scripts += value.split(",")
        elif word.startswith("-") or (word in _VERBS and not call.scripts):
            continue
        elif call.scripts and program == "npm":
            own.append(word)
        else:
            call.scripts.append("test" if (program, word) == ("npm", "t") else word)
    # A selector that excludes or follows dependencies is read as every member, which never tests less.
    if (every and not call.members) or any(re.search(r"^!|\.\.\.|\[", one) for one in call.members):
        call.members = ["*"]
    call.arguments = (f" {shlex.join(own)}" if own else "") + tail
    return call if call.scripts else None
