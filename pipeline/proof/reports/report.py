"""What every reader gives back."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pipeline.runs.evidence import CaseKind, CaseResult, Outcome

FAILURE_CHARACTERS = 4000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ROOM, _ROOM_A_BYTE, _MOST_ROOM = 2**20, 64, 2**28


class ReportTooLarge(Exception):
    pass


@dataclass
class Report:
    cases: dict[str, CaseResult] = field(default_factory=dict)
    problem: str | None = None
    unfinished: list[str] = field(default_factory=list)
    """The tests that started and have no result. They are among the failed cases."""
    _uses: Counter[str] = field(default_factory=Counter)
    _room: int = field(default=_MOST_ROOM, compare=False)

    @classmethod
    def sized_for(cls, data: bytes) -> "Report":
        """Each id repeats its suites' names, so a small report could come to any size. `add` refuses that."""
        return cls(_room=min(_MOST_ROOM, _ROOM + _ROOM_A_BYTE * len(data)))

    def add(
        self,
        name: str,
        outcome: Outcome,
        *,
        failure: str = "",
        file: str | None = None,
        kind: CaseKind = CaseKind.TEST,
        function: str | None = None,
        retried: bool = False,
        holds_subfolders: bool = True,
    ) -> str:
        """Adds a case and returns its id. Tests that share a name are numbered, so none hides another."""
        self._room -= 2 * len(name) + len(file or "") + min(len(failure), FAILURE_CHARACTERS)
        if self._room < 0:
            raise ReportTooLarge
        name = test = plain(name)
        while test in self.cases:
            self._uses[name] += 1
            test = f"{name} #{self._uses[name] + 1}"
        function = plain(function or function_of(name))
        self.cases[test] = CaseResult(
            outcome=outcome,
            failure=excerpt(failure) if outcome is Outcome.FAILED else "",
            file=plain(file) if file else None,
            kind=kind,
            function=None if function == test else function,
            retried=retried,
            holds_subfolders=holds_subfolders,
        )
        return test


def function_of(name: str) -> str:
    """An id without what may differ from run to run: its parameters, or the numbers in a free-text title."""
    file, separator, title = name.partition("::") if "::" in name.partition("[")[0] else ("", "", name)
    if title.endswith("]") and title.partition("[")[0]:
        title = title.partition("[")[0]
    if " " in title:
        title = re.sub(r"\d+", "N", title)
    return file + separator + title


def plain(text: str) -> str:
    """Text that any database can store: no colour, NUL or lone surrogate."""
    return _COLOUR.sub("", text).replace("\0", "").encode(errors="replace").decode()


def excerpt(failure: str) -> str:
    text = plain(failure).strip()
    if len(text) <= FAILURE_CHARACTERS:
        return text
    half = FAILURE_CHARACTERS // 2
    return f"{text[:half]}\n[...]\n{text[-half:]}"


def lines_of(data: bytes) -> list[str]:
    return plain(data.decode("utf-8-sig", errors="replace")).replace("\r\n", "\n").split("\n")


def json_object(text: str | bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(
            text.decode("utf-8-sig", "replace") if isinstance(text, bytes) else text, strict=False
        )
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def text_at(entry: dict[str, Any], key: str) -> str:
    value = entry.get(key)
    return value if isinstance(value, str) else ""


def objects_at(entry: dict[str, Any], key: str) -> Iterator[dict[str, Any]]:
    values = entry.get(key)
    return (value for value in (values if isinstance(values, list) else ()) if isinstance(value, dict))
