"""`/fixbox VERB [argument]`, at the start of a line that is neither quoted nor code."""

import re
from dataclasses import dataclass
from itertools import pairwise

from pipeline.untrusted.incoming import clean_markdown
from pipeline.untrusted.markdown import MOST_CHARACTERS, parser

VERBS = ("fix", "plan", "verify", "approve", "reject", "cancel", "retry", "rebase", "help")

_COMMAND = re.compile(r"\s*/fixbox(?:\s+(\S+)|\s*$)", re.IGNORECASE)


@dataclass(frozen=True)
class TypedCommand:
    verb: str
    """One of `VERBS`, or an unknown word as it was typed."""
    argument: str = ""
    """The rest of the comment, cleaned."""
    above: str = ""
    """What comes before the command, cleaned. What its writer quotes there, they have chosen to pass on."""

    @property
    def words(self) -> str:
        return f"{quoted(self.above)}\n\n{self.argument}".strip()


def quoted(text: str) -> str:
    return "\n".join(line if line.startswith(">") else f"> {line}".rstrip() for line in text.splitlines())


def parse_command(text: str) -> TypedCommand | None:
    if "/fixbox" not in text.lower():
        return None
    # A lone command after four spaces would be a code block, yet leading space must not matter.
    if "\n" not in text.strip():
        text = text.strip()
    seen = clean_markdown(text[:MOST_CHARACTERS]).text
    lines = seen.split("\n")
    tokens = parser(html=False).parse(seen)
    for opener, inline in pairwise(tokens):
        if opener.type != "paragraph_open" or opener.level or not inline.map:
            continue
        for number in range(*inline.map):
            if command := _COMMAND.match(lines[number]):
                typed = command[1] or "help"
                word = typed.lower().rstrip(".,:!")
                argument = "\n".join([lines[number][command.end() :], *lines[number + 1 :]])
                above = "\n".join(lines[:number])
                return TypedCommand(word if word in VERBS else typed, argument.strip(), above.strip())
    return None
