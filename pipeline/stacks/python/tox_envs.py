"""Reads the settings of one of tox's environments."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from pipeline.environment.detection.folder import Folder, parse_ini, string, strings, table

_CONDITIONAL = re.compile(r"([\w!{},. -]+):\s+(.*)")
_PYTHON = re.compile(r"(py(py)?|c?python)?[\d.]*t?")
_NO_MAIN_SUITE = re.compile(
    r"lint|doc|typ|mypy|pyright|style|format|flake|isort|black|ruff|pre|fix|check|cov|clean|report|pkg|pack|build"
    r"|pypi|release|min|old|low|latest|main|master|dev|bench"
)
_MAX_LENGTH = 2000
_MAX_LINES = 1000


@dataclass(frozen=True)
class ToxEnv:
    settings: dict[str, Any]
    factors: frozenset[str]
    sections: dict[str, Any]
    has_its_own_settings: bool

    def lines(self, *keys: str) -> list[str]:
        """Those whose conditions hold. A line that needs any other substitution is left out."""
        return [line for line, holds in self._lines(keys) if holds and "{" not in line]

    def requirements(self) -> list[str]:
        """Where environments try several versions of a package, any up to the newest will do."""
        tried: dict[str, list[Requirement]] = {}
        for one in filter(None, (_requirement(line) for line, _ in self._lines(("deps",)))):
            tried.setdefault(one.name.lower(), []).append(one)
        newest = {name: _newest(rivals) for name, rivals in tried.items() if len(rivals) > 1}
        return [_up_to_the_newest(line, newest) for line in self.lines("deps")]

    def variables(self) -> dict[str, str]:
        stated = table(self.settings, "set_env") | table(self.settings, "setenv")
        pairs = [line.partition("=")[::2] for line in self.lines("setenv", "set_env")]
        pairs += [(name, value) for name, value in stated.items() if isinstance(value, str)]
        return {name.strip(): value.strip() for name, value in pairs if "{" not in value}

    def _lines(self, keys: tuple[str, ...]) -> list[tuple[str, bool]]:
        """Empty if references make them more than anyone writes."""
        found, room = [], _MAX_LINES
        for line in (line for key in keys for line in strings(self.settings, key)):
            conditional = _CONDITIONAL.fullmatch(line[:_MAX_LENGTH])
            holds = not conditional or self._holds(conditional[1])
            text = conditional[2] if conditional else line
            reference = re.fullmatch(r"\{\[([^]]+)\](\w+)\}", text)
            parts = strings(self.sections, *reference.groups()) if reference else [text]
            parts = [re.sub(r"\{(toxinidir|tox_root)\}(/|\{/\})", "", part) for part in parts]
            found += [(part, holds) for part in parts if not _CONDITIONAL.fullmatch(part[:_MAX_LENGTH])]
            if (room := room - len(parts) - sum(map(len, parts)) // _MAX_LENGTH) < 0:
                return []
        return found

    def _holds(self, condition: str) -> bool:
        def has(factor: str) -> bool:
            choices = re.fullmatch(r"(.*)\{(.*)\}(.*)", factor)
            if choices:
                return any(has(choices[1] + one.strip() + choices[3]) for one in choices[2].split(","))
            return (factor.lstrip("!") in self.factors) != factor.startswith("!")

        return condition.count("{") < 4 and any(
            all(map(has, re.findall(r"(?:\{[^}]*\}|[^-{])+", one))) for one in _names(condition)
        )


def tox_env(folder: Folder, name: str = "") -> ToxEnv:
    """With no name, the first listed environment that is for the main suite, on whichever Python."""
    tool = table(folder.toml("pyproject.toml"), "tool", "tox")
    ini = folder.ini("tox.ini") or parse_ini(string(tool, "legacy_tox_ini"))
    toml = folder.toml("tox.toml") or tool
    listed = [*strings(ini, "tox", "envlist"), *strings(ini, "tox", "env_list"), *strings(toml, "env_list")]
    firsts = [re.sub(r"\{([^,}-]*)[^}]*\}", r"\1", one) for line in listed for one in _names(line)]
    chosen = name or next((one for one in firsts if not _NO_MAIN_SUITE.search(one)), "py")
    factors = frozenset(factor for factor in chosen.split("-") if not _PYTHON.fullmatch(factor))
    own = (table(ini, f"testenv:{chosen}") or table(toml, "env", chosen)) if name or factors else {}
    base = table(ini, "testenv") or table(toml, "env_run_base")
    return ToxEnv(base | own, factors, ini, bool(own))


def _names(text: str) -> list[str]:
    return re.findall(r"(?:\{[^{}]*\}|[^,\s{])+", text[:_MAX_LENGTH])


def _up_to_the_newest(line: str, newest: dict[str, str]) -> str:
    """The first environment's version may be too old for this Python."""
    own = _requirement(line)
    if not own or own.marker or own.name.lower() not in newest:
        return line
    return own.name + (f"[{','.join(sorted(own.extras))}]" if own.extras else "") + newest[own.name.lower()]


def _newest(rivals: list[Requirement]) -> str:
    versions = []
    for clause in (clause for rival in rivals for clause in rival.specifier):
        version = Version(clause.version.removesuffix(".*")) if clause.operator != "===" else Version("0")
        if clause.operator == "<":
            versions.append(version)
        elif clause.operator in ("==", "~=", "<="):
            versions.append(Version(f"{version.major}.{version.minor + 1}"))
    return f"<{max(versions)}" if versions else ""


def _requirement(line: str) -> Requirement | None:
    with suppress(InvalidRequirement, RecursionError):  # a marker's brackets are read by recursion
        return Requirement(line) if len(line) <= _MAX_LENGTH else None
    return None
