"""A fixer's last reply, taken apart: a commit subject, answers to review threads, and the summary."""

import re
from dataclasses import dataclass

from pipeline.git.mirror import Mirror

MOST_PLACES = 12

_SUBJECT = re.compile(r"^[ #*_]*(?:commit )?subject[*_]*:[*_]* *(.+)\n?", re.IGNORECASE | re.MULTILINE)
_THREAD = re.compile(
    r"^[-#*_ ]*thread #?(\d{1,6})(?: \([^)\n]*\))?[*_]*:[*_]* *", re.IGNORECASE | re.MULTILINE
)
_PLACE = re.compile(r"(?<![\w./@-])(?:/workspace/|\./)?([\w./@-]{1,300})`?(?::|#L|,? lines? )(\d{1,7})")


@dataclass(frozen=True)
class FixersAccount:
    subject: str
    summary: str
    replies: dict[int, str]


def read_account(text: str) -> FixersAccount:
    found = _SUBJECT.search(text)
    subject = found[1].strip(' *"') if found else ""
    if subject.count("`") == 2 and subject[0] == subject[-1] == "`":
        subject = subject[1:-1]
    first, *pairs = _THREAD.split(_SUBJECT.sub("", text, count=1))
    summary, replies = [first], {}
    for number, said in zip(pairs[::2], pairs[1::2], strict=True):
        reply, _, rest = said.strip().partition("\n\n")
        replies[int(number)] = reply
        summary.append(rest)
    return FixersAccount(subject, "\n\n".join(filter(None, map(str.strip, summary))), replies)


def places_in(answer: str, mirror: Mirror, commit: str) -> tuple[tuple[str, int], ...]:
    """The files and lines that an answer names, less those that do not exist."""
    files = set(mirror.files(commit))
    named = dict.fromkeys((path, int(line)) for path, line in _PLACE.findall(answer) if path in files)
    return tuple(
        (path, line)
        for path, line in list(named)[:MOST_PLACES]
        if 0 < line <= len((mirror.read(commit, path) or b"").splitlines())
    )
