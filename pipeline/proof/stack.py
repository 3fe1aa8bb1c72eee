"""A stack: everything that depends on a language. This adds running tests to environment/stack.py's half."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from pipeline.environment.stack import Stacks, StackSetup
from pipeline.proof.job import RunnerJob
from pipeline.proof.outline import Grammar
from pipeline.proof.reports.report import Report
from pipeline.proof.syntax import Dialect

STOPPED = "The test hangs, and was stopped"


@dataclass(frozen=True)
class Runner:
    run: Callable[[RunnerJob], Report | None]
    """Runs the job's command so that it reports on every test. None if it left no report."""
    ids_start_with_file: bool = False
    stops_hanging_tests: bool = False
    """Whether it fails a test in `job.hanging` with `STOPPED`, and goes on to the next."""
    chooses_tests: bool = False
    """Whether it can run just `job.tests`."""
    status_is_about_tests: bool = True
    """False if the exit status also speaks of coverage, which a part of the suite cannot be held to."""


@dataclass(frozen=True)
class FailingTest:
    """A test to write, which asserts that two different numbers are equal."""

    name: str
    left: int
    right: int


class Lack(Enum):
    """What a test may want of its environment. Where an error fits several, the first stands."""

    MODULE = auto()
    PROGRAM = auto()
    SERVICE = auto()
    NETWORK = auto()
    VARIABLE = auto()
    SYSTEM = auto()
    FILE = auto()


class Stack(StackSetup):
    """The patterns hold for every path, whichever project it is in."""

    runners: Mapping[str, Runner] = {}
    """By the names that `runner_of` gives."""
    interpreter = r"(?!)"
    """A pattern of the program that runs this language's scripts."""

    test_names = r"(?!)"
    """A pattern of test files' names, besides those that layout.py knows in any language."""
    test_paths = r"(?!)"
    test_configuration = r"(?!)"
    """A pattern of the names of files that only configure tests."""
    symptoms: Mapping[Lack, str] = {}
    """Patterns of the errors by which this language says that the environment lacks something."""
    keeps_tests_in_spec = False
    """Whether a source file in a top-level `spec/` folder is a test."""
    inline_tests_have_files = True
    """Whether the runner says which source file a test is in."""
    dialect: Dialect | None = None
    """How to read its assertions. Without one, only the test runs can show that a test was weakened."""

    grammar: Grammar | None = None
    """Without one, no hunk is known to be a comment, and no new function can be made to do nothing."""
    compiling_variables: Mapping[str, str] = {}
    compiled_files: tuple[str, ...] = ()
    """Patterns, as `find -path` takes them, of what tests compile with those variables set."""

    def test_settings(self, name: str, read: Callable[[], str]) -> object:
        """What configures tests in a file that also configures the source. `read` gives its text."""
        return None

    def test_commands(self, name: str, read: Callable[[], str]) -> set[str]:
        """The commands for running tests that a file declares."""
        return set()

    def inline_tests(self, path: str, text: str) -> Iterable[str]:
        """The text of each test inside a source file."""
        return ()

    def error_in(self, failure: str) -> str | None:
        """The line that says what went wrong, if a failure is written as this language writes them."""
        return None

    def assertion_in(self, failure: str) -> str | None:
        """The check that failed and what it said, if a failure is written as this language writes them."""
        return None

    def test_name(self, words: Sequence[str]) -> str:
        return "_".join(words)

    def write_test(self, test: FailingTest, path: str, text: str, runner: str) -> str | None:
        """The test as it can be added to this file, if that is known."""
        return None

    def place_for_test(self, path: str, text: str) -> int | None:
        """Where a test of one line goes, in a language in which it cannot go at the file's end."""
        return None


def with_tests(stacks: Stacks) -> list[Stack]:
    """An environment knows its stacks only by their first half."""
    return [stack for stack in stacks if isinstance(stack, Stack)]
