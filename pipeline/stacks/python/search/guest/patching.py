"""Makes an edit take effect in this process, with no change to any file."""

from __future__ import annotations
import __future__

import ast
import gc
import importlib.machinery
import os
import sys
import types
from functools import lru_cache
from typing import Any

locate = lru_cache(None)(os.path.realpath)


class LoadedFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text, self.tree = path, text, ast.parse(text)
        self.lines = text.split("\n")
        self.functions: list[types.FunctionType] = []
        self.modules: list[types.ModuleType] = []
        self.definitions: dict[ast.stmt, Any] = {}
        futures = [node for node in self.tree.body if getattr(node, "module", None) == "__future__"]
        postponed = any("annotations" in ast.dump(node) for node in futures)
        self.flags = __future__.annotations.compiler_flag * postponed

    def edited(self, edit: Any) -> str:
        return self.text[: edit["start"]] + str(edit["text"]) + self.text[edit["end"] :]

    def lines_added(self, edit: Any) -> int:
        return int(edit["text"].count("\n") - self.text.count("\n", edit["start"], edit["end"]))

    def intercept(self, edit: Any) -> None:
        """For a file that is yet to be imported."""
        code = compile(self.edited(edit), self.path, "exec", dont_inherit=True)
        loader: Any = importlib.machinery.SourceFileLoader
        usual = loader.get_code
        loader.get_code = lambda own, name: code if locate(own.path) == self.path else usual(own, name)

    def swap(self, edit: Any) -> list[tuple[types.FunctionType, types.CodeType]]:
        """Returns the functions that it changed, with their old code.

        Compiles only the definition around the edit, since a whole module takes far longer.
        """
        classes, first, last, functions = self.definition_at(edit["line"])
        text = _alone(classes, first, self.edited(edit).split("\n")[: last + self.lines_added(edit)])
        after, swapped = self._codes(text), []
        for function, key in functions:
            new = after.get(key)
            if new and new.co_freevars == function.__code__.co_freevars:
                swapped.append((function, function.__code__))
                function.__code__ = new
        if edit["on_import"]:
            holder: Any = ast.parse(text).body[0] if classes else ast.parse(text)
            outermost = [function for function, old in swapped if old.co_firstlineno == first]
            for module in self.modules:
                self._evaluate_again(holder.body[0], module, classes, outermost)
        return swapped

    def definition_at(self, line: int) -> Any:
        """The classes around it, its first and last lines, and the live functions that it made."""
        classes, statement = self._statement_at(line)
        if statement not in self.definitions:
            first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
            last = statement.end_lineno or first
            codes = self._codes(_alone(classes, first, self.lines[:last]))
            keys = {(code.co_name, code.co_firstlineno): key for key, code in codes.items()}
            places = ((f, (f.__code__.co_name, f.__code__.co_firstlineno)) for f in self.functions)
            self.definitions[statement] = (
                classes,
                first,
                last,
                [(f, keys[at]) for f, at in places if at in keys],
            )
        return self.definitions[statement]

    def _statement_at(self, line: int) -> tuple[list[str], ast.stmt]:
        classes: list[str] = []
        body = self.tree.body
        while True:
            statement = next(node for node in body if (node.end_lineno or 0) >= line)
            if not isinstance(statement, ast.ClassDef) or line <= statement.lineno:
                return classes, statement
            classes, body = [*classes, statement.name], statement.body

    def _compiled(self, code: ast.Module | str) -> types.CodeType:
        compiled: types.CodeType = compile(code, self.path, "exec", self.flags, dont_inherit=True)
        return compiled

    def _codes(self, text: str) -> dict[tuple[str, int], types.CodeType]:
        """By name and by place among their namesakes, which holds when an edit moves lines."""
        found: dict[tuple[str, int], types.CodeType] = {}
        codes = [self._compiled(text)]
        for code in codes:
            codes += [const for const in code.co_consts if isinstance(const, types.CodeType)]
            found[code.co_name, sum(name == code.co_name for name, _ in found)] = code
        return found

    def _evaluate_again(
        self, statement: Any, module: Any, classes: list[str], functions: list[types.FunctionType]
    ) -> None:
        """A constant or a default value. What was computed from it stays: that needs a fresh import."""
        owner = module
        for name in classes:
            owner = getattr(owner, name)
        before, scope = dict(vars(owner)), dict(vars(owner))
        statement.decorator_list = []
        exec(self._compiled(ast.Module([statement], [])), vars(module), scope)
        if hasattr(statement, "args"):
            new = scope[statement.name]
            for function in functions:
                function.__defaults__, function.__kwdefaults__ = new.__defaults__, new.__kwdefaults__
            return
        for name, value in scope.items():
            if name in before and before[name] is not value:
                for holder in [owner] if classes else project_modules():
                    if vars(holder).get(name, scope) is before[name]:
                        setattr(holder, name, value)


def _alone(classes: list[str], first: int, lines: list[str]) -> str:
    """The lines from `first` on, where they were. Private names and `super()` need the class."""
    header = f"class {classes[-1]}:" if classes else ""
    return "\n".join([*[header, *[""] * first][: first - 1], *lines[first - 1 :], ""])


@lru_cache(None)
def project_modules() -> list[types.ModuleType]:
    modules = [module for module in list(sys.modules.values()) if type(module) is types.ModuleType]
    return [module for module in modules if _file_of(module).startswith("/workspace/")]


def _file_of(module: types.ModuleType) -> str:
    return str(locate(vars(module).get("__file__") or "/"))


def find_loaded(files: dict[str, LoadedFile]) -> None:
    for found in gc.get_objects():
        if type(found) is types.FunctionType and locate(found.__code__.co_filename) in files:
            files[locate(found.__code__.co_filename)].functions.append(found)
    for module in project_modules():
        if _file_of(module) in files:
            files[_file_of(module)].modules.append(module)
