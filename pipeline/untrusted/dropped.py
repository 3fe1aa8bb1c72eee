"""Cleaned text, and the account of what was left out of it."""

from dataclasses import dataclass

from pipeline.runs.request import Omission
from pipeline.untrusted.invisible import describe, reveal_invisible

_MOST_ITEMS = 50
_MOST_CHARACTERS = 500


@dataclass(frozen=True)
class Cleaned:
    text: str
    dropped: tuple[Omission, ...] = ()


class Dropped:
    def __init__(self) -> None:
        self.invisible: list[str] = []
        self._items: dict[Omission, None] = {}

    def add(self, kind: str, content: str) -> None:
        content = " ".join(content.split())
        if len(content) > _MOST_CHARACTERS:
            content = content[:_MOST_CHARACTERS] + "…"
        if content:
            self._items[Omission(kind=kind, content=reveal_invisible(content))] = None

    def beside(self, text: str) -> Cleaned:
        self.add("invisible characters", describe(self.invisible))
        items = list(self._items)
        if len(items) > _MOST_ITEMS:
            items[_MOST_ITEMS:] = [Omission(kind="more", content=f"{len(items) - _MOST_ITEMS} further items")]
        return Cleaned(text, tuple(items))
