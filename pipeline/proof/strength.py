"""Whether the proving tests hold what the changed code does, or would pass for a lesser reason."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence

from pipeline.environment.prepared import Prepared
from pipeline.git.mirror import Mirror
from pipeline.proof.compare import counterparts, failed, only
from pipeline.proof.findings import Findings, names
from pipeline.proof.hollow import (
    Kept,
    crashing,
    hollowed,
    keep_idle_imports,
    keep_named_definitions,
    never_running,
    with_old_text,
)
from pipeline.proof.mentions import Mentions, ProvingTests
from pipeline.proof.outline import words_in
from pipeline.proof.reports.report import plain
from pipeline.proof.source_change import ChangedFile, rewritten
from pipeline.proof.stack import with_tests
from pipeline.proof.support import helper_changes, is_only_for_tests
from pipeline.proof.trials import Trials, files_of
from pipeline.runs.evidence import CaseKind, CaseResult, Proof, Strength

Failures = Callable[[str], Mapping[str, CaseResult]]
"""Runs the proving tests on a tree, and gives those that fail or get no result."""


def with_strength(
    proof: Proof,
    trials: Trials,
    patched: str,
    without_fix: str,
    files: Sequence[ChangedFile],
    findings: Findings,
    *,
    alone: bool,
) -> Proof:
    environment, after = trials.workspace.environment, findings.after
    own_files = files_of(after, proof.fixed)

    def failing(tree: str) -> dict[str, CaseResult]:
        trials.progress("Checking that the tests run the changed code")
        run = trials.run(tree, own_files, proof.fixed if alone else None)
        cases = counterparts(only(after, proof.fixed), run)
        # A crash can end the run before a test has its turn, and that is no pass.
        unseen = {test: after.cases[test] for test in proof.fixed if test not in cases}
        return unseen | {test: case for test, case in cases.items() if failed(cases, test)}

    failures = {test: proof.failures[test] for test in proof.fixed if test in proof.failures}
    paths = list(dict.fromkeys([*sorted(own_files or ()), *findings.changed_tests]))
    mentions = Mentions(environment.mirror, patched, environment.stacks)
    tests = ProvingTests(mentions, paths, "\n".join(failures.values()), unedited=not findings.changed_tests)
    trial = _StrengthTrial(mentions, without_fix, files, tests)
    doubts = tuple(trial.doubts(failing))
    assertions = {test: _assertion(failure, environment) for test, failure in failures.items()}
    strength = Strength.WEAK if doubts else Strength.STRONG
    return proof.model_copy(update={"strength": strength, "doubts": doubts, "assertions": assertions})


class _StrengthTrial:
    def __init__(
        self, mentions: Mentions, without_fix: str, files: Sequence[ChangedFile], tests: ProvingTests
    ) -> None:
        self._mirror, self._patched, self._without_fix = mentions.mirror, mentions.tree, without_fix
        self._files, self._tests = files, tests
        self._kept = self._what_to_keep(mentions)

    def doubts(self, failing: Failures) -> list[str]:
        """None for a strong proof."""
        if not self._has_code():
            return [
                "The patch changes only comments or documentation, so no test can hold a change of behaviour."
            ]
        return self._doubts_of_the_hollow_copy(failing) or self._doubts_that_the_code_runs(failing)

    def _doubts_that_the_code_runs(self, failing: Failures) -> list[str]:
        # A test may expect an error, or the very value that a stub returns. It cannot expect both.
        for attempt in (None, 0):
            tree, functions = never_running_tree(self._mirror, self._without_fix, self._files, attempt)
            if not functions or failing(tree):
                return []
        return [
            plain(
                f"The tests pass whatever {_quoted(functions)} does, so they hold none of the changed code."
            )
        ]

    def _doubts_of_the_hollow_copy(self, failing: Failures) -> list[str]:
        kept, reads_source = self._kept, self._reads_source()
        prose = any(file.without_code or self._is_read_as_prose(file) for file in self._files)
        if not (kept.files or kept.helpers or kept.definitions or kept.imports or prose or reads_source):
            return []  # the hollow copy would be the base again
        holding = failing(first := self._hollow(0))
        # A test may expect the very value that the first stub returns.
        if not holding and (second := self._hollow(1)) != first:
            holding = failing(second)
        if not holding:
            return self._why_the_hollow_copy_passes()
        if all(case.kind is CaseKind.LOAD for case in holding.values()):
            return self._doubts_of_tests_that_do_not_build(failing)
        if reads_source and (tree := self._patched_as(with_old_text)) != self._patched:
            again = failing(tree)
            if holding.keys() <= again.keys() and all(
                case.kind is not CaseKind.LOAD for case in again.values()
            ):
                return [
                    "The tests fail when the old lines are only comments, so they read the source's text."
                ]
        return []

    def _doubts_of_tests_that_do_not_build(self, failing: Failures) -> list[str]:
        outlines = [file.outlines for file in self._files if file.outlines]
        old, new = (
            {word for pair in outlines for word in words_in("".join(pair[side].bare))} for side in (0, 1)
        )
        introduced = sorted((new - old) & self._tests.words)
        if not introduced:  # the old code itself does not load
            return []
        if (tree := self._patched_as(crashing)) != self._patched and failing(tree):
            return []
        return [f"The tests need {_quoted(introduced)} to exist, and run no function that the patch changes."]

    def _why_the_hollow_copy_passes(self) -> list[str]:
        kept = self._kept
        doubts = [
            f"The tests pass with just the edit to {path}, which only tests use." for path in kept.files
        ] + [
            f"The tests pass with just the edit to {_quoted(sorted(set(helpers.values())))} in {path}, "
            "which decides what they accept and which no other source uses."
            for path, helpers in kept.helpers.items()
        ]
        named = [one for group in kept.definitions.values() for one in group if one.name in self._tests.words]
        if functions := [one.name for one in named if one.is_function]:
            doubts.append(
                f"The tests still pass when {_quoted(functions)} does nothing, so they check no result of it."
            )
        if values := [one.name for one in named if not one.is_function] + kept.imports:
            doubts.append(
                f"The tests only need {_quoted(values)} to be there, and run no changed code that uses it."
            )
        if not doubts and kept.definitions:
            doubts.append(
                f"The tests need {names(list(kept.definitions))} to exist, and check nothing in it."
            )
        text = "The tests pass when the new lines are only comments, so they read the source's text."
        return [plain(doubt) for doubt in doubts] or [text]

    def _what_to_keep(self, mentions: Mentions) -> Kept:
        kept = Kept()
        code = [file for file in self._files if not file.is_documentation]
        for file in code:
            if (file.changes or file.new is not None) and is_only_for_tests(file, mentions):
                kept.files.append(file.path)
            elif helpers := helper_changes(file, mentions, self._tests):
                kept.helpers[file.path] = helpers
        source = [file for file in code if file.path not in kept.files]
        keep_named_definitions(source, self._tests, kept)
        keep_idle_imports(source, self._tests, kept)
        return kept

    def _hollow(self, attempt: int) -> str:
        whole = [file for file in self._files if file.is_documentation or file.path in self._kept.files]
        tree = self._without_fix
        if whole:
            tree = self._mirror.mix(tree, self._patched, [file.path for file in whole])
        texts = {
            file: text
            for file in self._files
            if file not in whole and (text := hollowed(self._mirror, file, self._kept, attempt)) is not None
        }
        return rewritten(self._mirror, tree, texts)

    def _patched_as(self, rewrite: Callable[[ChangedFile], str | None]) -> str:
        texts = {file: text for file in self._files if (text := rewrite(file)) is not None}
        return rewritten(self._mirror, self._patched, texts)

    def _has_code(self) -> bool:
        return any(
            not file.is_documentation and not (file.changes and file.without_code.issuperset(file.changes))
            for file in self._files
        )

    def _is_read_as_prose(self, file: ChangedFile) -> bool:
        return file.is_documentation and posixpath.basename(file.path) in self._tests.text

    def _reads_source(self) -> bool:
        grammars = {file.grammar.reads_source for file in self._files if file.grammar}
        return any(re.search(pattern, self._tests.text) for pattern in grammars)


def never_running_tree(
    mirror: Mirror, without_fix: str, files: Sequence[ChangedFile], attempt: int | None
) -> tuple[str, list[str]]:
    """A tree with the edits to old functions, none of which gets as far as its code, and their names."""
    found = {file: cut for file in files if (cut := never_running(file, attempt))}
    tree = rewritten(mirror, without_fix, {file: text for file, (text, _) in found.items()})
    return tree, [name for _, functions in found.values() for name in functions]


def _quoted(words: Sequence[str]) -> str:
    return names([f"`{word}`" for word in dict.fromkeys(words)])


def _assertion(failure: str, environment: Prepared) -> str:
    """The few lines of a failure that say what was checked, and what came instead."""
    found = (stack.assertion_in(failure) for stack in with_tests(environment.stacks))
    said = next(filter(None, found), None) or re.split(r"\n\s+at \S", failure)[0]
    lines = [line.rstrip() for line in said.splitlines() if line.strip()]
    return "\n".join(lines[:8])
