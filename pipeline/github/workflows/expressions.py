"""Fills in what the file itself says: `matrix`, `env`, a local action's `inputs`, and literals."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.github.workflows.allowance import Allowance

_EXPRESSION = re.compile(r"\$\{\{([^{}]{0,500})\}\}")
_OPERAND = r"'[^'|&]*'|[\w.-]+"
_COMPARISON = re.compile(rf"({_OPERAND})\s*([=!]=)\s*({_OPERAND})")
_CALL = re.compile(rf"(startsWith|endsWith|contains)\(\s*({_OPERAND})\s*,\s*({_OPERAND})\s*\)")
_TESTS = {"startsWith": str.startswith, "endsWith": str.endswith, "contains": str.__contains__}
_NO_CONDITION = ("", "always()", "success()", "!cancelled()")
_FALSE = ("", "false", "0")
_MAX_VALUE = 4096
_MAX_EXPRESSIONS = 50


@dataclass(frozen=True)
class Scope:
    matrix: Mapping[str, Any] | None = None
    """None if the matrix is itself computed."""
    env: Mapping[str, str | None] = field(default_factory=dict)
    inputs: Mapping[str, str | None] = field(default_factory=dict)
    allowance: Allowance = field(default_factory=Allowance)

    def filled(self, text: str) -> str:
        """Any other expression stays as it is written."""

        def one(match: re.Match[str]) -> str:
            value = self._value(match[1])
            return match[0] if value is None or len(value) > _MAX_VALUE else value

        return self.allowance.read(_EXPRESSION.sub(one, text, count=_MAX_EXPRESSIONS))

    def known(self, value: object) -> str | None:
        text = self.filled(value) if isinstance(value, str) else None
        return None if text is None or "${{" in text else text

    def all_known(self, values: Mapping[str, Any]) -> dict[str, str | None]:
        return {self.allowance.read(name): self.known(value) for name, value in values.items()}

    def holds(self, condition: str) -> bool | None:
        """None if that depends on anything but the file."""
        bare = condition.strip().removeprefix("${{").removesuffix("}}").strip()
        value = "true" if bare in _NO_CONDITION else self._value(bare)
        return None if value is None else value not in _FALSE

    def _value(self, expression: str) -> str | None:
        options = [[self._term(term.strip()) for term in part.split("&&")] for part in expression.split("||")]
        # Brackets are not read. Without them, what comes after the deciding term does not matter.
        if "(" in _CALL.sub("", expression):
            return None
        values = [next((term for term in terms if term in (None, *_FALSE)), terms[-1]) for terms in options]
        return next((value for value in values if value not in _FALSE), values[-1])

    def _term(self, term: str) -> str | None:
        if match := _COMPARISON.fullmatch(term):
            left, right = self._operand(match[1]), self._operand(match[3])
            if left is None or right is None:
                return None
            self.allowance.spend(len(left) + len(right))
            return str((left.lower() == right.lower()) == (match[2] == "==")).lower()
        value = self._operand(term.removeprefix("!").strip())
        return str(value in _FALSE).lower() if value is not None and term.startswith("!") else value

    def _operand(self, word: str) -> str | None:
        if re.fullmatch(r"'[^']*'|true|false|\d[\d.]*", word):
            return word.strip("'")
        if call := _CALL.fullmatch(word):
            whole, part = self._operand(call[2]), self._operand(call[3])
            if whole is None or part is None:
                return None
            self.allowance.spend(len(whole) + len(part))
            return str(_TESTS[call[1]](whole.lower(), part.lower())).lower()
        if word == "runner.os":
            return "Linux"
        context, _, name = word.partition(".")
        if context == "matrix" and self.matrix is not None and re.fullmatch(r"[\w.-]+", name):
            value: Any = self.matrix
            for key in name.split("."):
                value = value.get(key, "") if isinstance(value, dict) else ""
            return value if isinstance(value, str) and "${{" not in value else None
        return {"env": self.env, "inputs": self.inputs}.get(context, {}).get(name)
