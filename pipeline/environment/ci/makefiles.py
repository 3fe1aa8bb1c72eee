"""Reads what a plain Makefile target runs. A function or a condition is left for the shell to balk at."""

import re
from collections.abc import Mapping

from pipeline.environment.detection.folder import Folder

_VARIABLE = re.compile(r"(?:export |override )?([\w.-]+)\s*([:?+!]*)=\s*(.*)")
_RULE = re.compile(r"([^\s:=#][^:=#]*)::?(?!=)([^#]*)")
_REFERENCE = re.compile(r"\$\$|\$[({]([\w.-]+)[)}]")
_QUIET = re.compile(r"-s|--silent|-j\d*|--no-print-directory")
_MAX_BYTES = 2**17
_MAX_LINE = 1000
_MAX_TARGETS = 20
_MAX_LINES = 200


def make_scripts(words: tuple[str, ...], folder: Folder, outer: Mapping[str, str | None]) -> list[str]:
    """Empty if any of the targets cannot be read."""
    name = folder.has("GNUmakefile", "makefile", "Makefile")
    arguments = [word for word in words[1:] if not _QUIET.fullmatch(word)]
    if words[:1] != ("make",) or not name or folder.entries[name].size > _MAX_BYTES:
        return []
    makefile = _Makefile(folder.text(name), outer)
    makefile.variables |= {
        key: value for key, is_set, value in (a.partition("=") for a in arguments) if is_set
    }
    targets = [word for word in arguments if "=" not in word]
    if not all(target in makefile.needs for target in targets):
        return []
    ordered = makefile.in_order(targets)
    lines = [line for target in ordered for line in makefile.recipes.get(target, ())]
    if len(ordered) > _MAX_TARGETS or len(lines) > _MAX_LINES or makefile.unsure.intersection(ordered):
        return []
    return [makefile.script(line) for line in lines]


class _Makefile:
    def __init__(self, text: str, outer: Mapping[str, str | None]) -> None:
        self.variables: dict[str, str | None] = {"MAKE": "make", **outer}
        self.needs: dict[str, str] = {}
        self.recipes: dict[str, list[str]] = {}
        self.unsure: set[str] = set()
        """Targets that stand in a condition, have variables of their own, or share one shell."""
        self._unset = None if re.search(r"(?m)^-?(include|define) ", text) else ""
        targets: list[str] = []
        depth = int(".ONESHELL" in text)
        for line in re.sub(r"\\\n\s*", " ", text.replace("\r\n", "\n")).split("\n"):
            line = _shortened(line)
            depth += bool(re.match(r" *ifn?(eq|def)\b", line)) - bool(re.match(r" *endif\b", line))
            if line.startswith("\t"):
                self.unsure.update(targets if depth else ())
                for target in targets:
                    self.recipes.setdefault(target, []).append(line.strip())
            elif variable := _VARIABLE.fullmatch(line.partition("#")[0].strip()):
                name, how, value = variable.groups()
                if how != "?" or name not in self.variables:
                    self.variables[name] = None if depth or how in ("+", "!") else value
            elif rule := _RULE.match(line):
                targets = rule[1].split()[:_MAX_TARGETS]
                self.unsure.update(targets if re.search("[=;]", rule[2]) else ())
                self.needs |= {target: f"{self.needs.get(target, '')} {rule[2]}" for target in targets}

    def in_order(self, targets: list[str]) -> list[str]:
        """Each after those that it needs."""
        seen, ordered = set[str](), []

        def visit(target: str) -> None:
            if target in self.needs and target not in seen and len(seen) <= _MAX_TARGETS:
                seen.add(target)
                for needed in self._filled(self.needs[target]).split():
                    visit(needed)
                ordered.append(target)

        for target in targets:
            visit(target)
        return ordered

    def script(self, line: str) -> str:
        command = line.lstrip("@+- ")
        if command.startswith("$(info "):
            return "true"
        may_fail = "-" in line.removesuffix(command)
        return self._filled(command).replace("$$", "$") + (" || true" if may_fail else "")

    def _filled(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            found = self.variables.get(match[1], self._unset) if match[1] else None
            return match[0] if found is None else _shortened(found)

        for _ in range(4):
            text = _shortened(_REFERENCE.sub(value, text)) if len(text) <= _MAX_LINE else text
        return text


def _shortened(line: str) -> str:
    return line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]} $(...)"
