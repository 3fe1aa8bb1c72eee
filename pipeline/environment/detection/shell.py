"""Reads shell commands without running them."""

import posixpath
import re
import shlex

ASSIGNMENT = r"""\w+=(?:"[^"]*"|'[^']*'|\$\([^)]{0,1000}\)|[^\s"'])*+"""
VARIABLES = rf"(?:(?:{ASSIGNMENT}|env|cross-env|dotenv(?: -\w(?: [^\s-]\S*)?)* --)\s+)*"
"""What may stand before a command to set its environment."""
# Launchers are no one stack's: any project's command may start any language's tool through them.
_LAUNCHERS = r"npx|(?:bunx|bun x|bun run)(?: --bun)?|(?:yarn|pnpm)(?: exec)?|(?:uv|poetry) run"
_PREFIX = re.compile(rf"(?:{VARIABLES}(?:{_LAUNCHERS})\s+)*{VARIABLES}")
_TOKEN = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|&&|\|\||[;\n]|.""", re.DOTALL)


def split_commands(script: str, separators: tuple[str, ...] = ("&&", "||", ";", "\n")) -> list[str]:
    """Splits at the separators outside quotes and parentheses, keeping each command exactly as written."""
    tokens: list[list[str]] = [[]]
    depth = 0
    for token in _TOKEN.findall(script):
        depth = max(0, depth + (token == "(") - (token == ")"))
        if token in separators and not depth:
            tokens.append([])
        else:
            tokens[-1].append(token)
    return [command for each in tokens if (command := "".join(each).strip())]


def words_of(command: str) -> list[str]:
    """The program's bare name and its arguments, without assignments and launchers."""
    try:
        words = shlex.split(_PREFIX.sub("", command.strip(), count=1))
    except ValueError:
        return []
    return [posixpath.basename(words[0]), *words[1:]] if words else []


def last_call(script: str) -> list[str]:
    """The words of a script's last command, where options for a report can be added. Empty if it is piped."""
    last = "".join(split_commands(script)[-1:])
    return words_of(last) if len(split_commands(last, ("|",))) == 1 else []
