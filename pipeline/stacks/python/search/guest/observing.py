"""What a failing test shows besides its lines: the types and values that it meets, and what it expected."""

from __future__ import annotations

import inspect
import itertools
import linecache
import re
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

VALUES = 40


class Observer:
    def __init__(self, *, with_types: bool) -> None:
        self.with_types = with_types
        self.lines: dict[str, dict[int, Any]] = {}
        self.members: dict[str, dict[str, bool]] = {}
        """By type, each attribute and whether it can be called."""

    def look(self, path: str, frame: types.FrameType) -> None:
        seen = self.lines.setdefault(path, {}).setdefault(frame.f_lineno, {"types": {}, "values": []})
        with suppress(Exception):
            named = dict(_named_on(linecache.getline(path, frame.f_lineno), frame))
            seen["values"] = list(dict.fromkeys([*seen["values"], *constants(named.values())]))[:VALUES]
            if not self.with_types:
                return
            local = frame.f_locals if frame.f_code.co_flags & inspect.CO_OPTIMIZED else {}
            if "self" in local and not seen["types"]:
                with suppress(AttributeError):
                    own = object.__getattribute__(local["self"], "__dict__")
                    named.update({f"self.{name}": value for name, value in own.items()})
            for text, value in {**local, **named}.items():
                if seen["types"].get(text, "NoneType") == "NoneType":
                    seen["types"][text] = self._type_of(value)

    def _type_of(self, value: Any) -> str:
        kind = type(value)
        is_namespace = issubclass(kind, (type, types.ModuleType))
        name = f"{kind.__name__} {value.__name__}" if is_namespace else kind.__name__
        if name not in self.members:
            self.members[name] = {}
            for member in [*object.__dir__(value), *(dir(value) if is_namespace else ())]:
                found = inspect.getattr_static(value, member, None)
                self.members[name][member] = callable(found) or type(found) in (classmethod, staticmethod)
        return name


def _named_on(line: str, frame: types.FrameType) -> Iterator[tuple[str, object]]:
    """The line's variables and their attributes, as far as they can be read without running any code."""
    for chain in re.findall(r"(?<![\w.])[^\W\d][\w.]*", line):
        text, *attributes = chain.split(".")
        with suppress(KeyError, AttributeError):
            value = frame.f_locals[text] if text in frame.f_locals else frame.f_globals[text]
            yield text, value
            for attribute in attributes:
                owner, value = value, inspect.getattr_static(value, attribute)
                if type(value) is types.MemberDescriptorType:
                    value = value.__get__(owner)
                elif hasattr(type(value), "__get__"):
                    break
                text += f".{attribute}"
                yield text, value


def constants(values: Iterable[Any], depth: int = 2) -> Iterator[str | int | float]:
    for value in itertools.islice(values, VALUES):
        kind = type(value)
        is_text = kind is str and len(value) < 2000 and not re.search("[\ud800-\udfff]", value)
        if is_text or (kind in (int, float) and abs(value) < 1e15):
            yield value
        elif depth and kind in (list, tuple, set, frozenset, dict):
            yield from constants(itertools.islice(value, 12), depth - 1)
            if kind is dict:
                yield from constants(itertools.islice(value.values(), 12), depth - 1)
