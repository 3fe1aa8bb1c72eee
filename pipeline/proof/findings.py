"""What the test runs of one proof showed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pipeline.runs.evidence import ChangedExpectation, Flag, SuiteResult

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Loss:
    """An old assertion that no longer holds the code to as much."""

    line: int
    assertion: str
    what: str
    """What became of it, as the end of a sentence."""
    final: bool = True
    """False if it is no loss in a test that the fix rightly changes."""


@dataclass(frozen=True)
class RoutineEdit:
    """What became of an old test, helper or table of cases."""

    origin: str
    scope: str
    """The names of the classes or groups that it was in."""
    name: str
    path: str
    successor: str | None = None
    """Its name now. None if it is gone."""
    lines: range = range(0)
    losses: Sequence[Loss] = ()
    changes: Sequence[ChangedExpectation] = ()
    kept: bool = False
    """Whether its successor checks what it checked."""
    edited: bool = True
    rivals: Sequence[str] = ()
    """Other new tests that are much like it, if it was both renamed and rewritten."""


@dataclass(frozen=True)
class Edits:
    """What the patch's text says, with no test run."""

    routines: Sequence[RoutineEdit] = ()
    lines: Sequence[ChangedExpectation] = ()
    """Every line of a test or its data that was replaced, since an expected value may stand anywhere."""
    flags: Sequence[Flag] = ()
    gaining_tests: Sequence[str] = ()
    """The test files in which the patch writes a new test."""


@dataclass(frozen=True)
class Findings:
    before: SuiteResult
    """Base code, base tests."""
    after: SuiteResult
    """Patched code, patched tests."""
    without_fix: SuiteResult | None = None
    """Base code, patched tests. None if the patch leaves the tests alone, so that `before` says it."""
    old_tests: SuiteResult | None = None
    """Patched code, base tests."""
    source_changed: bool = True
    changed_tests: Sequence[str] = ()
    edited_inline: Sequence[str] = ()
    edits: Edits = field(default_factory=Edits)
    edited_commands: Sequence[str] = ()
    must_fix: Sequence[str] = ()
    flaky: Collection[str] = ()
    notes: Sequence[str] = ()


def names(tests: Sequence[str]) -> str:
    more = f" and {len(tests) - _NAMES_SHOWN} more" if len(tests) > _NAMES_SHOWN else ""
    return ", ".join(tests[:_NAMES_SHOWN]) + more
