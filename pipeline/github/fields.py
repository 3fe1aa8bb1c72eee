"""Typed access to GitHub's JSON, for bodies whose shape cannot be taken on trust."""

import re
from datetime import UTC, datetime
from typing import Any

from pipeline.github.client.errors import BadPayload


class Fields:
    """Each accessor takes a dotted path and raises `BadPayload` naming it."""

    def __init__(self, data: Any, path: str = "") -> None:
        self._data = data
        self._path = path

    def __getitem__(self, path: str) -> "Fields":
        return Fields(self._find(path), f"{self._path}{path}.")

    def has(self, path: str) -> bool:
        return self._find(path) is not None

    def each(self, path: str) -> list["Fields"]:
        items = self._find(path) or []
        if not isinstance(items, list):
            raise self._bad(path, "a list")
        return [Fields(item, f"{self._path}{path}[].") for item in items]

    def text(self, path: str, default: str | None = None) -> str:
        value = self._find(path)
        if value is None:
            value = default
        if not isinstance(value, str):
            raise self._bad(path, "text")
        # JSON allows NUL and half a surrogate pair; a database does not.
        return re.sub("[\0\ud800-\udfff]", "\ufffd", value)

    def maybe_text(self, path: str) -> str | None:
        return self.text(path, "") or None

    def sha(self, path: str) -> str:
        if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", value := self.text(path)):
            raise self._bad(path, "a commit id")
        return value

    def repository_name(self, path: str) -> str:
        if not is_repository_name(value := self.text(path)):
            raise self._bad(path, "OWNER/NAME")
        return value

    def number(self, path: str) -> int:
        value = self._find(path)
        if type(value) is not int or not 0 <= value < 2**63:
            raise self._bad(path, "a whole number")
        return value

    def maybe_number(self, path: str) -> int | None:
        return self.number(path) if self.has(path) else None

    def flag(self, path: str) -> bool:
        return self._find(path) is True

    def time(self, path: str) -> datetime:
        try:
            moment = datetime.fromisoformat(self.text(path))
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            raise self._bad(path, "a time") from None

    def _find(self, path: str) -> Any:
        value = self._data
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return value

    def _bad(self, path: str, wanted: str) -> BadPayload:
        return BadPayload(f"The payload's {self._path}{path} must be {wanted}; send it as GitHub does.")


def is_repository_name(name: str) -> bool:
    """Such a name is safe in a URL and in a path."""
    return re.fullmatch(r"\w[\w.-]{0,99}/(?!\.\.?$)[\w.-]{1,100}", name, re.ASCII) is not None
