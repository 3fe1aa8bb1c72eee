"""Reads a repository's history for fixes that came with tests, and splits each into a case."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cli.cases import Case
from pipeline.environment.stack import Stacks
from pipeline.git.command import run_git
from pipeline.git.mirror import Mirror
from pipeline.proof.layout import is_test_configuration, is_test_path

MOST_COMMITS = 5000
MOST_FILES, MOST_LINES = 10, 400
"""Of source. A larger change is seldom one fix."""
LONGEST_REPORT = 20_000
_SAYS_FIX = re.compile(
    r"(?i)\b((hot|bug)?fix(e[sd]|ing)?|bugs?|regression|crash\w*|incorrect\w*|wrong\w*|broken"
    r"|(close|resolve)[sd]?:? (#|[A-Z]+-)\d+)\b"
)
_SAYS_OTHER = re.compile(r"(?i)(feat|docs?|style|chore|ci|build|refactor|tests?)(\([^)]*\))?!?:|revert\b")
_MERGE = re.compile(r"Merge (pull request|(remote-tracking )?branch|tag|commit) |Merged in ")
_NOISE = re.compile(r"(?im)^([\w-]+-by|change-id|git-svn-id):.*\n?|^\(cherry picked from .*\n?")
_DEFINITION = re.compile(
    r"\b(?:def|class|function|func|fn|struct|enum|interface|trait)\s+(?:\([^)]*\)\s*)?(\w+)"
)


@dataclass(frozen=True)
class MergedFix:
    commit: str
    subject: str
    case: Case | str
    """Or why it makes none."""


class FixHistory:
    """A merge counts as one change: all that it brought to the branch."""

    def __init__(self, repository: Path, mirror: Mirror, stacks: Stacks, commands: dict[str, str]) -> None:
        self._repository, self._mirror, self._stacks, self._commands = repository, mirror, stacks, commands
        self.commits_read = 0

    def fixes(self, tip: str, since: int = 0) -> Iterator[MergedFix]:
        """The newest first."""
        fields = "--format=%H %ct %P%n%B"
        log = self._text("log", "--first-parent", "-z", f"--max-count={MOST_COMMITS}", fields, tip)
        for record in filter(None, log.split("\0")):
            header, _, message = record.partition("\n")
            commit, when, *parents = header.split()
            if int(when) < since or not parents:
                continue
            self.commits_read += 1
            if parents[1:]:
                message = self._message_of_merge(message, parents)
            subject, _, body = _NOISE.sub("", message).strip().partition("\n")
            if _SAYS_OTHER.match(subject) or not _SAYS_FIX.search(f"{subject}\n{body}"):
                continue
            report = f"# {subject}\n\n{body.strip()}".strip()[:LONGEST_REPORT] + "\n"
            if case := self._case(commit, int(when), parents[0], report):
                yield MergedFix(commit, subject, case)

    def _message_of_merge(self, message: str, parents: list[str]) -> str:
        """Its pull request's title, then what the merged commits say."""
        title = message.partition("\n")[2] if _MERGE.match(message) else message
        options = ("-z", "--no-merges", "--reverse", "--max-count=20", "--format=%B")
        merged = self._text("log", *options, *parents[1:], f"^{parents[0]}").split("\0")
        parts = [each.strip() for each in merged]
        if not any(each.startswith(title.strip()) for each in parts[:1]):
            parts.insert(0, title.strip())
        return "\n\n".join(dict.fromkeys(filter(None, parts)))

    def _case(self, commit: str, when: int, parent: str, report: str) -> Case | str | None:
        mirror, stacks = self._mirror, self._stacks
        changed = mirror.changed_entries(parent, commit)
        tests = [path for path in changed if is_test_path(path, stacks)]
        source = [p for p in changed if p not in tests and any(stack.is_source(p) for stack in stacks)]
        if not source or all(is_test_configuration(path, stacks) for path in tests):
            return None
        with_tests = mirror.mix(parent, commit, tests)
        if len(source) > MOST_FILES:
            return f"It changes {len(source)} source files; a case has at most {MOST_FILES}."
        code = mirror.diff(parent, mirror.mix(parent, commit, source))
        if (lines := len(_lines(code, "+")) + len(_lines(code, "-"))) > MOST_LINES:
            return f"It changes {lines:,} lines of source; a case has at most {MOST_LINES}."
        judging = mirror.diff(parent, with_tests)
        if name := self._unguessable(parent, code, judging, report):
            return f"Its tests need the new name `{name}`, which its message does not give."
        slug = "-".join(re.findall(r"[a-z0-9]+", report.partition("\n")[0].lower()))[:32].strip("-")
        return Case(
            name=f"{commit[:8]}-{slug}".strip("-"),
            repository=self._repository,
            commit=parent,
            report=report,
            tests=judging,
            reference_fix=mirror.diff(with_tests, commit),
            commands=self._commands,
            fixed_at=when,
        )

    def _unguessable(self, parent: str, code: bytes, tests: bytes, report: str) -> str | None:
        """No fixer could pass a test that calls a new function by a name that nobody told it."""
        defined = set(_DEFINITION.findall("\n".join(_lines(code, "+"))))
        used = set(re.findall(r"\w+", "\n".join(_lines(tests, "+")))) - set(re.findall(r"\w+", report))
        for name in sorted(defined & used):
            search = ["grep", "--quiet", "--word-regexp", "--fixed-strings", "-e", name, parent]
            if not name.startswith("__") and run_git(self._mirror.path, search, ok=(0, 1)).returncode:
                return str(name)
        return None

    def _text(self, *arguments: str) -> str:
        return self._mirror.git(*arguments).decode(errors="replace")


def _lines(patch: bytes, sign: str) -> list[str]:
    lines = os.fsdecode(patch).split("\n")
    return [line[1:] for line in lines if line.startswith(sign) and not line.startswith(sign * 3 + " ")]
