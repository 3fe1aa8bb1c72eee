"""Versions, and ranges of them as people write them: `22`, `3.12.x`, `^20.11 || >=22`, `>=3.9,<3.13`."""

import re
from dataclasses import dataclass

Version = tuple[int, ...]

_PLACES = 4
_END: Version = (10**9,)
_LONGEST = 200
_NUMBER = r"v?(\d{1,6}(?:\.\d{1,6}){0,3})((?:\.[x*]){0,3})(?:-?[a-z]+[.\d]*|-0|\+[\w.]+)?"
_CLAUSE = re.compile(rf"(===?|[<>!~]?=|~>|[<>^~])?\s*{_NUMBER}(?:[\s,]+|$)")


def version_in(text: str) -> Version:
    """The first one, or () if there is none."""
    match = re.search(r"\d{1,6}(\.\d{1,6})*", text)
    return tuple(map(int, match[0].split("."))) if match else ()


def spelled(version: Version) -> str:
    return ".".join(map(str, version))


@dataclass(frozen=True)
class Range:
    spans: tuple[tuple[Version, Version], ...]
    """Each runs from its first version up to, and without, its second."""

    @staticmethod
    def parse(text: str) -> "Range | None":
        """A short version stands for all that start with it, so `<=20` takes in 20.9. None if unreadable."""
        if len(text) > _LONGEST:
            return None
        spans: list[tuple[Version, Version]] = []
        for option in re.split(r"\|\|?", text.lower()):
            rest = re.sub(r"^(\S+)\s+-\s+(\S+)$", r">=\1 <=\2", option.strip())
            found, rest = ANY, "" if rest in ("*", "x") else rest
            while rest:
                if not (clause := _CLAUSE.match(rest)):
                    return None
                found &= _range_of(clause[1] or "=", version_in(clause[2]))
                rest = rest[clause.end() :]
            spans += found.spans
        return Range(tuple(sorted(spans)))

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __contains__(self, version: Version) -> bool:
        return any(low <= _padded(version) < high for low, high in self.spans)

    def __and__(self, other: "Range") -> "Range":
        spans = ((max(a, c), min(b, d)) for a, b in self.spans for c, d in other.spans)
        return Range(tuple(sorted({(low, high) for low, high in spans if low < high})))

    @property
    def lowest(self) -> Version:
        return self.spans[0][0]


def starting_with(version: Version) -> Range:
    return Range(((_padded(version), _after(version)),))


def _range_of(operator: str, version: Version) -> Range:
    start, first, after = _padded(()), _padded(version), _after(version)
    significant = next((place for place, number in enumerate(version, 1) if number), len(version))
    compatible = [(first, _after(version[:-1] or version))]
    spans = {
        ">=": [(first, _END)],
        ">": [(after, _END)],
        "<=": [(start, after)],
        "<": [(start, first)],
        "!=": [(start, first), (after, _END)],
        "^": [(first, _after(version[:significant]))],
        "~": [(first, _after(version[:2]))],
        "~=": compatible,
        "~>": compatible,
    }
    return Range(tuple(spans.get(operator, [(first, after)])))


def _padded(version: Version) -> Version:
    return (*version, *[0] * _PLACES)[:_PLACES]


def _after(version: Version) -> Version:
    return _padded((*version[:-1], version[-1] + 1))


ANY = Range(((_padded(()), _END),))
