"""Python: pip, uv or Poetry; pytest or unittest."""

import re
from collections.abc import Callable, Iterable

from pipeline.environment.detection.folder import parse_ini, parse_toml, string
from pipeline.proof.split import settings_at
from pipeline.proof.stack import FailingTest, Lack, Runner, Stack
from pipeline.stacks.python.dialect import DIALECT
from pipeline.stacks.python.grammar import GRAMMAR
from pipeline.stacks.python.runners import run_pytest, run_unittest
from pipeline.stacks.python.setup import PythonSetup

_PYTEST_ERROR = re.compile(r"(?m)^E {3,}(?:File .*\n(?:E .*\n)*?E {3,}(?=\w+Error))?(\S.*)(?:\nE(?: .*)?)*")
_TRACEBACK_ERROR = re.compile(r'(?m)^  File ".*\n(?:    .*\n)*(\w.*)')
_DOCTEST = re.compile(r"^[ \t]*>>>.*(?:\n(?![ \t]*(?:>>>|\"\"\"|'''|```|$)).*)*", re.MULTILINE)
_PYTHON_TEST = re.compile(
    r"^(?:[ \t]*@.*\n){0,20}([ \t]*)(?:async )?def test\w*\(.*(?:\n(?:\1[ \t)].*|[ \t]*$))*", re.MULTILINE
)


class Python(PythonSetup, Stack):
    runners = {
        "pytest": Runner(
            run_pytest,
            ids_start_with_file=True,
            chooses_tests=True,
            stops_hanging_tests=True,
            status_is_about_tests=False,
        ),
        "unittest": Runner(run_unittest, chooses_tests=True, stops_hanging_tests=True),
    }
    dialect = DIALECT
    interpreter = r"python[\d.]*"
    test_names = r".*_tests\.py|tests?\.py"
    test_paths = r"specs?/.*_spec\.py"
    test_configuration = (
        r"conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc"
        r"|(?:site|user)customize\.py"
    )
    grammar = GRAMMAR
    compiling_variables = {"PYTHONDONTWRITEBYTECODE": ""}
    compiled_files = ("*/__pycache__/*.pyc",)
    symptoms = {
        Lack.MODULE: r"No module named|PackageNotFoundError|DistributionNotFound|fixture '\w+' not found"
        r"|async def functions are not natively supported",
        Lack.PROGRAM: r"FileNotFoundError: .*: '[\w+-]+'$",
        Lack.SERVICE: r"Connect call failed|ServerSelectionTimeoutError",
        Lack.NETWORK: r"gaierror|NameResolutionError|dns\.resolver\.(NoNameservers|LifetimeTimeout)",
        Lack.VARIABLE: r"KeyError: '[A-Z][A-Z0-9]*_[A-Z0-9_]+'|ImproperlyConfigured|UndefinedValueError",
        Lack.SYSTEM: r"unsupported locale setting|ZoneInfoNotFoundError|no attribute 'enable_load_extension'",
        Lack.FILE: r"Missing staticfiles manifest entry",
    }

    def error_in(self, failure: str) -> str | None:
        # Of a chain of exceptions, the last is the one that reached the runner.
        errors = _PYTEST_ERROR.findall(failure) or _TRACEBACK_ERROR.findall(failure)
        return errors[-1] if errors else None

    def assertion_in(self, failure: str) -> str | None:
        if shown := re.findall(r"(?m)^(?:> {3,}|E {3,})(.*)", failure):
            return "\n".join(shown)
        frames = list(re.finditer(r'(?m)^  File ".*\n(?: {4}(.*)\n)?(?: {4}.*\n)*', failure))
        return f"{frames[-1][1] or ''}\n{failure[frames[-1].end() :]}" if frames else None

    def test_settings(self, name: str, read: Callable[[], str]) -> object:
        if name == "pyproject.toml":
            return settings_at(parse_toml(read()), "tool.pytest", "tool.tox", "project.entry-points.pytest11")
        return settings_at(parse_ini(read()), "tool:pytest", "pytest") if name == "setup.cfg" else None

    def test_commands(self, name: str, read: Callable[[], str]) -> set[str]:
        commands = string(parse_ini(read()), "testenv", "commands") if name == "tox.ini" else ""
        return set(commands.splitlines()) - {""}

    def inline_tests(self, path: str, text: str) -> Iterable[str]:
        return [match[0] for pattern in (_DOCTEST, _PYTHON_TEST) for match in pattern.finditer(text)]

    def write_test(self, test: FailingTest, path: str, text: str, runner: str) -> str | None:
        if not re.search(r"(?m)^[^\S\n]*+(?:async )?def test|^class \w+\(.*Test", text):
            return None
        if runner != "unittest" and re.search(
            r"(?m)^(?:async )?def test|^class Test\w*(?:\(object\))?:", text
        ):
            return f"def test_{test.name}():\n    assert {test.left} == {test.right}"
        owner = test.name.title().replace("_", "")
        return (
            f"import unittest\n\n\nclass Test{owner}(unittest.TestCase):\n"
            f"    def test_{test.name}(self):\n        self.assertEqual({test.left}, {test.right})"
        )
