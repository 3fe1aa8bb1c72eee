"""One repository's policy: the operator's, tightened by the repository's own file."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from pipeline.config.files import merge, read_toml, validate
from pipeline.config.policy import INSTALLATION_BUDGETS, Policy, RepositoryFile
from pipeline.config.settings import Settings
from pipeline.errors import UsageError

FILE_NAME = ".fixbox.toml"
FILE_LIMIT = 100_000
_LIMITS = ("gates", "budgets", "healing", "verify", "caps")
_OPERATORS = tuple(
    f"budgets.{name}"
    for name in ("runs_per_subject_hour", "runs_per_repository_hour", "warn_at", *INSTALLATION_BUDGETS)
)
"""These are checked before a repository is fetched, or concern all repositories, so no file sets them."""
_ADDED_UP = ("protected_paths", "lint")


def _always_wins(ours: str, theirs: str) -> str:
    return "always" if "always" in (ours, theirs) else ours


def _lesser(ours: Any, theirs: Any) -> Any:
    """A limit that is not set is no limit."""
    return theirs if ours is None else min(ours, theirs)


# Everywhere else, less is stricter, and False is less than True.
_STRICTER: dict[str, Callable[[Any, Any], Any]] = {
    "gates.approvals": max,
    "gates.plan": _always_wins,
    "gates.publish": _always_wins,
    "verify.pull_requests": lambda ours, theirs: ours if theirs == "always" else theirs,
}


@dataclass(frozen=True)
class Resolved:
    policy: Policy
    overruled: tuple[str, ...]
    """Keys of the repository's file that had no effect."""

    def notes(self) -> list[str]:
        return [
            f"`{key}` in {FILE_NAME} has no effect: "
            + (
                "only the operator sets it."
                if key in _OPERATORS
                else "the file can only tighten the operator's policy."
            )
            for key in self.overruled
        ]


def matches(repository: str, pattern: str) -> bool:
    return fnmatchcase(repository.lower(), pattern.lower())


def resolve_policy(
    settings: Settings, repository: str, file: bytes | None = None, given: dict[str, Any] | None = None
) -> Resolved:
    """`given` is the operator's command line."""
    operator = settings.model_dump(include=set(Policy.model_fields), exclude_unset=True)
    for pattern, table in settings.repositories.items():
        if matches(repository, pattern):
            operator = merge(operator, {key: value for key, value in table.items() if key != "model"})
    operator = merge(operator, given or {})
    values = Policy.model_validate(operator).model_dump()
    overruled = []
    for key, theirs in _read(file).model_dump(exclude_unset=True).items():
        if key in _LIMITS:
            for name, value in theirs.items():
                if f"{key}.{name}" not in _OPERATORS:
                    values[key][name] = _STRICTER.get(f"{key}.{name}", _lesser)(values[key][name], value)
                if values[key][name] != value:
                    overruled.append(f"{key}.{name}")
        elif key in _ADDED_UP:
            values[key] = tuple(dict.fromkeys((*values[key], *theirs)))
        elif key == "toolchains":
            values[key] = theirs | values[key]
            overruled += [f"{key}.{name}" for name in theirs if theirs[name] != values[key][name]]
        elif key not in operator:
            values[key] = theirs
        elif values[key] != theirs:
            overruled.append(key)
    return Resolved(Policy.model_validate(values), tuple(overruled))


def _read(file: bytes | None) -> RepositoryFile:
    if file and len(file) > FILE_LIMIT:
        raise UsageError(f"{FILE_NAME} is over {FILE_LIMIT:,} bytes; move long commands into a script.")
    return validate(RepositoryFile, read_toml(file or b"", FILE_NAME), lambda _: FILE_NAME)
