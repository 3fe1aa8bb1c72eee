"""A repository's effective policy: today's settings, tightened by its own file as the last check read it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pipeline.config.policy import Policy
from pipeline.config.settings import Settings
from pipeline.config.tightening import Resolved, resolve_policy
from pipeline.errors import UsageError
from pipeline.store.checks import Check
from pipeline.telemetry.redaction import redact


class PolicyKey(NamedTuple):
    name: str
    value: str
    set_by: Literal["default", "operator", "repository"]


def policy_of(settings: Settings, repository: str, check: Check | None) -> Resolved:
    if check and check.policy_file:
        with suppress(UsageError):  # the check has said what is wrong with it
            return resolve_policy(settings, repository, check.policy_file.encode())
    return resolve_policy(settings, repository)


def policy_keys(settings: Settings, repository: str, policy: Policy) -> Iterator[PolicyKey]:
    default, operators = (
        dict(_flat(each.model_dump())) for each in (Policy(), resolve_policy(settings, repository).policy)
    )
    for name, value in _flat(policy.model_dump()):
        if name.startswith("budgets.installation_"):  # no part of one repository's policy
            continue
        shown = redact(_as_written(value), settings.secrets())
        if value != operators.get(name):
            yield PolicyKey(name, shown, "repository")
        elif shown:
            yield PolicyKey(name, shown, "default" if value == default.get(name) else "operator")


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _as_written(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            return f"{value:,.10g}"
        case tuple():
            return ", ".join(value)
    return str(value or "")
