"""What the tests and the patch showed. These are stored with a run, so fields are only ever added."""

from collections.abc import Callable
from enum import StrEnum

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Verdict(StrEnum):
    PROVEN = "proven"
    PASSING = "passing"
    UNTESTED = "untested"
    FAILING = "failing"


class Strength(StrEnum):
    STRONG = "strong"
    WEAK = "weak"


class HunkStatus(StrEnum):
    NEEDED = "needed"
    NOT_NEEDED = "not_needed"
    NO_CODE = "no_code"
    NOT_TRIED = "not_tried"


class Hunk(Record):
    """What the tests say when one piece of the source change is undone."""

    path: str
    line: int
    """In the patched file. For lines that were only removed, the line before them, or 1."""
    lines: int
    """0 if lines were only removed, or the file has none to count."""
    status: HunkStatus
    tests: tuple[str, ...] = ()
    """Those that fail when it is undone."""


class FlagName(StrEnum):
    PROTECTED_PATH = "protected_path"
    TESTS_WEAKENED = "tests_weakened"
    DEPENDENCIES_CHANGED = "dependencies_changed"
    SECRET = "secret"
    OVERSIZE = "oversize"
    HIDDEN_TEXT = "hidden_text"
    BASELINE_DEGRADED = "baseline_degraded"
    TEST_AWARE = "test_aware"


class Flag(Record):
    name: FlagName
    detail: str
    """A sentence naming the file or test. It never quotes a secret."""
    path: str | None = None
    """From the repository's root. None for a flag on the patch as a whole."""
    line: int | None = None
    """In the patched file."""
    tests: tuple[str, ...] = ()
    """All that it is about, where `detail` names only the first few."""


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class CaseKind(StrEnum):
    TEST = "test"
    INLINE = "inline"
    """A test inside a source file."""
    LOAD = "load"
    """A file, package or project whose tests could not be built or loaded."""
    STATUS = "status"
    """A failing exit status that no reported test explains."""
    SUITE = "suite"
    """A whole suite that gives only an exit status."""


class CaseResult(Record):
    outcome: Outcome
    failure: str = ""
    file: str | None = None
    """From the repository's root, where the report tells."""
    kind: CaseKind = CaseKind.TEST
    function: str | None = None
    """What the cases of one test function share, where that is not the id."""
    project: str = "."
    retried: bool = False
    """Whether it passed only when its runner tried it again."""
    holds_subfolders: bool = True
    """Whether a folder that could not be loaded takes the tests in its subfolders with it."""


class SuiteResult(Record):
    """One run of the tests, by test id."""

    cases: dict[str, CaseResult] = {}
    problem: str | None = None
    """Why the reports cannot be believed, if so."""
    hanging: tuple[str, ...] = ()
    """The tests that did not end."""
    exit_status_only: bool = False
    output: str = ""
    seconds: float = 0

    def ids(self, outcome: Outcome) -> list[str]:
        return [test for test, case in self.cases.items() if case.outcome is outcome]


class ChangedExpectation(Record):
    """An old assertion that the fix rightly changes."""

    path: str
    line: int
    before: str
    after: str


class Proof(Record):
    verdict: Verdict
    reason: str
    flags: tuple[Flag, ...] = ()
    """Those that only running the tests can raise."""
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    already_failing: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    passed: int = 0
    failures: dict[str, str] = {}
    """How each fixed test failed before, and how each broken one fails now."""
    errors: dict[str, str] = {}
    """The end of every other failure: of tests that failed before too, and past the limit of `failures`."""
    notes: tuple[str, ...] = ()
    """Sentences for the reviewer: weaker evidence, which projects ran."""
    suite_runs: int = 0
    """How many times tests were run for this proof, the cached baseline aside."""
    strength: Strength | None = None
    """Only for `proven`. None too in a proof that was stored before strength was judged."""
    doubts: tuple[str, ...] = ()
    """Why it is weak, a sentence each."""
    assertions: dict[str, str] = {}
    """For proving tests, the few lines of `failures` that show what failed before the patch."""
    hunks: tuple[Hunk, ...] = ()
    expectations: tuple[ChangedExpectation, ...] = ()

    def redacted(self, redact: Callable[[str], str]) -> "Proof":
        """With `redact` applied to all that it quotes from the tests' output."""
        quoted = {"failures": self.failures, "assertions": self.assertions, "errors": self.errors}
        return self.model_copy(
            update={
                name: {test: redact(text) for test, text in texts.items()} for name, texts in quoted.items()
            }
        )

    @property
    def lint(self) -> str | None:
        """What the linters said, if they turned the patch down before any test ran."""
        return None if self.suite_runs else self.failures.get("lint")


class Usage(Record):
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """None where the model's price is unknown, or no model ran."""
    priced_usd: float = 0
    """Where `cost_usd` is None, what the replies that do have a price have cost."""
