"""What tracing the tests showed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic import BaseModel

Value = str | int | float
FileLine = tuple[str, int]


class Observed(BaseModel):
    """One line, as failing tests met it."""

    types: dict[str, str] = {}
    """Of each local variable, and of each dotted name on the line."""
    values: list[Value] = []


@dataclass
class Spectrum:
    """Sets of tests are bit masks over `tests`. The first "test" is that the tests load at all."""

    tests: list[str] = field(default_factory=list)
    failing: int = 0
    isolated: int = 0
    """Failing tests that had a process to themselves, so that all their lines are known."""
    hanging: int = 0
    lines: dict[str, dict[int, int]] = field(default_factory=dict)
    """By file and line, the tests that ran it."""
    stacks: list[list[FileLine]] = field(default_factory=list)
    """Where each isolated test crashed or hung in the source, the innermost call last."""
    values: list[list[Value]] = field(default_factory=list)
    """What each isolated test compared or held."""
    observed: dict[FileLine, Observed] = field(default_factory=dict)
    members: dict[str, dict[str, bool]] = field(default_factory=dict)
    """By type, each attribute and whether it can be called."""

    def mask(self, tests: Iterable[str]) -> int:
        chosen = set(tests)
        return sum(1 << place for place, test in enumerate(self.tests) if test in chosen)

    def named(self, mask: int) -> list[str]:
        return [test for place, test in enumerate(self.tests) if mask >> place & 1]
