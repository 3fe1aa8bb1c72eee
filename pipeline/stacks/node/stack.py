"""Node: npm, pnpm, Yarn or Bun; node:test, Bun's runner, Jest, Vitest, Mocha, uvu, Jasmine or TAP."""

import re
from collections.abc import Callable, Iterable

from pipeline.environment.detection.folder import parse_json, parse_toml, table
from pipeline.proof.inline import blocks
from pipeline.proof.layout import INNER_SPEC
from pipeline.proof.split import settings_at
from pipeline.proof.stack import FailingTest, Lack, Runner, Stack
from pipeline.stacks.node.dialect import DIALECT
from pipeline.stacks.node.grammar import GRAMMAR
from pipeline.stacks.node.runners import (
    run_bun,
    run_jasmine,
    run_jest,
    run_mocha,
    run_node_test,
    run_tap,
    run_uvu,
    run_vitest,
)
from pipeline.stacks.node.setup import NodeSetup

_VITEST = re.compile(r"\b(?:it|test)(?:\.\w+)*\s*\(")


class Node(NodeSetup, Stack):
    runners = {
        "node-test": Runner(run_node_test, ids_start_with_file=True),
        "jest": Runner(run_jest, chooses_tests=True, ids_start_with_file=True),
        "vitest": Runner(run_vitest, chooses_tests=True, ids_start_with_file=True),
        "mocha": Runner(run_mocha, chooses_tests=True, ids_start_with_file=True),
        "bun": Runner(run_bun, ids_start_with_file=True),
        "tap": Runner(run_tap),
        "uvu": Runner(run_uvu),
        "jasmine": Runner(run_jasmine),
    }
    dialect = DIALECT
    interpreter = "node"
    test_names = r"(?:tests?|test-.*|.*[.-](?:test|spec)|.*_spec)\.[cm]?[jt]sx?"
    test_paths = rf"{INNER_SPEC}.*Spec\.[cm]?[jt]sx?"
    test_configuration = (
        r"(?:jest|vitest)\.(?:config|setup|workspace)\..*|setupTests\.\w+|\.mocharc.*|mocha\.opts|\.taprc"
    )
    keeps_tests_in_spec = True
    grammar = GRAMMAR
    symptoms = {
        Lack.MODULE: r"Cannot find (?:module|package)|ERR_MODULE_NOT_FOUND"
        r"|Failed to (?:resolve import|load url)",
        Lack.PROGRAM: r"spawn(?:Sync)? \S+ ENOENT|Executable doesn't exist|Could not find Chrom",
        Lack.NETWORK: r"TypeError: fetch failed",
    }

    def test_settings(self, name: str, read: Callable[[], str]) -> object:
        if name.startswith("vite.config."):
            return re.findall(r"\btest\s*:.*", read(), re.DOTALL)
        if name == "bunfig.toml":
            return settings_at(parse_toml(read()), "test", "preload")
        if name != "package.json":
            return None
        return self.test_commands(name, read), settings_at(parse_json(read()), "jest", "mocha", "tap", "ava")

    def test_commands(self, name: str, read: Callable[[], str]) -> set[str]:
        scripts = table(parse_json(read()), "scripts") if name == "package.json" else {}
        return {f"{script}: {command}" for script, command in scripts.items() if "test" in script}

    def inline_tests(self, path: str, text: str) -> Iterable[str]:
        return blocks(text.partition("import.meta.vitest")[2], _VITEST, "(", ")")

    def write_test(self, test: FailingTest, path: str, text: str, runner: str) -> str | None:
        name, left, right = test.name, test.left, test.right
        if re.search(r"-d\.[cm]?tsx?$", path):
            return None  # a test of types is only compiled, so the planted one would pass
        if tape := re.search(r"""(\w+)\s*(?:=\s*require\(|from\s*)['"]tape['"]""", text):
            return f";{tape[1]}('{name}', function (t) {{ t.equal({left}, {right}); t.end(); }});"
        call = re.search(r"^[^\S\n]*+(?:await )?(it|test)\(", text, re.MULTILINE)
        if call is None or runner == "tap":
            return None
        expects = ").toBe(" in text
        check = f"expect({left}).toBe({right});" if expects else f"throw new Error('{left} !== {right}');"
        return f";{call[1]}('{name}', function () {{ {check} }});"
