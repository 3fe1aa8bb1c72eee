"""How one repository is built, tested and gated. `.fixbox.toml` holds a `RepositoryFile`."""

import re
from contextlib import suppress
from string import Formatter
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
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
    """The command that installs dependencies. Unset, it is detected; `""` turns it off."""
    build: str | None = None
    """The command that runs offline before every test run. Unset, it is detected; `""` turns it off."""
    test: str | None = None
    """The command that runs the tests. Unset, it is detected."""
    report: str | None = None
    """A JUnit or TAP file (or glob) that `test` writes."""
    autofix: Strings = ()
    """Commands that tidy a patch before its proof. Unset, they come from the workflows."""
    lint: Strings = ()
    """Commands that check a patch in its proof. Unset, they come from the workflows."""
    toolchains: dict[str, str] = {}
    """A version or a range by tool, as in `toolchains.node = "22"`. Unset, the repository's own is used."""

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
    """`always` holds a plan for every fix. Reviews, repairs and rebases are not planned."""
    publish: Annotated[Literal["flagged", "always"], AnyCase] = "flagged"
    """`always` holds every patch before it is pushed, and not only a flagged or untested one."""
    approvals: PositiveInt = 1
    """How many approvals the merge gate needs."""
    requester_may_approve: bool = False
    """Whether the requester's approval counts at the merge gate, as a team of one needs."""
    merge: bool = False
    """Whether Fixbox merges its own pull requests once the merge gate is passed."""
    expire_hours: PositiveFloat = 7 * 24
    """How long a plan or patch waits before it is closed. Pull requests do not expire."""


class Budgets(Section):
    run_usd: PositiveFloat = 5
    """What one run may spend on the model."""
    day_usd: PositiveFloat = 50
    """What one repository may spend in a UTC day."""
    run_tokens: PositiveInt = 3_000_000
    """Stands in for `run_usd` where the model's price is unknown."""
    day_tokens: PositiveInt = 30_000_000
    """Stands in for `day_usd` where the model's price is unknown."""
    month_usd: PositiveFloat | None = None
    """What one repository may spend in a calendar month."""
    month_tokens: PositiveInt | None = None
    """Stands in for `month_usd` where the model's price is unknown."""
    installation_day_usd: PositiveFloat | None = None
    """What all repositories together may spend in a UTC day. Only the operator sets it."""
    installation_day_tokens: PositiveInt | None = None
    """Stands in for `installation_day_usd` where the model's price is unknown."""
    installation_month_usd: PositiveFloat | None = None
    """What all repositories together may spend in a calendar month. Only the operator sets it."""
    installation_month_tokens: PositiveInt | None = None
    """Stands in for `installation_month_usd` where the model's price is unknown."""
    warn_at: Annotated[float, Field(gt=0, le=1)] = 0.8
    """The share of a daily or monthly budget at which Fixbox warns. Only the operator sets it."""
    steps: PositiveInt = 100
    """The most model calls in one run."""
    attempts: PositiveInt = 3
    """The most patches tried in one run."""
    runs_per_subject_hour: PositiveInt = 10
    """Past it, a request on that issue or pull request is refused. Only the operator sets it."""
    runs_per_repository_hour: PositiveInt = 60
    """Past it, a repository's runs wait their turn. Only the operator sets it."""


INSTALLATION_BUDGETS = tuple(name for name in Budgets.model_fields if name.startswith("installation_"))


class Healing(Section):
    """Red builds on Fixbox's own pull requests are repaired unless `rounds` is 0; others opt in."""

    pull_requests: bool = False
    """Whether red builds on people's pull requests are repaired too, forks excepted."""
    default_branch: bool = False
    """Whether a red default branch is repaired, by a pull request."""
    rounds: NonNegativeInt = 3
    """The most repairs of one pull request. 0 turns repairs off, on Fixbox's own pull requests too."""


class Verify(Section):
    pull_requests: Annotated[Literal["on_request", "always"], AnyCase] = "on_request"
    """`always` verifies every pull request, so it runs strangers' code. Only the operator turns it on."""


class RepositoryFile(Commands):
    services: Strings = ()
    """Started in the sandbox before tests: `postgresql`, `redis`, `mysql`, or a command."""
    follow_ci: bool = True
    """Whether the repository's workflows fill in what these settings leave unset."""
    projects: dict[str, Commands] = {}
    """A monorepo's projects by path, each with its own commands and toolchains."""
    protected_paths: Strings = ()
    """More gitignore patterns that raise `protected_path`. One that could match nothing is refused."""
    commit_format: str = "{title}"
    """The commit's subject and the pull request's title. It may also use `{change}` and `{ticket}`."""
    branch_format: str = "fixbox/{change}"
    """The branch's name. `{change}` starts with the ticket's key, if there is one."""
    sign_off: bool = False
    """Whether commits get `Signed-off-by`, in the name of their author, which is the App."""
    sign_commits: bool = False
    """Whether commits are signed even where no ruleset requires it."""
    draft_pull_requests: bool = False
    """Whether pull requests open as drafts. A draft is not merged until a person marks it ready."""
    pull_request_labels: Strings = ()
    """Labels for each new pull request."""
    reviewers: Strings = ()
    """Logins or `ORG/TEAM`, asked for a review where CODEOWNERS names nobody."""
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
    """The guest image, from `sandbox.images`. Unset, it is the one named `default`."""
    git_dependencies: Strings = ()
    """URL globs of the repositories that submodules and pinned git dependencies may come from."""
    ticket_text_in_public: bool = False
    """Whether a ticket's title and the fixer's summary may appear in a public repository."""

    _commit: str | None = PrivateAttr(None)

    @property
    def commit(self) -> str | None:
        """The trusted commit that the repository's file was read from. Its workflows are read there too."""
        return self._commit

    def read_at(self, commit: str) -> "Policy":
        policy = self.model_copy()
        policy._commit = commit
        return policy
