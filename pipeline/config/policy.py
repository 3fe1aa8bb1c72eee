"""How one repository is built, tested and gated. `.fixbox.toml` holds a `RepositoryFile`."""

import re
from contextlib import suppress
from string import Formatter
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationInfo,
    field_validator,
)

from pipeline.config.sandbox import Caps
from pipeline.config.section import AnyCase, Section

TOOLS = (
    "python",
    "node",
    "bun",
    "go",
    "rust",
    "java",
    "maven",
    "gradle",
    "gradle_jdk",
    "postgresql",
    "redis",
    "mysql",
)


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Strings = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]


def _pattern_fault(pattern: str) -> str | None:
    """gitignore's syntax passes over most mistakes, which would leave the path unprotected."""
    from pathspec import GitIgnoreSpec

    if pattern.startswith("!"):
        return "cannot start with '!'; list only what is protected"
    if {".", ".."} & set(pattern.split("/")) or "//" in pattern or re.search(r"^\s|\n|\\\w", pattern):
        return "matches no path; write it from the repository's root, as in '/db/migrations/'"
    with suppress(ValueError, re.error):
        if any(each.include for each in GitIgnoreSpec.from_lines([pattern]).patterns):
            return None
    return "matches nothing in gitignore's syntax; correct it, with a backslash before a literal #, [ or \\"


class Commands(Section):
    """Whatever is left unset is detected."""

    setup: str | None = None
    build: str | None = None
    test: str | None = None
    report: str | None = None
    """A JUnit or TAP file (or glob) that `test` writes."""
    autofix: Strings = ()
    lint: Strings = ()
    toolchains: dict[str, str] = {}
    """A version or a range, by tool."""

    @field_validator("toolchains", mode="before")
    @classmethod
    def _known_tools(cls, versions: Any) -> Any:
        if not isinstance(versions, dict):
            return versions
        for name, version in versions.items():
            if name not in TOOLS:
                raise ValueError(f"{name!r} is no known tool; the tools are {', '.join(TOOLS)}")
            if isinstance(version, float):
                raise ValueError(f"put the version of {name} in quotes, since TOML reads 3.10 as 3.1")
        return {name: str(version) if type(version) is int else version for name, version in versions.items()}


class Gates(Section):
    plan: Annotated[Literal["on_request", "always"], AnyCase] = "on_request"
    publish: Annotated[Literal["flagged", "always"], AnyCase] = "flagged"
    approvals: PositiveInt = 1
    requester_may_approve: bool = False
    merge: bool = False
    """Whether Fixbox merges once the merge gate is passed."""
    expire_hours: PositiveFloat = 7 * 24


class Budgets(Section):
    run_usd: PositiveFloat = 5
    day_usd: PositiveFloat = 50
    run_tokens: PositiveInt = 3_000_000
    """The token caps stand in for the money caps where a model's price is unknown."""
    day_tokens: PositiveInt = 30_000_000
    steps: PositiveInt = 100
    attempts: PositiveInt = 3
    runs_per_subject_hour: PositiveInt = 10
    runs_per_repository_hour: PositiveInt = 60


class Healing(Section):
    """Red builds on Fixbox's own pull requests are repaired unless `rounds` is 0; others opt in."""

    pull_requests: bool = False
    default_branch: bool = False
    rounds: NonNegativeInt = 3


class Verify(Section):
    pull_requests: Annotated[Literal["on_request", "always"], AnyCase] = "on_request"
    """`always` runs strangers' code unasked, so it is the operator's to grant."""


class RepositoryFile(Commands):
    services: Strings = ()
    """Started in the sandbox before tests: `postgresql`, `redis`, `mysql`, or a command."""
    follow_ci: bool = True
    """Whether the repository's workflows fill in what these settings leave unset."""
    projects: dict[str, Commands] = {}
    """A monorepo's projects, by path."""
    protected_paths: Strings = ()
    commit_format: str = "{title}"
    branch_format: str = "fixbox/{change}"
    sign_off: bool = False
    sign_commits: bool = False
    """Without it, commits are signed only where the forge says that a rule requires it."""
    draft_pull_requests: bool = False
    pull_request_labels: Strings = ()
    reviewers: Strings = ()
    """Asked for a review where CODEOWNERS names nobody."""
    gates: Gates = Gates()
    budgets: Budgets = Budgets()
    healing: Healing = Healing()
    verify: Verify = Verify()
    caps: Caps = Caps()

    @field_validator("protected_paths")
    @classmethod
    def _each_protects_something(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            if fault := _pattern_fault(pattern):
                raise ValueError(f"the pattern {pattern!r} {fault}")
        return patterns

    @field_validator("commit_format", "branch_format")
    @classmethod
    def _known_fields(cls, text: str, info: ValidationInfo) -> str:
        known = ("change",) if info.field_name == "branch_format" else ("title", "change", "ticket")
        fields = [(name, spec) for _, name, spec, _ in Formatter().parse(text) if name is not None]
        if any(name not in known or spec for name, spec in fields):
            raise ValueError("the only fields are " + ", ".join(f"{{{name}}}" for name in known))
        if (known[0], "") not in fields:
            raise ValueError(f"it must contain {{{known[0]}}}")
        return text


class Policy(RepositoryFile):
    """What holds for one repository. The keys added here are the operator's alone."""

    image: str | None = None
    git_dependencies: Strings = ()
    """URL globs of the repositories that submodules and pinned git dependencies may come from."""
    ticket_text_in_public: bool = False

    _commit: str | None = PrivateAttr(None)

    @property
    def commit(self) -> str | None:
        """The trusted commit that the repository's file was read from. Its workflows are read there too."""
        return self._commit

    def read_at(self, commit: str) -> "Policy":
        policy = self.model_copy()
        policy._commit = commit
        return policy
