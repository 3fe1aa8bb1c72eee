"""A parser under test, and what every parser promises: its own error, and an output that fits its input."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

from pydantic import BaseModel

TARGETS = ("frames", "reports", "cleaners", "jira", "locks", "workflows")
CANARY = "SECRET"
"""Stands in seeds where a reader cannot see it, and is followed into the output."""


class Unfit(Exception):
    """The input could not have reached this parser, such as a document that is no JSON."""


@dataclasses.dataclass(frozen=True)
class Parser:
    read: Callable[[bytes], Any]
    """Runs the product."""
    seeds: Sequence[str | bytes | dict | list]
    check: Callable[[bytes, Any], None] = lambda data, result: None
    """Asserts the parser's own promises."""
    refuses: tuple[type[Exception], ...] = ()
    """Its documented errors."""
    growth: int = 12
    slack: int = 70_000
    """Its output has at most `growth` characters for each byte of input, and `slack` more."""

    @property
    def inputs(self):
        texts = (json.dumps(seed) if isinstance(seed, dict | list) else seed for seed in self.seeds)
        return [text.encode(errors="surrogatepass") if isinstance(text, str) else text for text in texts]

    def run(self, data, *, check=True):
        """Whether it accepted the input. Anything that this raises is a finding."""
        try:
            result = self.read(data)
        except (Unfit, *self.refuses):
            return False
        assert weight(result) <= self.growth * len(data) + self.slack, "the output outgrows the input"
        if check:
            self.check(data, result)
        return True


def load(target):
    """A module with `PARSERS` by name, and the `WORDS` of their formats."""
    return import_module(f"tests.fuzz.targets.{target}")


def text_of(data):
    """JSON can carry a lone surrogate, so text from outside may hold one."""
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return data.decode(errors="replace")


def json_of(data, kind):
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        raise Unfit from None
    if not isinstance(value, kind):
        raise Unfit
    return value


def texts_in(value):
    """Every text in a result, as often as it would be written when the result is stored."""
    pending = [value]
    while pending:
        match item := pending.pop():
            case str() | bytes():
                yield item
            case Mapping():
                pending += [*item.keys(), *item.values()]
            case list() | tuple() | set() | frozenset():
                pending += item
            case _ if isinstance(item, BaseModel) or dataclasses.is_dataclass(item):
                pending += vars(item).values()


def weight(value):
    return sum(map(len, texts_in(value)))
