"""How much of a repository's workflows is read. Matrices, calls and variables multiply what they say."""

from typing import TypeVar

Value = TypeVar("Value")

_MAX_CHARACTERS = 12_000_000
_A_VALUE = 8


class TooMuchToRead(Exception):
    pass


class Allowance:
    def __init__(self) -> None:
        self._left = _MAX_CHARACTERS

    def spend(self, characters: int) -> None:
        self._left -= characters + _A_VALUE
        if self._left < 0:
            raise TooMuchToRead

    def read(self, value: Value) -> Value:
        """Counts all that it holds, each time."""
        pending: list[object] = [value]
        for item in pending:
            self.spend(len(item) if isinstance(item, str) else 0)
            if isinstance(item, dict | list):
                pending += [*item, *item.values()] if isinstance(item, dict) else item
        return value
