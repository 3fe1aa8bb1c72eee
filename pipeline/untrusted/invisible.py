"""Characters that a reader cannot see, and the few places where a human script needs one."""

import re
import unicodedata
from collections.abc import Callable

_RUN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_ESCAPE_SEQUENCE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]{0,64}[ -/]{0,8}[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[()][0-9A-B]"
)
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u061b\u061d-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U0001e900-\U0001e95f]")
_DIRECTION_MARKS = frozenset("\u061c\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069")
_TAGS = range(0xE0020, 0xE007F)
_FLAGS = {
    "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"
    for region in ("gbeng", "gbsct", "gbwls")
}
_LONGEST_NEEDED = 3

_JOINING = r"[\u0590-\u1cff\u200c\u200d\u2d30-\u2d7f\ua800-\uabff\ufb1d-\ufefc\U00010a00-\U0001e95f]"
_EMOJI = r"[\xa9\xae\u203c-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
_IDEOGRAPH = r"[\u3001-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
_NEEDED_HERE = re.compile(
    "|".join(
        (
            rf"(?<={_JOINING})[\u200c\u200d]{{1,3}}",
            rf"\u200d(?={_JOINING})",
            rf"(?<={_EMOJI})(?:[\ufe00-\ufe0f]?\u200d(?={_EMOJI})|[\ufe00-\ufe0f])",
            r"(?<=[0-9#*])\ufe0f(?=\u20e3)",
            rf"(?<={_IDEOGRAPH})[\ufe00-\ufe0f\U000e0100-\U000e01ef]",
            r"(?<=[\u1000-\u109f\ua840-\ua87f\uaa60-\uaa7f])\ufe00",
            r"(?<=[\u0e00-\u109f\u1780-\u17ff])[\u200b\u2060]",  # scripts written without spaces
            r"(?<=[\u1800-\u18af])[\u180b-\u180f\u200c\u200d]{1,3}",
            r"(?<=[\u0590-\u06ff])\u034f",
            r"(?<=[\u1100-\u11ff])\u1160|\u115f(?=[\u1161-\u11ff])",
        )
    )
)


def without_escape_sequences(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text)


def unix_lines(text: str) -> str:
    return re.sub(r"\r\n?|[\u2028\u2029]", "\n", text)


def replace_invisible(text: str, replace: Callable[[str], str]) -> str:
    """Pass each run of invisible characters that no script needs through `replace`."""
    two_way = _RIGHT_TO_LEFT.search(text) is not None

    def judge(match: re.Match[str]) -> str:
        run, start = match.group(), match.start()
        if run in _FLAGS and text[start - 1 : start] == "\U0001f3f4":
            return run
        needed = _NEEDED_HERE.match(text, start)
        kept = needed.group() if needed else ""
        rest = run[len(kept) :]
        if not rest or (two_way and len(rest) <= _LONGEST_NEEDED and _DIRECTION_MARKS.issuperset(rest)):
            return run
        return kept + replace(rest)

    return _RUN.sub(judge, text)


def strip_invisible(text: str, found: list[str] | None = None) -> str:
    def drop(run: str) -> str:
        if found is not None:
            found.append(run)
        return " " if run in ("\x0b", "\x0c", "\x85") else ""

    return replace_invisible(text, drop)


def strip_smuggled(code: str, found: list[str]) -> str:
    """A stray invisible character in code may be the bug itself, so only what can spell words goes."""

    def judge(run: str) -> str:
        if len(run) <= _LONGEST_NEEDED and not any(c >= "\U000e0000" or _cannot_be_stored(c) for c in run):
            return run
        found.append(run)
        return ""

    return replace_invisible(code, judge)


def reveal_invisible(text: str) -> str:
    return replace_invisible(text, lambda run: "".join(f"<U+{ord(c):04X}>" for c in run))


def describe(runs: list[str]) -> str:
    """What was hidden, for a reviewer: the words that tag characters spell, else the characters' names."""
    characters = "".join(runs)
    spelled = "".join(chr(ord(c) - 0xE0000) for c in characters if ord(c) in _TAGS)
    others = dict.fromkeys(c for c in characters if ord(c) not in _TAGS)
    names = [f"U+{ord(c):04X} {unicodedata.name(c, '')}".strip() for c in others]
    return ", ".join([f'spelling "{spelled}"', *names] if spelled else names)


def _cannot_be_stored(character: str) -> bool:
    return character == "\0" or "\ud800" <= character <= "\udfff"
