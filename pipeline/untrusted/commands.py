"""`/fixbox VERB [argument]` or a mention, at the start of a line that is neither quoted nor code."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise

from pipeline.untrusted.incoming import clean_markdown
from pipeline.untrusted.invisible import unix_lines
from pipeline.untrusted.markdown import MOST_CHARACTERS, parser
from pipeline.untrusted.markdown_limits import TooMuchMarkup

VERBS = ("fix", "plan", "ask", "verify", "approve", "reject", "cancel", "retry", "rebase", "help")
FREE_TEXT = ""
"""The verb of a command that has none: a question or a request, in the writer's own words."""

_MEANS = {"stop": "cancel", "abort": "cancel", "accept": "approve", "merge": "approve", "rerun": "retry"}
_MAY_HOLD_ONE = re.compile(r"/fixbox|^[^\S\n]*+@", re.IGNORECASE | re.MULTILINE)
_WORD = re.compile(r"[A-Za-z-]+")
_ADDS_NOTHING = re.compile(
    r"(?:\b(?:please|thanks|now|again|it|this|that|the|patch|plan|run|change|pr|pull request)\b|\W)*",
    re.IGNORECASE,
)
_COMMIT = re.compile(r"`?[0-9a-f]{7,40}\b")


@dataclass(frozen=True)
class TypedCommand:
    verb: str
    """One of `VERBS`, `FREE_TEXT`, or an unknown word as it was typed."""
    argument: str = ""
    """The rest of the comment, cleaned."""
    above: str = ""
    """What comes before the command, cleaned. What its writer quotes there, they have chosen to pass on."""

    @property
    def words(self) -> str:
        return f"{quoted(self.above)}\n\n{self.argument}".strip()

    @property
    def asks_for_work(self) -> bool:
        return self.verb in ("fix", "plan", FREE_TEXT)


def quoted(text: str) -> str:
    return "\n".join(line if line.startswith(">") else f"> {line}".rstrip() for line in text.splitlines())


def may_hold_a_command(text: str) -> bool:
    return _MAY_HOLD_ONE.search(text) is not None


def parse_command(text: str, name: str | None = None, *, cleaned: bool = False) -> TypedCommand | None:
    """`name` is the one by which Fixbox is mentioned. `cleaned` text holds only what its reader saw."""
    if not may_hold_a_command(text):
        return None
    # A lone command after four spaces would be a code block, yet leading space must not matter.
    if "\n" not in text.strip():
        text = text.strip()
    mention = rf"|(?P<mention>@{re.escape(name)}(?:\[bot\])?)" if name else "|(?P<mention>(?!))"
    address = re.compile(rf"\s*(?:/fixbox{mention})[:,]?(?:\s+|$)", re.IGNORECASE)
    seen = unix_lines(text) if cleaned else clean_markdown(text[:MOST_CHARACTERS]).text
    lines = seen.split("\n")
    try:
        tokens = parser(html=False).parse(seen)
    except TooMuchMarkup:
        tokens = parser(html=False).parse(lines[0][:1000])
    for opener, inline in pairwise(tokens):
        if opener.type != "paragraph_open" or opener.level or not inline.map:
            continue
        for number in range(*inline.map):
            if found := address.match(lines[number]):
                line, below = lines[number][found.end() :].strip(), "\n".join(lines[number + 1 :])
                verb, rest = _split(line, below.strip(), mentioned=bool(found["mention"]))
                return TypedCommand(verb, f"{rest}\n{below}".strip(), "\n".join(lines[:number]).strip())
    return None


def _split(line: str, below: str, *, mentioned: bool) -> tuple[str, str]:
    """The verb, and what is left of its line."""
    if not line:
        return FREE_TEXT if below else "help", ""
    typed, rest = (*line.split(maxsplit=1), "")[:2]
    word = typed.rstrip(".,:!")
    # "@fixbox reject negative prices" asks for a change, and must not close the pull request.
    in_a_sentence = (
        mentioned and typed == word and not (_ADDS_NOTHING.fullmatch(rest[:100]) or _COMMIT.match(rest))
    )
    if word.lower() in ("fix", "plan", "ask") or (word.lower() in VERBS and not in_a_sentence):
        return word.lower(), rest
    if _WORD.fullmatch(word) and not in_a_sentence and (not (rest or below) or _is_a_slip(word.lower())):
        return word, rest
    return FREE_TEXT, line


def _is_a_slip(word: str) -> bool:
    swapped = any(sorted(word) == sorted(verb) for verb in VERBS)
    return swapped or (word != "as" and bool(get_close_matches(word, VERBS, cutoff=0.8)))


def nearest_verb(word: str) -> str | None:
    word = word.lower()
    swapped = [verb for verb in VERBS if sorted(word) == sorted(verb)]
    return _MEANS.get(word) or next(iter(swapped or get_close_matches(word, VERBS, n=1)), None)
