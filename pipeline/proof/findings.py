"""What the test runs of one proof showed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pipeline.runs.evidence import ChangedExpectation, Flag, SuiteResult

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Edits:
    """What the patch's text says of the old tests."""

    flags: Sequence[Flag] = ()
    expectations: Sequence[ChangedExpectation] = ()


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
